"""When the budget line is sent, and to whom."""

from __future__ import annotations

from orstrum.core.events import Note
from orstrum.core.usage import modes, pause, windows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event, Verdict
    from orstrum.core.model.policy import Policy
    from orstrum.core.shapes import Allowance, Situation
    from orstrum.core.state import State
    from orstrum.core.usage.modes import Choice

HOW_TO_SET_A_LIMIT = (
    "This session is billed by the token, so it has no plan limits to follow. To give it one, set"
    " budget.week_usd in .orstrum/policy.json, or run {command} start --session-usd 5."
)


def assess(policy: Policy, state: State, allowances: list[Allowance], now: float) -> Situation:
    agent = state.agent
    ceilings = sum(allowance["ceiling"] for allowance in allowances)
    weeks, five_hours = windows.current(policy, state, now)
    situation: Situation = {
        "now": now,
        "weeks": weeks,
        "five_hours": five_hours,
        "allowances": allowances,
        "usual": agent.usual_nanos,
        "closing": 0 < ceilings == agent.closing_under,
    }
    called_for = (modes.ceiling_mode(policy.week, each, situation) for each in allowances)
    agent.closing_under = ceilings if "wrap_up" in called_for else 0
    return situation


def announce(
    policy: Policy,
    state: State,
    event: Event,
    situation: Situation,
    choice: Choice,
    verdict: Verdict,
) -> None:
    """Say the line, if it is due."""
    session, agent, now = state.session, state.agent, situation["now"]
    if not _due(state, event, choice, now):
        return
    from orstrum.core.usage import line

    text = line.budget_line(choice, situation["allowances"], unmetered=session.unmetered)
    inputs = {"key": choice.key, "was": agent.told, **situation}
    if session.unmetered:
        inputs["unmetered"] = True
    note = Note("mode", choice.mode, text, inputs)
    note.measured_at = choice.window["at"] if choice.window else None
    for allowance in situation["allowances"]:
        note.total = None if session.unmetered else allowance["spent"]
        note.ceiling = allowance["ceiling"]
    verdict.notes.append(note)
    agent.told = choice.mode

    if choice.mode != "normal":
        verdict.for_agent.append(f"{text}\n{line.instruction(choice, now)}")
    elif not event.agent:
        verdict.for_agent.append(text)
    if not event.agent:
        session.awaits_reading = choice.window is None
        verdict.for_user.append(text)
        if choice.mode == "pause":
            verdict.for_user.append(line.pause_notice(choice, policy.five_hour, event.host, now))


def suggest_a_limit(state: State, event: Event, situation: Situation, verdict: Verdict) -> None:
    limited = situation["weeks"] or situation["five_hours"] or situation["allowances"]
    if state.session.billing == "api" and not limited and not state.account.told_of_limits:
        state.account.told_of_limits = True
        verdict.for_user.append(HOW_TO_SET_A_LIMIT.format(command=event.host.command))


def _due(state: State, event: Event, choice: Choice, now: float) -> bool:
    if event.agent:
        return choice.mode != (state.agent.told or "normal")
    first_reading = state.session.awaits_reading and choice.window is not None
    # A new session has heard nothing, unless its first prompt has overtaken its start.
    again = event.kind == "start" and event.origin != "new"
    again = again or pause.has_passed(state.agent, event, now)
    return again or choice.mode != state.agent.told or first_reading
