"""Settling what other sessions have left in the book of reservations.

A session's last response reaches its transcript after its last hook, and a session that is killed
says nothing at all. So other sessions read those transcripts for them.
"""

import time
from collections.abc import Callable, Iterable

from orstrum import hosts, processes
from orstrum.core.ceilings.reservations import has_lapsed
from orstrum.core.model.event import End, Event, Sample, Start
from orstrum.core.model.reservation import Reservation, Stage
from orstrum.engine import live
from orstrum.engine.visit import Visit
from orstrum.store import sessions
from orstrum.store.book import StoredBook

MAX_SESSIONS = 8  # for one event
QUIET_SECONDS = 1


def settle_before(visit: Visit, event: Event) -> None:
    """What every event needs. That is seldom anything in the middle of a turn."""
    settle_others(visit, event, only_lapsed=not begins_work(event))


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
        if entry.stage in (Stage.PROMISED, Stage.IN_FLIGHT) and not lives(entry.host_pid):
            found[holder] = End(killed=True)
        elif abs(now - entry.at) > QUIET_SECONDS and not will_report:
            found.setdefault(holder, Sample())
    return found
