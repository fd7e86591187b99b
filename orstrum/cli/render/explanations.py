"""An audit event in plain words: which figure met which policy key, and what to do."""

import json
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from orstrum.cli import time_options
from orstrum.core.model.ceiling import Allowance, CeilingKey, PeriodKind
from orstrum.core.model.policy import Policy
from orstrum.core.model.run import UNTIL
from orstrum.core.model.text import dollars, plain
from orstrum.core.model.units import HOUR
from orstrum.core.model.window import Window
from orstrum.core.usage import line, modes
from orstrum.core.usage.modes import ModeDecision, ModeInputs
from orstrum.policy.merge import RULES
from orstrum.store import decisions
from orstrum.store.trail import Row


class Words(NamedTuple):
    title: str
    why: str
    keys: tuple[str, ...] = ()
    advice: str = ""  # {command} stands for the way to run orstrum at the agent's prompt


SOURCES = {
    "measured": "as the provider measured it",
    "estimated": "by an estimate",
    "metered": "of your own budget, by this machine's spend",
}
MODE_ADVICE = {
    "conserve": "Nothing. The agent was told to spend sparingly, and work goes on.",
    "wrap_up": "Choose what matters most: the agent was told to take on only what fits, and to"
    " checkpoint. Your word outranks the mode.",
    "pause": "Wait for the window, or tell the agent to go on: your word outranks the mode.",
}
LOOP_WORDS = {
    "warn": ("Warned of a loop", "", "Nothing, if the agent has changed course. If this was sound"
             " work, raise the count in the policy."),
    "deny": ("Denied a call in a loop", "The agent was warned and went on: ", "Nothing: the denial"
             " lifts at a new edit, when another call succeeds, after 30 seconds or when you"
             " speak. {command} allow lifts it at once."),
    "stop": ("Ended the turn in a loop", "The agent was denied {denials} times in a row: ",
             "Look at what keeps failing, and send any prompt to go on."),
}  # fmt: skip
# By kind: the title, and what to do.
PLAIN_FINDINGS = {
    "unmeasured": ("Stopped a session that its run could not measure", ""),
    "until": ("Stopped the session at the end of its run", "Resume it outside that run."),
    "context_bloat": ("Warned of a large context", "Compact it, or go on in a fresh session."),
    "output_bloat": ("Warned of a large output", "Nothing. The agent was told to ask for less."),
    "tampering": (
        "Warned of tampering",
        "Review the changes to tests and hooks. No file or command is on record, but orstrum"
        " replay can show the call from the transcript, unless only git showed the change.",
    ),
    "scope": ("Denied a call out of scope", "{command} allow lets it in for this session."),
    "burn_rate": ("Warned of fast spending", "Check that the work needs this pace."),
    "pause": ("Ended the turn in a pause", "Wait for the window, or send a prompt to go on."),
    "team": ("Ended the turn without the team's server", "Run orstrum doctor, then send a prompt."),
    "policy": ("Refused a prompt", "Fix the policy file. orstrum doctor names the mistake."),
}
CHECK_SUBAGENT = "Check its work, which may be partial."
OTHER_TITLES = {"override": "You ran {decision}", "wake": "Woke the session", "fault": "A fault"}
SAVING_TITLES = {
    "begun": "Began the savings",
    "lifted": "Lifted the savings",
    "subagent_model": "Chose a cheaper model",
    "own_model": "Went back to the usual model",
    "effort": "Capped the effort",
    "compact_tokens": "Asked for a compaction",
}
FAULT_EFFECTS = {
    "stop": " The turn was ended, since a ceiling or scope would have lapsed.",
    "continue": " The agent went on without Orstrum.",
}


def explain(row: Row, policy: Policy | None, command: str) -> tuple[str, list[tuple[str, str]]]:
    """A title, and labelled facts."""
    figures = decisions.figures(row)
    if policy and row.type == "mode":
        words = _mode(policy, decisions.mode_inputs(row), figures)
    elif "kind" in figures:
        words = _finding(row, figures)
    else:
        words = _other(row, figures)
    settings = [_setting(policy, key, figures) for key in words.keys if policy and key in RULES]
    return words.title, [
        ("Why", plain(words.why, 1000)),
        ("Policy", "\n".join(settings)),
        ("To do", words.advice.format(command=command)),
    ]


def _setting(policy: Policy, key: str, figures: Any) -> str:
    value: Any = policy.as_json()
    for name in key.split("."):
        value = value[name]
    if key == CeilingKey.TOOL:
        value = {each: limit for each, limit in value.items() if fnmatchcase(figures["tool"], each)}
    return plain(f"{key} = {json.dumps(value, ensure_ascii=False)}", 300)


