"""A session's dealings with its team's server, before and after an event's transaction.

SQLite stays the session's truth: the server is never called inside a transaction, and whatever it
must learn is queued first.
"""

import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from orstrum.core.model.event import BeforeRequest, Event, Origin, Prompt, Start, Step
from orstrum.core.model.team import Errand, Purpose, Slice, TeamCall
from orstrum.core.model.units import MINUTE
from orstrum.core.model.verdict import Verdict, Wait
from orstrum.engine.team import exchange
from orstrum.engine.team.patience import Patience
from orstrum.engine.visit import Visit
from orstrum.store import sessions
from orstrum.store.database import Database
from orstrum.store.ledger_sums import StoredLedger
from orstrum.store.sessions import SessionRecord
from orstrum.team import address, projects

WAIT_SECONDS = 8  # after this, an event makes only one more call
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 2
FRESH_SECONDS = MINUTE


class Move(Struct, frozen=True):
    """The session has joined a team, or with None has left one."""

    slice: Slice | None


def prepare(
    visit: Visit, db: Database, record: SessionRecord, event: Event, patience: Patience
) -> Move | None:
    """Find the session's team, and refresh its levels where a turn is about to begin."""
    slice = record.state.team
    begins = isinstance(event.kind, Start) or event.by_user
    may_join = slice is None and isinstance(event.kind, Prompt | BeforeRequest | Step)
    if not (begins or may_join) or not (slice or address.may_exist(visit.caller)):
        return None
    directory = record.pin.places.directory
    found = address.find(visit.caller, directory, lingering=event.lingering)
    if found is None:
        return Move(None) if slice else None
    if slice is None or slice.server != found.identity:
        return Move(exchange.join(db, found, record, patience))
    is_stale = abs(time.time() - slice.answered_at) > FRESH_SECONDS
    if event.origin == Origin.RESUME:
        errand = Errand(Purpose.RESUME, project=projects.of(directory))
    elif is_stale or record.state.stops.current:
        errand = Errand(Purpose.LOOK)
    else:
        return None
    exchange.run(visit, record.id, errand, patience, lingering=event.lingering)
    return None


def apply(record: SessionRecord, move: Move | None) -> None:
    """Within the transaction. Another of the session's events may have joined first."""
    held = record.state.team
    if move and not (held and move.slice and held.server == move.slice.server):
        record.state.team = move.slice


def see_through(
    visit: Visit,
    event: Event,
    verdict: Verdict,
    patience: Patience,
    decide: Callable[[Visit, Event], Verdict],
) -> Verdict:
    """Make the calls that a verdict asks for, and decide again on a request that has waited.

    A Guard is locked meanwhile, so it is told to wait and makes the pauses itself.
    """
    if event.is_guards_ask and not verdict.errand:
        return verdict
    while verdict.wait == Wait.TEAM and not verdict.action:
        errand = verdict.errand or Errand(Purpose.LOOK)  # a repeated event's verdict has none
        is_covered = exchange.run(visit, event.session, errand, patience, lingering=event.lingering)
        is_last = patience.waited >= WAIT_SECONDS
        again = event.asking_again(team_call=TeamCall.LAST if is_last else TeamCall.MADE)
        verdict = verdict.followed_by(decide(visit.follow_up("team"), again))
        if verdict.wait == Wait.TEAM and not is_covered:
            if event.is_guards_ask:
                return verdict
            patience.pause(next_pause(patience.waited))

    if verdict.errand and verdict.errand.purpose != Purpose.REFILL:
        exchange.run(visit, event.session, verdict.errand, patience, lingering=event.lingering)
    elif verdict.errand and visit.pool:
        # Only the resident server lives long enough to refill in the background.
        threading.Thread(target=_refill, args=(visit, event, verdict.errand)).start()
    return verdict


def give_back(visit: Visit, session: str) -> None:
    """Report a session's spend, and return what it does not use of its slice."""
    if not address.may_exist(visit.caller):
        return
    with visit.connect() as db:
        record = sessions.load(db, session)
        slice = record.state.team if record else None
        is_due = record and slice and not slice.outage and owes_report(db, record, slice)
    if is_due:
        exchange.run(visit, session, Errand(Purpose.SETTLE), Patience())


def owes_report(db: Database, record: SessionRecord, slice: Slice) -> bool:
    """Whether the server may hold something for a session, or lacks some of its recorded spend."""
    if not slice.is_given_back:
        return True
    ledger = StoredLedger(db, record.id, record.account)
    return ledger.recorded() + ledger.surplus() - slice.earlier > slice.reported


def next_pause(waited: float) -> float:
    """A whole fleet may be waiting, and must not keep a struggling server down."""
    return min(FIRST_PAUSE_SECONDS + waited, LONGEST_PAUSE_SECONDS) * random.uniform(0.5, 1)


def _refill(visit: Visit, event: Event, errand: Errand) -> None:
    # A lasting fault is not hidden: the request that finds the slice empty meets and reports it.
    with suppress(Exception):
        exchange.run(visit, event.session, errand, Patience(), lingering=event.lingering)
