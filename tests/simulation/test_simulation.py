"""With exact estimates, no ceiling is ever passed and nothing is refused that fits."""

import pytest

from orstrum.core.ceilings import reservations
from orstrum.core.ceilings.allowances import PERIODS
from orstrum.core.model.ceiling import Allowance
from tests.simulation.stores import InMemory, InSqlite
from tests.simulation.world import simulate


def test_random_worlds_get_only_right_answers():
    seen = simulate(range(12), InMemory)
    stops = {*PERIODS, "ceilings.session_usd", "ceilings.subagent_usd"}
    assert seen.keys() == {"request", "wait", "allow", "kill", "jump", *stops}
    assert seen["request"] > 1000


def test_the_stored_ledger_and_book_give_the_same_answers():
    assert simulate(range(3), InSqlite) == simulate(range(3), InMemory)


def test_the_judge_notices_a_ceiling_that_is_passed(monkeypatch):
    monkeypatch.setattr(reservations, "within", lambda spender, scope: [])
    with pytest.raises(AssertionError, match="passes"):
        simulate(range(12), InMemory)


def test_the_judge_notices_a_refusal_of_what_fits(monkeypatch):
    monkeypatch.setattr(Allowance, "fits", lambda self, requests=1: 2 * self.estimate <= self.room)
    with pytest.raises(AssertionError, match="refused a request that fits"):
        simulate(range(12), InMemory)
