"""Bringing recorded spend into line with the prices that are in force."""

import time

from orstrum.core.model.policy import Prices
from orstrum.engine import pinning
from orstrum.invocation import Invocation
from orstrum.policy import discover
from orstrum.store import audit, policies, repricing, sessions
from orstrum.store.database import Database
from orstrum.store.throttle import Pace


def update(db: Database, policy: str) -> None:
    rates = policies.load(db, policy).prices
    pace = Pace(db)
    outdated = repricing.outdated(db, rates)
    if outdated and rates != _rates_on_file(db):  # one run's prices must not rewrite all history
        outdated = [(model, price) for model, price in outdated if price == "assumed"]
    for session in repricing.sessions_at(db, outdated):
        if not _keeps_its_own(db, session, rates):
            with pace.writing() as began:
                notes = repricing.reprice(db, session, outdated, rates)
                duration = time.perf_counter() - began
                audit.append(db, notes, policy=policy, now=time.time(), duration=duration)


def _rates_on_file(db: Database) -> Prices:
    caller = Invocation.current()
    pin = pinning.resolve(
        db, discover.PolicySources(discover.user_file(caller), "", ""), caller
    ).pin
    return policies.load(db, pin.hash).prices


def _keeps_its_own(db: Database, session: str, rates: Prices) -> bool:
    """An open session's ceilings rest on its prices, and a run that brought its own meant them."""
    stored = sessions.load(db, session)
    if stored is None or policies.load(db, stored.pin.hash).prices == rates:
        return False
    return stored.is_open() or "prices" in stored.pin.places.environment
