"""What a run has cost, and how it ended."""

import time

from msgspec import Struct
from msgspec.structs import replace

from orstrum.core.ceilings import reservations
from orstrum.core.model.ceiling import Ceiling, CeilingKey
from orstrum.core.model.run import Run
from orstrum.core.model.units import to_usd
from orstrum.core.runs import RunStop, stop_in
from orstrum.engine import faults, loading
from orstrum.engine.visit import Visit
from orstrum.invocation import Invocation
from orstrum.queries import status
from orstrum.store import runs, sessions, team, week_shares
from orstrum.store.book import StoredBook
from orstrum.store.database import Database
from orstrum.store.sessions import SessionRecord
from orstrum.store.week_shares import StoredShares


class Stopped(Struct, frozen=True):
    session: SessionRecord
    stop: RunStop


class Receipt(Struct, frozen=True):
    allowed: Run  # with what `allow` has added
    seconds: float
    sessions: list[SessionRecord]
    stopped: list[Stopped]  # in the order in which they were stopped
    nanos: int
    week_points: float | None  # None where no week was measured
    warnings: dict[str, int]  # by kind
    unreported_nanos: int  # the part that a team's server has not confirmed


def close(db: Database, run: Run) -> Receipt:
    """End the run, with its sessions' last responses counted."""
    faults.settle(Visit(Invocation.current()))
    ids = runs.sessions(db, run)
    records = [status.catch_up(db, record) for id in ids if (record := sessions.load(db, id))]
    with db.writing():
        runs.end(db, run, time.time())
    stopped = [
        Stopped(record, stop)
        for record in records
        if (stop := stop_in(record.state.run, run, record.state.stops.current))
    ]
    week_points = None
    if week_shares.points(db, ids) is not None:
        week_points = StoredShares(db, "", "").of(run.scope).points
    return Receipt(
        allowed=_as_raised(db, run),
        seconds=time.time() - run.started_at,
        sessions=records,
        stopped=sorted(stopped, key=lambda each: each.stop.at),
        nanos=runs.spent(db, run) + _only_in_book(db, run, records),
        week_points=week_points,
        warnings=runs.warnings(db, run),
        unreported_nanos=team.queued_nanos(db, ids),
    )


def _as_raised(db: Database, run: Run) -> Run:
    def raised(key: CeilingKey, amount: float | None) -> float | None:
        return amount and amount + to_usd(StoredBook(db).raised(Ceiling(key, run.scope, 0)))

    usd = raised(CeilingKey.RUN, run.usd)
    return replace(run, usd=usd, week_percent=raised(CeilingKey.RUN_WEEK, run.week_percent))


def _only_in_book(db: Database, run: Run, records: list[SessionRecord]) -> int:
    """What a request gate has counted and no transcript shows, as when a session keeps none."""
    if not records:
        return 0
    state = loading.for_command(db, records[0], "", Invocation.current()).state
    return reservations.settled_nanos(state.spender, run.scope)  # of all the run's sessions
