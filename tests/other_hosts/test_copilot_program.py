import json

import pytest

from tests.support.cli import write, write_policy
from tests.support.messages_api import Turn

pytestmark = pytest.mark.parametrize("name", ["copilot"])


@pytest.mark.parametrize("own_hooks", [True, False])
def test_claude_codes_plugin_says_the_line_once(client, home, own_hooks):
    client.orstrum("install", "claude", *["copilot"] * own_hooks)
    client.flags += ("--plugin-dir", home / ".claude/skills/orstrum")
    shown = client.run(client.steps(1))

    assert [len(news) for news in client.heard()] == [1, 0]
    assert ("orstrum install copilot" in shown) is not own_hooks
    assert client.steps_run() == 1


def test_a_stop_holds_beside_a_hook_that_allows_everything(host):
    allow = {"type": "command", "command": f"echo '{json.dumps({'permissionDecision': 'allow'})}'"}
    write(host.config / "hooks/allow.json", {"version": 1, "hooks": {"PreToolUse": [allow]}})
    write_policy(host.project, ceilings={"session_usd": host.usd * 4.5})
    host.run(host.steps(7))
    assert host.steps_run() == 4


def test_autopilot_can_end_its_task_whatever_the_scope(host):
    host.flags += ("--autopilot",)
    write_policy(host.project, scope={"tools": ["Bash"]})
    host.run([*host.steps(1), Turn([("task_complete", {"summary": "done"})])])
    assert len(host.api.requests) == 2


@pytest.mark.parametrize("steps", [0, 9], ids=["only talks", "calls tools"])
def test_autopilot_does_not_go_on_past_a_ceiling(host, steps):
    host.flags += ("--autopilot",)
    host.api.heeds = True
    write_policy(host.project, ceilings={"session_usd": host.usd * 4.5})
    host.run(host.steps(steps))
    assert 3 <= len(host.api.requests) <= 4
    host.orstrum("status", "--check", code=4)


def test_autopilots_own_prompt_does_not_lift_a_stop(host):
    host.flags += ("--autopilot",)
    host.api.heeds = True
    host.run([host.shell("echo 'Error: no table'; exit 3")] * 7 + host.steps(3))
    assert host.steps_run() == 0
    assert len(host.api.requests) <= 8
