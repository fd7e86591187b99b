"""A session that is open in more than one process, as when a user looks in on a job.

The session has one state. What its second process does must not undo what the first relies on.
"""

from msgspec.structs import replace

from orstrum import processes
from orstrum.core import lifecycle
from orstrum.core.model.event import Event, Origin, Start
from orstrum.engine import family
from orstrum.store.sessions import SessionRecord


def others_at_work(record: SessionRecord, event: Event) -> list[int]:
    """The processes, besides the event's own, that have the session open and may work in it."""
    state = record.state
    others = lifecycle.other_processes(state.life, event)
    living = [pid for pid in others if processes.started_by(pid, record.seen_at)]
    if state.stops.current:  # a stopped terminal does nothing until its next prompt
        return [pid for pid in living if not family.looks_attended(pid)]
    return living


def are_idle(record: SessionRecord, pids: list[int]) -> bool:
    """Whether these processes are terminals that do nothing until a person types there."""
    state = record.state
    is_busy = state.spend.in_turn or state.usage.turn_ended_in_pause
    return not is_busy and all(map(family.looks_attended, pids))


def marked(record: SessionRecord | None, event: Event) -> Event:
    """The event, which now says if it resumes a session that another process has open."""
    start = event.kind
    if not (isinstance(start, Start) and start.origin == Origin.RESUME):
        return event
    if record and others_at_work(record, event):
        return replace(event, kind=replace(start, is_open_elsewhere=True))
    return event
