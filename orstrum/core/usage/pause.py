"""Holding an agent to a pause, and deciding whether to wake it."""

from collections.abc import Sequence
from datetime import tzinfo

from msgspec import to_builtins

from orstrum.core.model.event import Event, Prompt, Start, Step, TurnEnd
from orstrum.core.model.policy import Policy
from orstrum.core.model.run import Deadline
from orstrum.core.model.text import next_time
from orstrum.core.model.units import FIVE_HOURS
from orstrum.core.model.verdict import Action, Finding
from orstrum.core.model.window import Mode, Source
from orstrum.core.usage import line
from orstrum.core.usage.modes import ModeDecision
from orstrum.core.usage.state import Usage

ENFORCE = "five_hour.enforce"
RESUME = "five_hour.resume"
GRACE_STEPS = 5


def count_step(usage: Usage, event: Event, decision: ModeDecision) -> None:
    """Count the steps that an agent has taken since it heard of the pause."""
    if decision.mode != Mode.PAUSE or decision.five_hour is None:
        forget(usage)
        return
    usage.agent.pause_until = decision.five_hour.resets_at or 0
    # The event that brings the news is step zero. After a start, that is the first prompt.
    brings_news = not usage.agent.pause_steps and not isinstance(event.kind, Start)
    if brings_news or isinstance(event.kind, Step):
        usage.agent.pause_steps += 1


def put_off(usage: Usage, until: float) -> None:
    usage.agent.pause_until = until


def has_overstayed(policy: Policy, usage: Usage, event: Event, decision: ModeDecision) -> bool:
    """Whether an agent is still working although its grace is over."""
    if not policy.five_hour.enforce or is_waived(usage, event):
        return False
    return decision.source != Source.ESTIMATED and usage.agent.pause_steps > GRACE_STEPS


def has_passed(usage: Usage, event: Event, now: float) -> bool:
    """Whether an idle agent returns after its pause has ended, perhaps into the next window's."""
    returns = isinstance(event.kind, Start | Prompt)
    return returns and usage.agent.told == Mode.PAUSE and 0 < usage.agent.pause_until <= now


def forget(usage: Usage) -> None:
    usage.agent.pause_steps = 0
    usage.session.pause_waived = False
    usage.session.not_waived_in = []
    usage.session.turn_ended_in_pause = False


def waive(usage: Usage, except_in: Sequence[int] = ()) -> None:
    session = usage.session
    if session.pause_waived:  # what an earlier word has let go stays free
        except_in = [pid for pid in except_in if pid in session.not_waived_in]
    session.pause_waived = True
    session.not_waived_in = list(except_in)


def is_waived(usage: Usage, event: Event) -> bool:
    return usage.session.pause_waived and event.host_pid not in usage.session.not_waived_in


def hear_user(usage: Usage, other_processes: Sequence[int]) -> None:
    """A prompt outranks the pause, if the user sends it after the agent has begun to pause."""
    if usage.agent.pause_steps or usage.session.turn_ended_in_pause:
        waive(usage, except_in=other_processes)
    usage.session.in_woken_turn = False
    usage.session.woken_after_refusal = False


def begin_session(usage: Usage) -> None:
    stop_waiting(usage)
    usage.session.turn_ended_in_pause = False


def end_turn(usage: Usage, turn: TurnEnd) -> None:
    usage.session.turn_ended_in_pause = usage.agent.told == Mode.PAUSE
    usage.session.in_woken_turn = False
    if turn.rate_limited:
        usage.session.woken_after_refusal = False


def note_refusal_sent(usage: Usage, decision: ModeDecision, now: float) -> None:
    usage.session.refusal_sent_until = ends_at(decision, now)


def begin_waiting(usage: Usage, now: float) -> None:
    """Make the calling hook the only one that may wake the session."""
    usage.session.waiting_since = now


def stop_waiting(usage: Usage) -> None:
    usage.session.waiting_since = 0
    usage.session.woken_after_refusal = False


def note_waking(usage: Usage, *, after_refusal: bool) -> None:
    usage.session.in_woken_turn = True
    if after_refusal:
        usage.session.woken_after_refusal = True


def stop(decision: ModeDecision, event: Event, now: float) -> Finding:
    reason = (
        f"Orstrum ended this turn ({ENFORCE}): the 5-hour window is at"
        f" {line.percent(decision.five_hour)}, and work went on for {GRACE_STEPS} steps after the"
        f" pause. It reopens {line.reopening(decision, now, event.zone)}."
    )
    text = f"{reason} Your next prompt goes through."
    window = decision.five_hour and to_builtins(decision.five_hour)
    figures: dict[str, object] = {"steps": GRACE_STEPS, "five_hour": window}
    return Finding("pause", Action.STOP, text, reason=reason, key=ENFORCE, figures=figures)


def too_late(bar: str) -> Finding:
    reason = f"Orstrum ended this turn ({ENFORCE}): work may not restart by itself, since {bar}."
    text = f"{reason} Your next prompt goes through."
    return Finding("pause", Action.STOP, text, reason=reason, key=ENFORCE)


def ends_at(decision: ModeDecision, now: float) -> float:
    """When the pause ends, as far as that is known."""
    if decision.mode == Mode.PAUSE and decision.five_hour and decision.five_hour.resets_at:
        return decision.five_hour.resets_at
    return now


def bar_to_waking(policy: Policy, at: float, deadline: Deadline | None, zone: tzinfo) -> str:
    """Why a session must not be woken at this time, or "" if it may be."""
    if deadline and at >= deadline.at:
        return "the run ends before then"
    free_at = policy.five_hour.free_at
    if free_at and next_time(free_at, at, zone) < at + FIVE_HOURS:
        return f"the next window would still be open at {free_at} (five_hour.free_at)"
    return ""


def wants_waking(
    policy: Policy, usage: Usage, event: Event, turn: TurnEnd, decision: ModeDecision
) -> bool:
    """Whether a turn ended because of the pause. An agent that never heard of it had finished."""
    if not policy.five_hour.resume:
        return False
    if turn.rate_limited and decision.mode == Mode.PAUSE:
        return True
    # The agent goes by what it was told, even if the window has reset during its last response.
    has_heard = usage.agent.told == Mode.PAUSE and event.host_pid not in usage.agent.not_told_in
    return has_heard and not is_waived(usage, event)
