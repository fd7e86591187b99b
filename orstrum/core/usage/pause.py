"""Holding an agent to a pause, and deciding who wakes it."""

from __future__ import annotations

from orstrum.core.model.call import Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event
    from orstrum.core.model.policy import FiveHour
    from orstrum.core.state import Agent, State
    from orstrum.core.usage.modes import Choice

ENFORCE = "five_hour.enforce"
GRACE_STEPS = 5


def overstayed(rules: FiveHour, state: State, event: Event, choice: Choice) -> bool:
    """Count this step against the pause, and say whether the agent has had its grace."""
    session, agent = state.session, state.agent
    if choice.mode != "pause":
        forget(state)
        return False
    agent.pause_until = (choice.five_hour and choice.five_hour["resets_at"]) or 0
    # The event that brings the news is step zero. After a start, that is the first prompt.
    if event.kind == "step" or not (agent.pause_steps or event.kind == "start"):
        agent.pause_steps += 1
    held = rules.enforce and not session.pause_waived and choice.source != "estimated"
    return held and event.kind == "step" and agent.pause_steps > GRACE_STEPS


def has_passed(agent: Agent, event: Event, now: float) -> bool:
    """An idle agent sees no gap between one window's pause and the next one's."""
    returns = event.kind in ("start", "prompt")
    return returns and agent.told == "pause" and 0 < agent.pause_until <= now


def forget(state: State) -> None:
    state.agent.pause_steps, state.session.pause_waived, state.session.rested = 0, False, False


def hear_user(state: State) -> None:
    """A user who speaks after the agent has heard of a pause at work outranks it."""
    if state.agent.pause_steps or state.session.rested:
        state.session.pause_waived = True


def stop(choice: Choice, now: float) -> Finding:
    from orstrum.core.usage import line

    reason = (
        f"Orstrum ended this turn ({ENFORCE}): the 5-hour window is at"
        f" {line.percent(choice.five_hour)}, and work went on for {GRACE_STEPS} steps after the"
        f" pause. It reopens {line.reopening(choice, now)}."
    )
    text = f"{reason} Your next prompt goes through."
    figures: dict[str, object] = {"steps": GRACE_STEPS, "five_hour": choice.five_hour}
    return Finding("pause", "stop", text, reason=reason, key=ENFORCE, figures=figures)


def wants_waking(rules: FiveHour, state: State, event: Event, choice: Choice) -> bool:
    """Whether this turn ended because of the pause. One that never heard of it was finished."""
    halted = event.rate_limited or (state.agent.told == "pause" and not state.session.pause_waived)
    return rules.resume and choice.mode == "pause" and halted and not state.session.off
