"""The user's changes to a running session, each in one transaction with its audit event."""

from __future__ import annotations

import time
from collections.abc import Callable

from orstrum import hosts
from orstrum.core import decide, overrides
from orstrum.core.events import Note
from orstrum.engine import pinning
from orstrum.engine.live import Live
from orstrum.errors import OrstrumError
from orstrum.store import database, sessions


def allow(session: str, nanos: int | None) -> str:
    with database.connect() as db:
        state = load(db, session).state
        objection = state.stopped or state.latest
        agent = objection["agent"] if objection else ""
        return _change(
            db, session, agent, lambda live: [overrides.allow(live.policy, live.state, nanos)]
        )


def switch(session: str, *, off: bool) -> str:
    with database.connect() as db:
        return _change(
            db, session, "", lambda live: [overrides.switch(live.policy, live.state, off=off)]
        )


def reload(session: str) -> str:
    with database.connect() as db:
        pin, validated = pinning.resolve(db, load(db, session).pin.places)
        if pin.errors:
            raise OrstrumError(f"{' '.join(pin.errors)} The session keeps the policy that it has.")

        def repin(live: Live) -> list[Note]:
            before = live.policy
            notes = pinning.attach(live, pin, validated)
            return [*notes, overrides.reload(before, live.policy, live.state)]

        return " ".join([_change(db, session, "", repin), *pin.notes])


def load(db: database.Database, session: str) -> sessions.Stored:
    if stored := sessions.load(db, session):
        return stored
    raise OrstrumError("Orstrum has not seen this session yet. Run orstrum doctor.")


def _change(
    db: database.Database, session: str, agent: str, apply: Callable[[Live], list[Note]]
) -> str:
    with db.writing():
        live, now = Live(db, load(db, session), agent), time.time()
        notes = apply(live)
        decide.arm_gates(live.policy, live.state, agent, now)
        live.save(hosts.events(live.stored.host).TRAITS, notes, now)
    return notes[-1].reason
