"""Settling what other sessions have left in the book of reservations.

A session's last response reaches its transcript after its last hook, and a session that is killed
says nothing at all. So other sessions read those transcripts for them.
"""

import math
import time
from collections.abc import Callable, Iterable

from orstrum import hosts, processes
from orstrum.core.ceilings.reservations import UNDER_WAY, has_lapsed
from orstrum.core.model.event import End, Event, Sample, Start
from orstrum.core.model.reservation import Reservation, Stage
from orstrum.core.model.units import DAY
from orstrum.engine import live, team
from orstrum.engine.visit import Visit
from orstrum.store import sessions
from orstrum.store.book import StoredBook
from orstrum.store.sessions import SessionRecord
from orstrum.team import address

MAX_SESSIONS = 8  # for one event
QUIET_SECONDS = 1
START_SECONDS = 1  # after this, a session's start makes no further call for killed sessions
SLICE_COUNTS_SECONDS = 31 * DAY  # the longest period of a team's budget


def settle_before(visit: Visit, event: Event) -> None:
    """What every event needs. That is seldom anything in the middle of a turn."""
    settle_others(visit, event, only_lapsed=not begins_work(event))
    if isinstance(event.kind, Start):
        _end_killed_with_slices(visit, event, START_SECONDS)


def settle_after(visit: Visit, end: Event) -> None:
    """A program's workers may have been killed, and its machine may be gone a moment later."""
    if address.may_exist(visit.caller) and not _has_met_outage(visit, end.session):
        _end_killed_with_slices(visit, end, math.inf)


def end_if_killed(visit: Visit, record: SessionRecord) -> None:
    """A host that was killed has told its team neither what it spent nor that its slice is free."""
    host = hosts.events(record.host).TRAITS
    zone = visit.caller.zone
    for pid in record.state.life.processes:
        if not processes.is_running(pid):
            end = Event(host, "sweep", End(killed=True), record.id, zone=zone, host_pid=pid)
            live.handle(visit.unnamed(), end)


def _end_killed_with_slices(visit: Visit, event: Event, seconds: float) -> None:
    """Each costs the server a call, so this stops when the time is up or a call has failed."""
    deadline = time.monotonic() + seconds
    for record in _killed_with_slices(visit, event):
        end_if_killed(visit, record)
        if time.monotonic() >= deadline or _has_met_outage(visit, record.id):
            return


def _killed_with_slices(visit: Visit, event: Event) -> list[SessionRecord]:
    """The other sessions of this team login whose process has gone before it had reported."""
    if not address.may_exist(visit.caller):
        return []
    login = address.find(visit.caller, event.directory, lingering=event.lingering)
    if login is None:
        return []
    found: dict[str, SessionRecord] = {}
    with visit.connect() as db:
        for session, pid, _ in sessions.host_processes(db, time.time() - SLICE_COUNTS_SECONDS):
            if session == event.session or processes.is_running(pid):
                continue
            record = sessions.load(db, session)
            slice = record.state.team if record else None
            if not (record and slice and slice.server == login.identity):
                continue
            if team.owes_report(db, record, slice):
                found[session] = record
    return list(found.values())


def _has_met_outage(visit: Visit, session: str) -> bool:
    with visit.connect() as db:
        record = sessions.load(db, session)
    return bool(record and record.state.team and record.state.team.outage)


def begins_work(event: Event) -> bool:
    return event.by_user or isinstance(event.kind, Start)


def settle_others(visit: Visit, event: Event, *, only_lapsed: bool = False) -> None:
    with visit.connect() as db:
        entries = StoredBook(db).of_other_sessions(event.session)
        kinds = news(entries, time.time(), processes.is_running, only_lapsed=only_lapsed)
        records = {session: sessions.load(db, session) for session, _ in kinds}
    for (session, host_pid), kind in list(kinds.items())[:MAX_SESSIONS]:
        if record := records[session]:
            host = hosts.events(record.host).TRAITS
            theirs = Event(host, "sweep", kind, session, zone=event.zone, host_pid=host_pid)
            live.handle(visit.unnamed(), theirs)


def news(
    entries: Iterable[Reservation], now: float, lives: Callable[[int], bool], *, only_lapsed: bool
) -> dict[tuple[str, int], End | Sample]:
    """The event that would settle each session's entries, by session and host process.

    A lapsed entry counts no more, so whatever its transcript holds must be in the ledger before
    the next request is checked.
    """
    found: dict[tuple[str, int], End | Sample] = {}
    for entry in entries:
        if only_lapsed and not has_lapsed(entry, now):
            continue
        holder = (entry.session, entry.host_pid)
        will_report = entry.gated and entry.stage == Stage.IN_FLIGHT
        if entry.stage in UNDER_WAY and not lives(entry.host_pid):
            found[holder] = End(killed=True)
        elif abs(now - entry.at) > QUIET_SECONDS and not will_report:
            found.setdefault(holder, Sample())
    return found
