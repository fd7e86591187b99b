"""Waiting out a pause: within a step, or after the turn has ended."""

from __future__ import annotations

import os
import time

from orstrum.core.events import Event, Note
from orstrum.core.usage import pause
from orstrum.engine import live
from orstrum.store import database, sessions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from orstrum.core.events import Verdict
    from orstrum.core.state import Session

# A long sleep would not count the time for which a laptop is suspended.
POLL_SECONDS = 2
REOPENED = "The 5-hour window has reopened. If work was left unfinished, go on from the checkpoint."


def within_step(event: Event, verdict: Verdict) -> Verdict:
    """Hold an agent until the pause is over or lifted, and add what it must hear then."""
    _sleep(event, lambda session: not session.pause_waived)
    woken = live.handle(_wake_event(event))
    woken.for_agent[:0], woken.for_user[:0] = verdict.for_agent, verdict.for_user
    return woken


def after_turn(event: Event) -> str | None:
    """What to wake the session with once its pause is over, or None to let it rest."""
    if event.rate_limited:
        live.handle(event)  # the refusal must be on record before it can be waited out
    with database.connect() as db, db.writing():
        stored, now = sessions.load(db, event.session), time.time()
        if stored is None:
            return None
        loaded = live.Live(db, stored, "")
        choice = loaded.assess(now)[1]
        if not pause.wants_waking(loaded.policy.five_hour, loaded.state, event, choice):
            return None
        stored.state.waiter, prompts = now, stored.state.prompts
        sessions.save(db, stored)

    if not _sleep(event, lambda session: (session.waiter, session.prompts) == (now, prompts)):
        return None
    note = Note("wake", "woken", "The pause is over, so work goes on.", {"key": "five_hour.resume"})
    wake = _wake_event(event)
    wake.unseen = True
    verdict = live.handle(wake, [note])
    return None if verdict.action else "\n".join([*verdict.for_agent, REOPENED])


def _sleep(event: Event, wanted: Callable[[Session], bool]) -> bool:
    """Sleep until the pause is over. False if the session, or the reason to wait, went first."""
    parent = os.getppid()
    while os.getppid() == parent and _host_runs(event):
        with database.connect() as db:
            stored = sessions.load(db, event.session)
            if stored is None or stored.state.ended or stored.state.off or not wanted(stored.state):
                return False
            loaded = live.Live(db, stored, "")
            if not loaded.policy.five_hour.resume:
                return False
            if loaded.assess(time.time())[1].mode != "pause":
                return True
        time.sleep(POLL_SECONDS)
    return False


def _host_runs(event: Event) -> bool:
    try:
        os.kill(event.host_pid or os.getpid(), 0)
    except ProcessLookupError:
        return False
    return True


def _wake_event(cause: Event) -> Event:
    event = Event(cause.host, cause.name, "wake", cause.session)
    event.agent, event.account, event.directory = cause.agent, cause.account, cause.directory
    return event
