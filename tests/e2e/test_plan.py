"""Paid overage and a session's share of the week, on the real client."""

import json
import shlex
import time

import pytest

from tests.support import resets
from tests.support.claude import PROGRAM
from tests.support.cli import eventually, write, write_policy
from tests.support.messages_api import MODEL, THIRTY_CENTS, Turn, bash, steps
from tests.support.session import HOUR


def paid_steps(count, **percent):
    """The request that fills a window, and then paid ones."""
    return [bash("true", **percent), *steps(count, usage=THIRTY_CENTS, paid=True)]


def join_a_team(claude):
    claude.sign_in({})
    file = claude.config / ".credentials.json"
    login = json.loads(file.read_text())
    login["claudeAiOauth"]["subscriptionType"] = "team"
    write(file, login)


@pytest.mark.parametrize("team", [False, True])
def test_paid_overage_stops_by_default_and_allow_adds_to_it(claude, team):
    if team:
        join_a_team(claude)
    run = claude.run(paid_steps(12, week=100))
    assert len(claude.api.requests) == 1 + 4
    assert "$1.20 of $1.00" in run.result["result"]
    assert "overage $1.20 of $1.00" in claude.status()["line"]
    assert "overage.stop_usd = 1" in claude.orstrum("why").stdout

    claude.orstrum("allow", "1")
    claude.run(steps(12, usage=THIRTY_CENTS, paid=True))
    assert len(claude.api.requests) == 5 + 3
    claude.orstrum("audit", "verify")


def test_a_user_without_overage_meets_the_providers_refusal(claude):
    unpaid = steps(5, usage=THIRTY_CENTS, five_hour=100)
    run = claude.run([*unpaid, Turn(refuse=True)])
    assert len(claude.api.requests) == 6
    assert "overage.stop_usd" not in run.shown
    assert not claude.status()["stopped"]


def test_resume_wakes_a_session_that_overage_stopped(claude):
    write_policy(claude.project, five_hour={"resume": True})
    claude.api.resets["7d"] = int(time.time()) + 3 * HOUR
    with claude.running(paid_steps(4, week=100)):
        eventually(resets.awaits_waking)
        resets.bring_forward(claude.api, "7d")
    early = [request.at < claude.api.resets["7d"] for request in claude.api.requests]
    assert early == [True] * 5 + [False]
    assert "has reopened" in claude.api.requests[-1].text


def test_overage_is_waited_out_in_a_turn_that_another_hook_has_prolonged(claude):
    write_policy(claude.project, five_hour={"resume": True})
    claude.api.resets["7d"] = int(time.time()) + 3 * HOUR
    once = """[ -e once ] || { touch once; echo '{"decision": "block", "reason": "more"}'; }"""
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": once}]}]}
    write(claude.config / "settings.json", {"hooks": hooks})
    with claude.running([Turn(), *paid_steps(4, week=100)]):
        eventually(resets.awaits_waking)
        resets.bring_forward(claude.api, "7d")
    assert "has reopened" in claude.api.requests[-1].text


def rising_from(week):
    return [bash(f"echo {n}", week=week + 2 * n, usage=THIRTY_CENTS) for n in range(9)]


def test_a_childs_points_count_against_its_parent(claude):
    claude.sign_in({})  # the host keeps a token from its commands
    write_policy(claude.project, ceilings={"session_week_percent": 5})
    claude.api.scripts["child"] = rising_from(12)
    child = shlex.join([str(PROGRAM), f"--model={MODEL}", "--allowedTools=Bash", "-p"])
    start = bash(f"cd $TMPDIR; {child} SCRIPT:child < /dev/null", week=10, usage=THIRTY_CENTS)
    run = claude.run([start, *steps(3)], "--permission-mode=manual")
    assert [len(claude.api.seen(script)) for script in ("main", "child")] == [1, 2]
    assert "4% of 5% is spent" in run.result["result"]


def test_each_of_two_sessions_has_its_own_share_of_the_week(claude):
    write_policy(claude.project, ceilings={"session_week_percent": 5})
    first = claude.run(rising_from(10))  # its first figure shows no rise
    assert len(claude.api.requests) == 1 + 2
    assert "session_week_percent: 4% of 5% is spent" in first.result["result"]

    second = claude.run(rising_from(16))
    assert len(claude.api.requests) == 3 + 2
    assert "4% of 5% is spent" in second.result["result"]
    assert "session week 4% of 5%" in claude.status("--session", first.session)["line"]
    claude.orstrum("audit", "verify")
