"""Settling what other sessions have left in the book of reservations.

A session's last response reaches its transcript after its last hook, and a session that is killed
says nothing at all. So other sessions read those transcripts for them.
"""

import os
import time

from orstrum import hosts
from orstrum.core.model.event import End, Event, Sample
from orstrum.core.model.reservation import Reservation, Stage
from orstrum.engine import live
from orstrum.engine.visit import Visit
from orstrum.store import sessions
from orstrum.store.book import StoredBook

MAX_SESSIONS = 8  # for one event
QUIET_SECONDS = 1


def settle_others(visit: Visit, event: Event) -> None:
    with visit.connect() as db:
        entries = [each for each in StoredBook(db).entries() if each.session != event.session]
        kinds = {(each.session, each.host_pid): kind for each in entries if (kind := _news(each))}
        records = {session: sessions.load(db, session) for session, _ in kinds}
    for (session, host_pid), kind in list(kinds.items())[:MAX_SESSIONS]:
        if record := records[session]:
            host = hosts.events(record.host).TRAITS
            news = Event(host, "sweep", kind, session, zone=event.zone, host_pid=host_pid)
            live.handle(visit.unnamed(), news)


def is_running(pid: int) -> bool:
    """Whether a host's process lives. One whose id is not known is taken to."""
    try:
        os.kill(pid or os.getpid(), 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


def _news(entry: Reservation) -> End | Sample | None:
    """The event that would settle an entry, if it is worth sending."""
    if entry.stage in (Stage.PROMISED, Stage.IN_FLIGHT) and not is_running(entry.host_pid):
        return End(killed=True)
    if abs(time.time() - entry.at) > QUIET_SECONDS and not (
        entry.gated and entry.stage == Stage.IN_FLIGHT
    ):
        return Sample()
    return None
