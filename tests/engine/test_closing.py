"""The room that a Codex session keeps for its subagents' closing reports."""

import pytest
from msgspec.structs import replace

from orstrum.core.ceilings import closing, requests
from orstrum.core.model.call import Call
from orstrum.core.model.event import Event, Step
from orstrum.engine import loading
from orstrum.invocation import Invocation
from orstrum.store import database
from tests.support.hosts import Codex


@pytest.fixture
def main():
    """The main agent, whose closing report costs 5. Those of its two subagents cost 10 each."""
    codex = Codex()
    codex.start()
    with database.connect() as db:
        record = loading.require(db, codex.id)
        spender = loading.for_command(db, record, "", Invocation.current()).state.spender
        closing.note(spender, 5)
        for agent in "ab":
            closing.note(replace(spender, agent_id=agent), 10)
        yield spender


def test_each_agent_leaves_room_for_all_the_others(main):
    assert closing.of_others(main) == 20
    assert closing.of_others(replace(main, agent_id="a")) == 15


def test_no_room_is_kept_for_a_silent_subagent(main):
    assert closing.of_others(replace(main, now=main.now + 61)) == 0


@pytest.mark.parametrize(("tool", "kept"), [("collaborationinterrupt_agent", 0), ("Bash", 20)])
def test_an_interruption_frees_the_room(main, tool, kept):
    calls = [Call("call", tool, "other", "")]
    requests.take_step(main, Event(main.host, "PostToolUse", Step(calls), main.session_id), calls)
    assert closing.of_others(main) == kept
