"""Bringing recorded spend into line with the prices that are in force."""

import time

from orstrum.core.model.policy import Prices
from orstrum.core.model.units import DAY
from orstrum.engine import resolving
from orstrum.invocation import Invocation
from orstrum.policy import discover
from orstrum.store import audit, policies, repricing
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
    sources = discover.PolicySources(discover.user_file(caller), "", "")
    pin = resolving.resolve(db, sources, caller).pin
    return policies.load(db, pin.hash).prices


def _keeps_its_own(db: Database, session: str, rates: Prices) -> bool:
    """A session that was killed may never be seen to end, and so lapses after a day."""
    policy = repricing.binding_policy(db, session, seen_since=time.time() - DAY)
    return policy is not None and policies.load(db, policy).prices != rates