def _mode(policy: Policy, inputs: ModeInputs, figures: Any) -> Words:
    choice = modes.choose(policy, inputs)
    was = f", from {figures['was']}" if figures["was"] not in (None, choice.mode) else ""
    title = f"Mode {choice.mode}{was}"
    advice = MODE_ADVICE.get(choice.mode, "")
    if choice.ends_at:
        why = f"The run was about to end, on {time_options.local(choice.ends_at)} ({UNTIL})."
        return Words(title, why, (), advice)
    if choice.ceiling and choice.ceiling.key == choice.key:
        why, keys = _ceiling_mode(policy, choice.ceiling, choice.mode, inputs)
        if choice.ceiling.key.stops_session:
            advice += f" {_how_to_raise(choice.ceiling.key)}."
        return Words(title, why, keys, advice)
    if choice.mode == "normal":
        why, keys = _normal(policy, choice, inputs, unmetered=figures.get("unmetered", False))
    elif choice.mode == "pause":
        why = f"{_window('5-hour window', choice.five_hour)}, which reaches pause_at. It reopens"
        why += f" {line.reopening(choice, inputs.now)}."
        keys = (choice.key,)
    else:
        why, keys = _week_mode(policy, choice, inputs.now)
    if choice.source == "metered":
        keys += ("budget.week_usd" if choice.window is choice.week else "budget.five_hour_usd",)
    return Words(title, why, keys, advice)


def _window(name: str, window: Window | None) -> str:
    assert window
    joint = "" if window.source == "metered" else ","
    return f"The {name} was at {line.percent(window)}{joint} {SOURCES[window.source]}"


def _normal(
    policy: Policy, choice: ModeDecision, inputs: ModeInputs, *, unmetered: bool
) -> tuple[str, tuple[str, ...]]:
    figures, keys = [], []
    if choice.week:
        figures.append(_window("week", choice.week))
        keys.append("week.pace" if policy.week.pace else "week.conserve_at")
    if choice.five_hour:
        figures.append(_window("5-hour window", choice.five_hour))
        keys.append("five_hour.pause_at")
    if unmetered:
        figures.append("The session's spend was not measured")
    else:
        figures += map(_share, inputs.allowances)
    keys += [allowance.key for allowance in inputs.allowances]
    if not figures:
        return "There was no usage figure and no ceiling to go by.", ()
    outcome = "No threshold was reached."
    if any(modes.is_on_pace(each, inputs.now) for each in inputs.allowances):
        outcome = "No threshold applied, and none does to a week or a month that is on pace."
    return f"{'. '.join(figures)}. {outcome}", tuple(keys)


def _week_mode(policy: Policy, choice: ModeDecision, now: float) -> tuple[str, tuple[str, ...]]:
    assert choice.week
    figure, resets_at = _window("week", choice.week), choice.week.resets_at
    left = f"{(resets_at - now) / HOUR:.0f} hours away" if resets_at else "not known"
    near = "week.wrap_up_at", "week.wrap_up_min_hours_to_reset"
    if choice.mode == "wrap_up":
        return f"{figure}, which reaches wrap_up_at. Its reset was {left}.", near
    met = "reaches conserve_at"
    if choice.key == "week.pace":
        met = f"is over {modes.PACE_POINTS} points ahead of the calendar, with its reset {left}"
    if choice.week.percent < policy.week.wrap_up_at:
        return f"{figure}, which {met}.", (choice.key,)
    spared = f"It is past wrap_up_at too, but the reset was only {left}, and what is left expires."
    return f"{figure}, which {met}. {spared}", (choice.key, *near)


def _ceiling_mode(
    policy: Policy, allowance: Allowance, mode: str, inputs: ModeInputs
) -> tuple[str, tuple[str, ...]]:
    key = allowance.key
    share = _share(allowance)
    usual = inputs.usual
    if modes.share_mode(policy, allowance, inputs.now) == mode:
        why = f"{share}, which reaches {mode}_at."
        period = allowance.period
        if period and period.kind in (PeriodKind.WEEK, PeriodKind.MONTH):
            why += f" Only {period.share_passed(inputs.now):.0%} of the {period.kind} had passed."
        return why, (key, f"week.{mode}_at")
    left = allowance.room - allowance.estimate
    requests = 0 if left < 0 else 1 + left // max(round(usual * allowance.rate), 1)
    return (
        f"{share}. At about {dollars(usual)} each, at most {requests} more"
        f" {'request fits' if requests == 1 else 'requests fit'}: it is time to checkpoint."
    ), (key,)


