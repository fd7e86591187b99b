import json

import pytest

from tests.support.cli import write, write_policy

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
