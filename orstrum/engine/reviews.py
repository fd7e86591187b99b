"""Bringing the avoidable costs up to date with the ledger."""

from orstrum.core import avoidable
from orstrum.core.model.policy import Prices
from orstrum.store import reviews
from orstrum.store.database import Database
from orstrum.store.reviews import Review
from orstrum.store.throttle import Pace


def update(db: Database, rates: Prices) -> None:
    """The costs are worked out between transactions, so that no hook waits for that."""
    pace = Pace(db)
    finished: list[tuple[Review, list[avoidable.Cost]]] = []
    rows = 0
    due = reviews.due(db)
    for review in due:
        costs = list(avoidable.costs(reviews.turns(db, review.agent), review.loops, rates))
        finished.append((review, costs))
        rows += len(costs) + 1
        if rows >= pace.rows or review is due[-1]:
            with pace.writing():
                for each, its_costs in finished:
                    reviews.save(db, each, its_costs)
            finished.clear()
            rows = 0
