"""What the book holds when the hooks or the gate learn of a request late, or never."""

import re

import pytest

from tests.support.cli import write_policy
from tests.support.hosts import Codex
from tests.support.lagging import Lagging

pytestmark = pytest.mark.usefixtures("clock")
PROLONGED = {"stop_hook_active": True, "background_tasks": []}


@pytest.mark.parametrize("lag", [1, 2])
@pytest.mark.parametrize(("ceiling", "usd", "requests"), [(0.4, 0.05, 8), (0.95, 0.1, 9)])
def test_the_guess_for_a_response_whose_line_is_late_stops_nobody(
    project, lag, ceiling, usd, requests
):
    write_policy(project, ceilings={"session_usd": ceiling})
    assert Lagging(gate=False, lag=lag).go().work(usd) == requests


def test_the_end_of_a_prolonged_turn_holds_nothing_against_other_sessions(project):
    write_policy(project, ceilings={"day_usd": 1})
    session = Lagging(gate=False, lag=0).go()
    session.respond(usd=0.3)
    session.send("Stop", background_tasks=[])
    session.respond(usd=0.3)
    assert not session.send("Stop", **PROLONGED).stop
    assert Lagging("other", gate=False, lag=0).go().work(0.3) == 1


@pytest.mark.parametrize("has_goal", [True, False])
def test_only_a_goal_is_sure_to_make_another_request(project, monkeypatch, has_goal):
    monkeypatch.setattr("orstrum.hosts.codex.goals.is_active", lambda event: has_goal)
    write_policy(project, ceilings={"day_usd": 1.3})
    codex = Codex()
    codex.start()
    codex.prompt()
    codex.spend(0.3)
    codex.send("Stop", stop_hook_active=not has_goal)
    other = Lagging("other", gate=False, lag=0).go()
    other.work(0.3)
    reserved = re.findall(r"(\S+) is reserved", other.stop)
    assert reserved == (["$0.60"] if has_goal else [])  # for that request and its closing report


def test_a_turn_that_is_prolonged_again_and_again_still_stops_at_its_ceiling(project):
    write_policy(project, ceilings={"session_usd": 1})
    session = Lagging(gate=False, lag=0).go()
    stops = []
    for _ in range(3):
        session.respond(usd=0.3)
        stops.append(bool(session.send("Stop", **PROLONGED).stop))
    assert stops == [False, False, True]


@pytest.mark.parametrize("is_read_first", [True, False])
def test_a_response_that_spans_a_clear_counts_once(project, is_read_first):
    write_policy(project, ceilings={"day_usd": 9})
    before = Lagging("s1", gate=True, lag=0).go()
    before.work(0.3, "a", most=2)
    assert before.begin("a")
    before.send("SessionEnd", reason="clear")

    after = Lagging("s2", gate=True, lag=0)
    if is_read_first:
        after.respond(agent="a", usd=0.3)
        after.attempt(agent="a")
    usage = {"model": after.model, "input_tokens": 0, "output_tokens": 15_000}
    after.send("turn.step.end", agent_id="a", usage=usage, earlier_sessions=["s1"])
    assert "day $0.90 of" in after.start("compact").line
