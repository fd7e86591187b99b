"""The room that is kept for the closing reports of Codex's agents."""

import pytest
from msgspec.structs import replace

from orstrum.core.ceilings import allowances, closing, estimates, requests
from orstrum.core.ceilings.estimates import Estimate
from orstrum.core.ceilings.state import Parent
from orstrum.core.model.call import Call
from orstrum.core.model.ceiling import MACHINE, Ceiling, CeilingKey
from orstrum.core.model.event import Event, Step
from orstrum.core.model.request import Request
from orstrum.core.model.reservation import Stage
from orstrum.core.model.units import HOUR, MINUTE, nanos
from orstrum.engine import loading, sweep
from orstrum.invocation import Invocation
from orstrum.store import database
from orstrum.store.book import StoredBook
from tests.support.cli import write_policy
from tests.support.hosts import Codex


@pytest.fixture
def main():
    """The main agent, whose closing report costs 5. Those of its two subagents cost 10 each."""
    codex = Codex()
    codex.start()
    with database.connect() as db:
        record = loading.require(db, codex.id)
        spender = loading.for_command(db, record, "", Invocation.current()).state.spender
        closing.note(spender, Estimate(5), host_pid=1)
        for agent in "ab":
            closing.note(replace(spender, agent_id=agent), Estimate(10), host_pid=1)
        yield spender


def left_for_others(spender):
    return allowances.of_ceiling(
        spender, Ceiling(CeilingKey.DAY, MACHINE, 99), Estimate(0)
    ).reserved


def closing_entries():
    with database.connect() as db:
        return [entry for entry in StoredBook(db).entries() if entry.stage == Stage.CLOSING]


@pytest.fixture
def at_work():
    codex = Codex()
    codex.start()
    codex.prompt()
    codex.spend(0.1)
    codex.run("ls")
    assert len(closing_entries()) == 1
    return codex


def test_each_agent_leaves_room_for_all_the_others_in_any_session(main):
    assert left_for_others(main) == 20
    assert left_for_others(replace(main, agent_id="a")) == 15
    assert left_for_others(replace(main, session_id="another")) == 25


def test_no_room_is_kept_for_a_silent_subagent(main):
    assert left_for_others(replace(main, now=main.now + 61)) == 0


def test_no_room_is_kept_for_long_after_a_turn_has_been_interrupted(main):
    other = replace(main, session_id="another")
    assert left_for_others(replace(other, now=main.now + 14 * MINUTE)) == 5
    assert left_for_others(replace(other, now=main.now + 16 * MINUTE)) == 0


@pytest.mark.parametrize("is_subagent", [False, True])
def test_room_is_kept_for_a_parent_while_its_child_or_its_subagent_works(main, is_subagent):
    child = replace(main, session_id="child", parents=[Parent(main.session_id, main.policy)])
    if is_subagent:
        child = replace(main, agent_id="a")
    for minutes in (10, 20, 30):
        closing.note(replace(child, now=main.now + minutes * MINUTE), Estimate(1), host_pid=2)
    assert left_for_others(replace(child, now=main.now + 40 * MINUTE)) == 5


def test_a_cold_cache_is_paid_for_once_and_not_again_by_the_closing_report(project):
    write_policy(project, ceilings={"session_usd": 1.5})
    codex = Codex()
    codex.start()
    with database.connect() as db:
        record = loading.require(db, codex.id)
        spender = loading.for_command(db, record, "", Invocation.current()).state.spender
        spender.agent.last_response = Request("gpt-5.5", cache_read=200_000, at=spender.now - HOUR)
        estimate = estimates.of_next_request(spender)
        (allowance,) = allowances.of_next_request(spender, estimate)
    assert (allowance.estimate, allowance.reserved) == (nanos(1), nanos(0.1))


@pytest.mark.parametrize(("tool", "kept"), [("collaborationinterrupt_agent", 0), ("Bash", 20)])
def test_an_interruption_frees_the_room(main, tool, kept):
    calls = [Call("call", tool, "other", "")]
    requests.take_step(main, Event(main.host, "PostToolUse", Step(calls), main.session_id), calls)
    assert left_for_others(main) == kept


@pytest.mark.parametrize("was_prolonged", [False, True])
def test_the_end_of_a_turn_frees_the_room(at_work, was_prolonged):
    at_work.send("Stop", stop_hook_active=was_prolonged)
    assert closing_entries() == []


def test_the_room_of_a_killed_host_is_freed(at_work):
    (entry,) = closing_entries()
    news = sweep.news([entry], entry.at, lambda pid: False, only_lapsed=False)
    assert [event.killed for event in news.values()] == [True]
