"""The budget line, and the words that go with each mode."""

from __future__ import annotations

import time

from orstrum.core.model.text import dollars, plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Traits
    from orstrum.core.model.policy import FiveHour
    from orstrum.core.shapes import Allowance, Window
    from orstrum.core.usage.modes import Choice

CHECKPOINT = (
    "a short note of the state and the next step; commit your own files only where commits are"
    " asked for"
)
INSTRUCTIONS = {
    "conserve": "Spend sparingly: small edits, few re-reads, only necessary subagents."
    " Checkpoint whenever a check passes ({checkpoint}).",
    "wrap_up": "Take on only what fits in the rest. Warn the user briefly, checkpoint"
    " ({checkpoint}) and offer a handover.",
    "pause": "The 5-hour window reopens {when}; tell the user. Leave the work in a safe state,"
    " checkpoint ({checkpoint}) and end the turn, unless the user tells you to go on.",
}


def budget_line(choice: Choice, allowances: list[Allowance], *, unmetered: bool = False) -> str:
    fields = [*window_fields(choice), choice.source]
    fields += [ceiling_field(allowance, unmetered=unmetered) for allowance in allowances]
    return f"Orstrum budget: {' · '.join(fields)} · mode {choice.mode} (orstrum skill)."


def window_fields(choice: Choice) -> list[str]:
    return [f"week {percent(choice.week)}", f"5h {percent(choice.five_hour)}"]


def ceiling_field(allowance: Allowance, *, unmetered: bool = False) -> str:
    whose = allowance["key"].removeprefix("ceilings.").removesuffix("_usd")
    if unmetered:
        return f"{whose} not measured"
    return f"{whose} {dollars(allowance['spent'])} of {dollars(allowance['ceiling'])}"


def percent(window: Window | None) -> str:
    if window is None:
        return "?"
    # Rounded down, so that the line never shows a threshold that has not been reached.
    figure = f"{int(window['percent'])}%"
    return f"{figure} ({plain(window['model'], 30)})" if window["model"] else figure


def instruction(choice: Choice, now: float) -> str:
    return INSTRUCTIONS[choice.mode].format(checkpoint=CHECKPOINT, when=reopening(choice, now))


def pause_notice(choice: Choice, rules: FiveHour, host: Traits, now: float) -> str:
    if not host.wakes:
        restart = "Work will not restart by itself on this host: send a prompt then."
    elif rules.resume:
        restart = "Work will restart by itself then, unless you close the session or step in."
    else:
        restart = (
            "Work will not restart by itself; to have it do so, set five_hour.resume to true in"
            f" .orstrum/policy.json and run {host.command} reload."
        )
    return f"The 5-hour window reopens {reopening(choice, now)}. {restart}"


def reopening(choice: Choice, now: float) -> str:
    resets_at = choice.five_hour["resets_at"] if choice.five_hour else None
    return f"at {clock(resets_at, now)}" if resets_at else "within five hours"


def clock(at: float, now: float) -> str:
    """A local clock time, since "in two hours" is false by the time it is read again."""
    local = time.localtime(at)
    return time.strftime("%H:%M" if local[:3] == time.localtime(now)[:3] else "%a %H:%M", local)
