"""Why a mode was chosen."""

from orstrum.cli import time_options
from orstrum.cli.render.explanations import ceilings
from orstrum.cli.render.explanations.words import Words
from orstrum.core.model.ceiling import Allowance, PeriodKind
from orstrum.core.model.policy import Policy
from orstrum.core.model.run import UNTIL
from orstrum.core.model.text import dollars
from orstrum.core.model.units import HOUR
from orstrum.core.model.window import Mode, Source, Window
from orstrum.core.usage import line, modes
from orstrum.core.usage.modes import ModeDecision, ModeInputs
from orstrum.store import decisions
from orstrum.store.trail import Row

Reason = tuple[str, tuple[str, ...]]  # a few sentences, and the policy keys behind them

SOURCES = {
    Source.MEASURED: ", as the provider measured it",
    Source.ESTIMATED: ", by an estimate",
    Source.METERED: " of your own budget, by this machine's spend",
}
ADVICE = {
    Mode.NORMAL: "",
    Mode.CONSERVE: "Nothing. The agent was told to spend sparingly, and work goes on.",
    Mode.WRAP_UP: "Choose what matters most: the agent was told to take on only what fits, and to"
    " checkpoint. Your word outranks the mode.",
    Mode.PAUSE: "Wait for the window, or tell the agent to go on: your word outranks the mode.",
}


def explain(row: Row, policy: Policy) -> Words:
    figures = decisions.figures(row)
    inputs = decisions.mode_inputs(row)
    choice = modes.choose(policy, inputs)
    title = f"Mode {choice.mode}"
    if figures["was"] not in (None, choice.mode):
        title += f", from {figures['was']}"
    advice = ADVICE[choice.mode]

    if choice.ends_at:
        why = f"The run was about to end, on {time_options.local(choice.ends_at)} ({UNTIL})."
        return Words(title, why, advice=advice)
    if choice.ceiling and choice.ceiling.key == choice.key:
        why, keys = _by_ceiling(policy, choice.ceiling, choice.mode, inputs)
        if choice.ceiling.key.stops_session:
            advice += f" {ceilings.how_to_raise(choice.ceiling.key)}."
        return Words(title, why, keys, advice)

    if choice.mode == Mode.NORMAL:
        why, keys = _normal(policy, choice, inputs, unmetered=figures.get("unmetered", False))
    elif choice.mode == Mode.PAUSE:
        why, keys = _pause(choice, inputs.now)
    else:
        why, keys = _by_week(policy, choice, inputs.now)
    if choice.source == Source.METERED:
        budget = "budget.week_usd" if choice.window is choice.week else "budget.five_hour_usd"
        keys = (*keys, budget)
    return Words(title, why, keys, advice)


def _level(name: str, window: Window) -> str:
    return f"The {name} was at {line.percent(window)}{SOURCES[window.source]}"


def _normal(policy: Policy, choice: ModeDecision, inputs: ModeInputs, *, unmetered: bool) -> Reason:
    levels = []
    keys = []
    if choice.week:
        levels.append(_level("week", choice.week))
        keys.append("week.pace" if policy.week.pace else "week.conserve_at")
    if choice.five_hour:
        levels.append(_level("5-hour window", choice.five_hour))
        keys.append("five_hour.pause_at")
    if unmetered:
        levels.append("The session's spend was not measured")
    else:
        levels += [ceilings.level(allowance) for allowance in inputs.allowances]
    keys += [allowance.key for allowance in inputs.allowances]
    if not levels:
        return "There was no usage figure and no ceiling to go by.", ()
    outcome = "No threshold was reached."
    if any(modes.is_on_pace(allowance, inputs.now) for allowance in inputs.allowances):
        outcome = "No threshold applied, and none does to a week or a month that is on pace."
    return f"{'. '.join(levels)}. {outcome}", tuple(keys)


def _pause(choice: ModeDecision, now: float) -> Reason:
    assert choice.five_hour
    level = _level("5-hour window", choice.five_hour)
    why = f"{level}, which reaches pause_at. It reopens {line.reopening(choice, now)}."
    return why, (choice.key,)


def _by_week(policy: Policy, choice: ModeDecision, now: float) -> Reason:
    assert choice.week
    level = _level("week", choice.week)
    reset = "not known"
    if choice.week.resets_at:
        reset = f"{(choice.week.resets_at - now) / HOUR:.0f} hours away"
    wrap_up_keys = ("week.wrap_up_at", "week.wrap_up_min_hours_to_reset")
    if choice.mode == Mode.WRAP_UP:
        return f"{level}, which reaches wrap_up_at. Its reset was {reset}.", wrap_up_keys

    why = f"{level}, which reaches conserve_at."
    if choice.key == "week.pace":
        ahead = f"over {modes.PACE_POINTS} points ahead of the calendar"
        why = f"{level}, which is {ahead}, with its reset {reset}."
    if choice.week.percent < policy.week.wrap_up_at:
        return why, (choice.key,)
    why += f" It is past wrap_up_at too, but the reset was only {reset}, and what is left expires."
    return why, (choice.key, *wrap_up_keys)


def _by_ceiling(policy: Policy, allowance: Allowance, mode: Mode, inputs: ModeInputs) -> Reason:
    level = ceilings.level(allowance)
    if modes.share_mode(policy, allowance, inputs.now) != mode:
        fit = _requests_that_fit(allowance, inputs.usual)
        why = f"{level}. At about {dollars(inputs.usual)} each, {fit}: it is time to checkpoint."
        return why, (allowance.key,)
    why = f"{level}, which reaches {mode}_at."
    period = allowance.period
    if period and period.kind in (PeriodKind.WEEK, PeriodKind.MONTH):
        why += f" Only {period.share_passed(inputs.now):.0%} of the {period.kind} had passed."
    return why, (allowance.key, f"week.{mode}_at")


def _requests_that_fit(allowance: Allowance, usual_nanos: int) -> str:
    left_after_next = allowance.room - allowance.estimate
    count = 0
    if left_after_next >= 0:
        count = 1 + left_after_next // max(round(usual_nanos * allowance.rate), 1)
    if count == 1:
        return "at most 1 more request fits"
    return f"at most {count} more requests fit"
