"""Holding an agent back: for other agents' requests to settle, or for a pause to end."""

import os
import time
from collections.abc import Callable
from functools import partial

from orstrum import processes
from orstrum.core.decide import questions
from orstrum.core.model.event import Event, TurnEnd, Wake
from orstrum.core.model.verdict import Verdict, Wait
from orstrum.core.state import State
from orstrum.core.usage import pause
from orstrum.engine import live, loading, sweep
from orstrum.engine.visit import Visit
from orstrum.store import sessions

# A long sleep would not count the time for which a laptop is suspended.
WINDOW_POLL_SECONDS = 2
RESERVATION_POLL_SECONDS = 0.1
# A host lets a request go ahead if its hook times out, so one call must not wait for long.
RESERVATION_SECONDS = 10
PATIENT_RESERVATION_SECONDS = 300
GO_ON = "If work was left unfinished, go on from the checkpoint."


def see_through(visit: Visit, event: Event, verdict: Verdict) -> Verdict:
    """Wait for what a verdict asks, and add what the agent must hear afterwards."""
    if verdict.wait == Wait.WINDOW:
        _sleep_through_pause(visit, event, partial(_is_held, event))
        verdict = verdict.followed_by(live.handle(visit.follow_up("wake"), event.again(Wake())))
    if verdict.wait == Wait.RESERVATIONS:
        verdict = verdict.followed_by(_await_reservations(visit, event))
    return verdict


def after_turn(visit: Visit, event: Event) -> str | None:
    """What to wake the session with once its pause is over, or None to let it rest."""
    turn = event.kind
    if not isinstance(turn, TurnEnd):
        return None
    if turn.rate_limited:
        live.handle(visit, event)  # the refusal must be on record before it can be waited out
    with visit.connect() as db, db.writing():
        record = sessions.load(db, event.session)
        if record is None or record.state.life.off:
            return None
        state = loading.for_event(db, record, event, visit.caller, time.time()).state
        if not questions.wants_waking(state, event, turn):
            return None
        by_overage = questions.overage_ends_soon(state)
        pause.begin_waiting(state.usage, state.now)
        sessions.save(db, record)
    prompts = record.state.life.prompts

    def is_still_wanted(later: State) -> bool:
        session = later.session
        return session.usage.waiting_since == state.now and session.life.prompts == prompts

    afterwards = _sleep_through_pause(visit, event, is_still_wanted)
    if afterwards is None:
        return None
    news = f"{_what_has_changed(afterwards, by_overage=by_overage)} {GO_ON}"
    wake = event.again(Wake(at_rest=True, after_refusal=turn.rate_limited))
    try:
        verdict = see_through(visit, wake, live.handle(visit.follow_up("wake"), wake))
    except Exception:
        # Nobody would try again. The waking's own prompt is checked, and reports a lasting fault.
        return news
    return None if verdict.action else "\n".join([*verdict.for_agent, news])


def _what_has_changed(state: State, *, by_overage: bool) -> str:
    if not by_overage:
        return "The 5-hour window has reopened."
    if state.plan().overage:  # the window is still full, as after `allow`
        return "The stop for paid overage has been lifted."
    return "The usage window has reopened."


def _is_held(event: Event, state: State) -> bool:
    """A user who steps in waives a pause, but not a stop for overage that comes later."""
    return questions.overage_ends_soon(state) or not pause.is_waived(state.usage, event)


def _await_reservations(visit: Visit, event: Event) -> Verdict:
    """Ask again until the request fits or cannot. A gate that is told to wait will ask again."""
    is_patient = event.host.is_patient and not event.will_ask_again
    seconds = PATIENT_RESERVATION_SECONDS if is_patient else RESERVATION_SECONDS
    deadline = time.monotonic() + seconds
    # An interruption ends a hook's process. A gate has none, and says so itself.
    waiters = [event.host_pid] if event.will_ask_again else [event.host_pid, visit.caller.pid]
    while True:
        sweep.settle_others(visit, event)
        timed_out = time.monotonic() >= deadline
        request = event.asking_again(may_wait=event.will_ask_again or not timed_out)
        verdict = live.handle(visit.follow_up("request"), request)
        if timed_out or not verdict.wait:
            return verdict
        time.sleep(RESERVATION_POLL_SECONDS)
        if not all(map(processes.is_running, waiters)):
            return verdict  # what was reserved now would stand for a request that is never made


def _sleep_through_pause(
    visit: Visit, event: Event, is_wanted: Callable[[State], bool]
) -> State | None:
    """The state once the pause is over. None if the session, or the reason to wait, went first."""
    visit.require_own_process()  # this can take hours, and must end when the host ends the hook
    parent = os.getppid()
    while os.getppid() == parent and processes.is_running(event.host_pid):
        with visit.connect() as db:
            record = sessions.load(db, event.session)
            if record is None or record.state.life.ended or record.state.life.off:
                return None
            state = loading.for_event(db, record, event, visit.caller, time.time()).state
            if not (questions.may_be_woken(state, event) and is_wanted(state)):
                return None
            if not questions.awaits_reset(state):
                return state
        time.sleep(WINDOW_POLL_SECONDS)
    return None
