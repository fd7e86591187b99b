"""Bringing recorded spend into line with the prices that are in force."""

from __future__ import annotations

import time

from orstrum.store import audit, policies, pricings, sessions
from orstrum.store.database import Database
from orstrum.store.pace import Pace


def update(db: Database, policy: str) -> None:
    """Reprice all history, but for open sessions with other prices: their ceilings rest on them."""
    rates, pace = policies.load(db, policy)["prices"], Pace(db)
    for session in pricings.outdated_sessions(db, rates):
        stored = sessions.load(db, session)
        if stored and stored.is_open() and policies.load(db, stored.pin["hash"])["prices"] != rates:
            continue
        with pace.writing() as began:
            notes = pricings.reprice(db, session, rates)
            duration = time.perf_counter() - began
            audit.append(db, notes, policy=policy, now=time.time(), duration=duration)
