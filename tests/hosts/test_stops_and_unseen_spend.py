"""A stop never causes spending, and spend that cannot be seen is never shown as zero."""

import json

import pytest

from orstrum.engine import live
from orstrum.hosts.copilot.events import AUTOPILOT
from tests.support.cli import orstrum, status, write_policy
from tests.support.hosts import Claude, Codex, Copilot, Gemini, VsCode

ENDS_A_TASK = [
    (Claude, "SubagentHandback"),
    (Codex, "goalsupdate_goal"),
    (Codex, "update_goal"),
    (Gemini, "complete_task"),
    (Copilot, "task_complete"),
    (VsCode, "task_complete"),
]


class Ephemeral(Codex):
    def common(self):
        return super().common() | {"transcript_path": None}


def refusal(host, tool):
    call = {"tool_name": tool, "tool_input": {}, "tool_use_id": "t"}
    if isinstance(host, Copilot):
        del call["tool_use_id"]
    heard = host.send(host.events[2], **call)
    return heard.refusal or heard.ends_turn


@pytest.mark.parametrize(("kind", "tool"), ENDS_A_TASK)
@pytest.mark.parametrize("cause", ["scope", "tool ceiling", "stop", "fault"])
@pytest.mark.plants_a_bug
def test_a_tool_that_ends_a_task_is_never_denied(project, monkeypatch, kind, tool, cause):
    if cause == "scope":
        write_policy(project, scope={"tools": []})
    elif cause == "tool ceiling":
        write_policy(project, ceilings={"tool_usd": {"*": 0}})
    else:
        policy = {"ceilings": {"session_usd": 1}, "prices": {"tools": {"*": 2}}}
        monkeypatch.setenv("ORSTRUM_POLICY", json.dumps(policy))
    host = kind()
    host.start()
    if cause == "stop":
        host.run("ls")
    elif cause == "fault":
        monkeypatch.setattr(live, "handle", lambda *arguments: 1 / 0)

    assert refusal(host, "another_tool")
    assert not refusal(host, tool)


def test_only_the_users_own_prompt_lifts_a_stop_under_autopilot():
    copilot = Copilot()
    copilot.start()
    assert not copilot.prompt(AUTOPILOT).refusal
    for _ in range(4):
        copilot.run("make", "Error: no such table", 2)
    assert all(copilot.attempt("make").refusal for _ in range(3))
    copilot.end_turn()

    assert "stopped" in copilot.prompt(AUTOPILOT).refusal
    assert not copilot.prompt("try something else").refusal
    assert not copilot.prompt(AUTOPILOT).refusal


def test_the_user_is_told_to_pause_a_goal_that_orstrum_cannot_reach(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project))
    write_policy(project, ceilings={"session_usd": 1})
    codex = Codex()
    codex.start()
    codex.spend(2)
    assert codex.raw("Stop") == {}
    codex.record("event_msg", type="thread_goal_updated")
    assert "Send /goal pause" in codex.raw("Stop")["systemMessage"]


@pytest.mark.parametrize("kind", [Ephemeral, VsCode])
def test_spend_that_cannot_be_seen_is_not_measured_from_the_start(project, kind):
    write_policy(project, ceilings={"session_usd": 5, "tool_usd": {"Bash": 1}})
    host = kind()
    replies = [host.raw("SessionStart", source="startup"), host.raw("UserPromptSubmit", prompt="")]
    told = "".join(reply.get("systemMessage", "") for reply in replies)

    assert "session not measured" in told
    assert told.count("cannot see what this session spends") == 1
    assert [each["spent_usd"] for each in status()["ceilings"]] == [None, None]
    for command in ("status", "why", "report"):
        shown = " ".join(orstrum(command).stdout.split())
        assert "not measured" in shown
        assert "$0.00" not in shown
        assert "0%" not in shown


def test_without_a_limit_only_the_report_names_an_unmeasured_session():
    assert "cannot see" not in json.dumps(Ephemeral().raw("SessionStart", source="startup"))
    assert json.loads(orstrum("report", "--json").stdout)["unmeasured_sessions"] == ["s1"]