def _share(allowance: Allowance) -> str:
    key = allowance.key
    spent = key.amount(allowance.spent)
    ceiling = key.amount(allowance.ceiling)
    percent = ""
    if allowance.ceiling and not key.in_points:
        percent = f" ({100 * allowance.spent // allowance.ceiling}%)"
    if key == CeilingKey.OVERAGE:
        return f"The account had paid {spent} for overage, under a ceiling of {ceiling}{percent}"
    if key.is_team:
        return f"The team's server counted {spent} of the {key.label}'s {ceiling}{percent}"
    if allowance.period:
        return f"All sessions together had spent {spent} of the {key.label}'s {ceiling}{percent}"
    whose = "parent session" if allowance.parent else key.label
    if key.in_points:
        whose = whose.removesuffix(" week")
        return f"The {whose} had used {spent} of the week, under a ceiling of {ceiling}"
    return f"The {whose} had spent {spent} of its {ceiling} ceiling{percent}"


def _how_to_raise(key: CeilingKey) -> str:
    if key.is_team:
        return "An administrator of the team can raise it with orstrum team set"
    if key.in_points:
        whose = "the run" if key == CeilingKey.RUN_WEEK else "this session"
        return f"{{command}} allow 5 adds 5% of the week to {whose}"
    whose = "this session" if key == CeilingKey.SESSION else f"the {key.label}"
    return f"{{command}} allow 5 adds $5 to {whose}"


def _finding(row: Row, inputs: Any) -> Words:
    kind, key = inputs["kind"], inputs["key"]
    if kind == "ceiling":
        return _ceiling(row, inputs)
    if key.startswith("loop."):
        title, lead, advice = LOOP_WORDS[row.decision]
        count = "loop.failing_edits" if kind == "failing_edits" else "loop.repeated_errors"
        keys = () if "minutes" in inputs else tuple(dict.fromkeys([count, key]))
        advice = "Check that the job is still alive." if "minutes" in inputs else advice
        return Words(
            f"{title} ({kind})", _sentence(lead.format(**inputs) + row.reason), keys, advice
        )
    if row.decision == "ask":
        why = f"The agent made {row.reason}, which only you may decide, whatever the policy."
        advice = "Where nobody could be asked, it was refused. If you want it, do it yourself."
        return Words("Put a call to you", why, (), advice)
    title, advice = PLAIN_FINDINGS.get(kind, (plain(kind), ""))
    keys = (key, "five_hour.pause_at") if kind == "pause" else (key,)
    return Words(title, _sentence(row.reason.removeprefix("Orstrum: ")), keys, advice)


def _ceiling(row: Row, inputs: Any) -> Words:
    key = CeilingKey(inputs["key"])
    go_on = f"{_how_to_raise(key)}; then send a prompt to go on."
    if inputs.get("held"):
        return Words("Kept the session stopped", row.reason, (key,), go_on)
    allowance = decisions.allowance(row)
    why = _share(allowance)
    held = f"{key.amount(allowance.reserved)} was held for requests under way"
    if key == CeilingKey.TOOL:
        tool = plain(inputs["tool"], 40)
        title = f"Denied {tool} at its ceiling"
        why = f"{tool} stood at {dollars(allowance.spent)} of its {dollars(allowance.ceiling)}"
        held = f"retries weighed {dollars(allowance.reserved)} more"
        advice = "Other tools still work. {command} allow 5 adds $5 for it."
    elif row.decision == "warn":
        title = "Recalled a subagent"
        advice = CHECK_SUBAGENT
    elif key == CeilingKey.SUBAGENT:
        title = "Stopped a subagent"
        advice = f"{CHECK_SUBAGENT} {{command}} allow 5 adds $5 for each subagent."
    elif row.decision == "deny":
        title = "Did not start a subagent"
        advice = f"{_how_to_raise(key)}."
    else:
        whose = "its" if key == CeilingKey.SESSION else f"the {key.label}"
        title = f"Stopped the session at {whose} ceiling"
        advice = go_on
        if period := allowance.period:
            advice += f" Or wait: the {period.kind} ends on {time_options.local(period.ends_at)}."
    if allowance.reserved:
        why += f", and {held}"
    return Words(title, f"{why}. {_what_was_left(row, allowance)}", (key,), advice)


def _what_was_left(row: Row, allowance: Allowance) -> str:
    estimate = allowance.key.amount(allowance.estimate)
    if row.decision == "warn":
        return f"Only one more request of about {estimate} fitted, so it was told to report back."
    if allowance.room <= 0:
        return "Nothing was left."
    left = allowance.key.amount(allowance.room)
    return f"The next request would cost about {estimate}, more than the {left} left."


def _other(row: Row, inputs: Any) -> Words:
    title = plain(OTHER_TITLES.get(row.type, "{decision}").format(decision=row.decision))
    if row.type == "saving":
        return Words(SAVING_TITLES.get(row.decision, title), row.reason, (inputs["key"],))
    if row.type == "fault":
        cause = _sentence(row.reason) if row.decision == "set_aside" else ""
        why = cause or f"Orstrum could not work: {row.reason}.{FAULT_EFFECTS.get(row.decision, '')}"
        return Words(title, why, (), "Run orstrum doctor.")
    return Words(title, row.reason, (inputs["key"],) if row.type == "wake" else ())


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."
