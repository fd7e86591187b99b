"""Going on after a pause: once, and never into a window that the user wants to keep free."""

from orstrum.core import outbox
from orstrum.core.decide import questions
from orstrum.core.model.audit import AuditEvent, AuditType
from orstrum.core.model.event import Event, Wake
from orstrum.core.model.verdict import Action, Finding, Verdict
from orstrum.core.model.window import Mode
from orstrum.core.state import State
from orstrum.core.usage import pause

WOKEN = "The pause is over, so work goes on."


def obstacle(state: State, event: Event) -> Finding | None:
    """Why a session whose wait is over must rest all the same."""
    if stop := questions.standing_stop(state, event):
        return stop
    # A laptop can sleep through the reset, so the next window may be later than was foreseen.
    bar = _bar(state)
    if bar and not pause.is_waived(state.usage, event):
        return pause.too_late(bar)
    return None


def note(state: State, wake: Wake, verdict: Verdict) -> None:
    """Record that a session is woken, whether it had come to rest or waited inside a step."""
    if wake.at_rest:
        pause.note_waking(state.usage, after_refusal=wake.after_refusal)
        outbox.notify(state.session.outbox, WOKEN, *verdict.for_user)
    elif state.agent.usage.told == Mode.PAUSE:
        return  # the user has ended the wait, and not the reset
    verdict.audit.insert(0, AuditEvent(AuditType.WAKE, "woken", WOKEN, {"key": pause.RESUME}))


def judge_continuation(state: State, verdict: Verdict) -> None:
    """After a provider's refusal, a host may go on at the reset by itself.

    Whether it will cannot be known beforehand, so whichever of the two comes first wakes the agent.
    """
    cause = _bar(state)
    if state.session.usage.woken_after_refusal:
        cause = "it woke this session at the reset, and the work has already gone on"
    pause.stop_waiting(state.usage)
    if cause:
        reason = f"Orstrum deliberately turned down the host's own continuation, since {cause}."
        verdict.add(Finding("continuation", Action.DENY, reason, reason=reason, key=pause.RESUME))


def _bar(state: State) -> str:
    if state.session.life.off or not state.policy.five_hour.resume:
        return ""
    return pause.bar_to_waking(state.policy, state.now, None, state.zone)
