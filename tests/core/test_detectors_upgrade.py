"""A session that was running under release 0.2.0 keeps what its detectors' memory still means."""

from orstrum.core.detectors import bloat, loops
from orstrum.core.state import AgentState, SessionState
from orstrum.store import records, upgrade
from tests.support.calls import Agent, edit, fail, read

# As 0.2.0 left it after `npm start &`, two failed edits to /app/a.py and four runs of BUILD.
STORED = {
    "retries": {"5f23b1b5": 1, "5838e7d9": 1, "c0ac44d4": 4},
    "job": True,
    "misses": {"6fe67ea8": 2},
    "streaks": {"c0ac44d4": ["7367d725", 4, 4]},
    "hits": [[0, "298e0ec0", "c0ac44d4", "d9619c1a", 1, ""]],
    "seen": {"0cfd5fb3": 4},
    "episodes": {"7367d725": [0, "0f8fe126"]},
    "denial": {
        "bars": {"c0ac44d4": ["same_call", 4]},
        "tools": ["Bash"],
        "denials": 0,
        "unheard": [],
        "at": 1_000_000.0,
    },
}
BUILD = fail("make", "a.c:3: error: no such type")


def of_agent(**stored):
    return records.from_data(AgentState, upgrade.agent_of_schema_2(stored)).detectors


def of_session(**stored):
    state = upgrade.session_of_schema_2(stored)
    return records.from_data(SessionState, state).detectors


def upgraded(stored=STORED):
    agent = Agent()
    agent.memory = of_agent(loops=stored).calls
    return agent


def test_retries_and_the_denial_of_a_call_go_on():
    agent = upgraded()
    assert loops.retries(agent.memory, BUILD) == 4
    assert agent.actions([BUILD] * 3) == {1: "deny", 2: "deny", 3: "stop"}


def test_failed_edits_go_on_counting():
    assert upgraded().kinds([edit("/app/a.py", "2", "new", error="No")]) == {1: "failing_edits"}


def test_a_job_that_was_started_may_still_be_polled():
    assert upgraded().kinds([read("results.csv")] * 9) == {}


def test_the_denial_of_a_file_lapses():
    denial = {**STORED["denial"], "bars": {"6fe67ea8": ["futile_fixes", 6]}}
    agent = upgraded({**STORED, "denial": denial})
    assert not loops.is_denying(agent.memory, agent.now)


def test_bloat_is_not_warned_of_again():
    assert of_agent(bloat={"large_context": True}).context == bloat.ContextMemory(True)
    assert of_session(bloat={"cut_output": True}).outputs == bloat.OutputMemory(True)


def test_empty_memories_stay_empty():
    assert of_agent().calls == loops.LoopMemory()
    assert of_agent().context == bloat.ContextMemory()
    assert of_session().outputs == bloat.OutputMemory()
