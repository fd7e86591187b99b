import itertools
import json
import time

import pytest

from orstrum.engine import history
from orstrum.store import database, ledger
from orstrum.store.ledger_sums import StoredLedger
from tests.support.cli import write
from tests.support.messages_api import MODEL
from tests.support.session import Session
from tests.support.spend import HAIKU, MILLION, agent_result, append, record, response, rows, usd


def read_in_turn(paths):
    for path in paths:
        history.main("claude", "0", str(path))


def test_a_response_counts_once_with_its_final_usage():
    append("s1", response("m1", 100, 2), response("m1", 100, 2))
    assert rows()["s1"][:2] == (100, 2)
    append("s1", response("m1", 100, 300))
    assert rows()["s1"][:2] == (100, 300)
    assert rows()["s1"].requests == 1


@pytest.mark.parametrize("order", [*itertools.permutations(range(3))])
def test_a_parents_fuller_count_replaces_the_placeholder_whichever_is_read_first(order):
    paths = [
        append("s1", agent_result("a", 20, 900)),
        append("s1/subagents/agent-a", response("m1", 10, 1, agentId="a")),
        append("agent-a", response("m2", 20, 1, agentId="a")),
    ]
    read_in_turn(paths[index] for index in order)
    assert rows("agent")["a"][:2] == (30, 901)


def test_a_parents_count_is_applied_once_though_its_file_is_read_again():
    path = append("s1", agent_result("a", 10, 900), b"\n")
    append("agent-a", response("m1", 10, 1, agentId="a", at=time.time() - 90))
    assert rows()["s1"].output == 900
    append("agent-a", response("m2", 10, 1, agentId="a"))
    path.write_bytes(path.read_bytes()[:-1])
    assert rows()["s1"].output == 901


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("named", [{}, {"requestSessionId": "s1"}])
def test_a_forks_copied_history_stays_with_the_original_whichever_is_read_first(order, named):
    began, forked = time.time() - 900, time.time() - 300
    original = append("s1", response("m1", 2 * MILLION, at=began))
    fork = append(
        "fork",
        record("queue-operation", forked, sessionId="fork"),
        response("m1", 2 * MILLION, at=began, sessionId="fork", requestId="another", **named),
        response("m2", MILLION, at=forked + 1, sessionId="fork"),
    )
    read_in_turn([original, fork][::order])
    assert usd() == {"s1": 2, "fork": 1}
    with database.connect() as db:
        sums = StoredLedger(db, "fork", "")
        assert (sums.recorded(), sums.count("fork", "")) == (10**9, 1)
        query = "SELECT sum(cost) FROM audit WHERE session = 'fork'"
        assert db.execute(query).fetchone() == (10**9,)


@pytest.mark.parametrize("order", [1, -1])
def test_a_subagents_copy_stays_with_its_parent(order):
    parent = append("s1", response("m1", 2 * MILLION))
    copies = [response("m1", 2 * MILLION, agentId="a"), response("m2", MILLION, agentId="a")]
    read_in_turn([parent, append("s1/subagents/agent-a", *copies)][::order])
    assert usd("agent") == {"main": 2, "a": 1}


def test_a_response_is_split_evenly_among_its_calls_as_they_appear():
    append("s1", response("m1", 3 * MILLION))
    assert usd("tool") == {"(no tool)": 3}
    append("s1", *(response("m1", 3 * MILLION, tools=[tool]) for tool in ("A", "B\tC", "D")))
    assert usd("tool") == {"A": 1, "B\tC": 1, "D": 1}
    with database.connect() as db:
        assert StoredLedger(db, "s1", "").tools("") == dict.fromkeys(["A", "B\tC", "D"], 10**9)


def test_fast_requests_cost_dollars_and_none_of_the_plan(home):
    fast = response("m2", MILLION, model="claude-opus-5-6", usage={"speed": "fast"})
    append("s1", response("m1", MILLION, at=time.time() - 90), fast)
    assert usd() == {"s1": 9}
    with database.connect() as db:
        assert [request.plan for request in ledger.recent(db, "s1", "", 5)] == [True, False]
        assert StoredLedger(db, "s1", str(home / ".claude")).plan_since(0) == 10**9


def test_an_assumed_price_is_corrected_once_the_user_sets_it(home):
    append("s1", response("m1", 0, MILLION, model="claude-opus-9"), response("m2", MILLION))
    assert (rows()["s1"].nanos, rows()["s1"].assumed_nanos) == (21 * 10**9, 20 * 10**9)
    prices = {"models": {"claude-opus-9": {"input": 1, "output": 3}}}
    write(home / ".config/orstrum/policy.json", {"prices": prices})
    assert (rows()["s1"].nanos, rows()["s1"].assumed_nanos) == (4 * 10**9, 0)


def price(model, output):
    return {"prices": {"models": {model: {"input": 1, "output": output}}}}


@pytest.mark.parametrize("model", ["mine", HAIKU])
def test_history_follows_each_correction_of_a_price(home, model, monkeypatch):
    monkeypatch.setattr(ledger, "KEYS_PER_QUERY", 2)
    append("s1", *(response(f"m{n}", 0, MILLION, model=model) for n in range(5)))
    usd()
    for output in (200, 2):
        write(home / ".config/orstrum/policy.json", price(model, output))
        assert usd() == {"s1": 5 * output}


def test_one_runs_price_gives_way_to_the_listed_one_but_not_to_an_assumed_one(monkeypatch):
    append("s1", response("m1", 0, MILLION), response("m2", 0, MILLION, model="mine"))
    with monkeypatch.context() as once:
        models = {model: {"input": 1, "output": 2} for model in (HAIKU, "mine")}
        once.setenv("ORSTRUM_POLICY", json.dumps({"prices": {"models": models}}))
        assert usd("model") == {HAIKU: 2, "mine": 2}
    assert usd("model") == {HAIKU: 5, "mine": 2}


def test_one_runs_prices_are_its_own_for_good_and_nobody_elses(monkeypatch):
    append("past", response("m1", 0, MILLION, model=MODEL, sessionId="past"))
    usd()
    with monkeypatch.context() as once:
        once.setenv("ORSTRUM_POLICY", json.dumps(price(MODEL, 2)))
        Session().step(usd=20)
        Session().send("SessionEnd")
        assert usd() == {"past": 20, "s1": 2}
    assert usd() == {"past": 20, "s1": 2}


def test_an_open_session_keeps_its_prices_until_it_ends(home):
    Session().step(usd=20)
    write(home / ".config/orstrum/policy.json", price(MODEL, 2))
    assert usd() == {"s1": 20}
    Session().send("SessionEnd")
    assert usd() == {"s1": 2}
