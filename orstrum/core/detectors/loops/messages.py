"""What agent and user are told about a loop: the evidence, then a way forward."""

from __future__ import annotations

from orstrum.core.calls import Finding
from orstrum.core.detectors.fingerprints import ends
from orstrum.core.text import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.calls import Action
    from orstrum.core.detectors.loops.rules import Sign
    from orstrum.core.detectors.loops.step import Step

# By rule: its kind, the evidence, and the way forward.
_RULES = {
    "failed_edits": (
        "failing_edits",
        "{count} edits in a row to {file} have failed{error}",
        "Read the file again, and base the next edit on what it holds now",
    ),
    "futile_fixes": (
        "failing_edits",
        "{count} fixes in a row have left {check} failing in the same way{error}",
        "Find the cause before you edit again: read the code involved, or print the values",
    ),
    "same_call": (
        "repeated_errors",
        "{call} has failed {count} times with nothing changed{error}",
        "Fix the cause or take another route instead of running it again",
    ),
    "same_cause": (
        "repeated_errors",
        "{count} recent calls have hit the same error{error}",
        "Work out what causes it before you try another variation",
    ),
    "same_result": (
        "no_progress",
        "{check} still prints the same result after {count} fixes",
        "Unless that is what you expect, check that it reaches the code that you are editing",
    ),
    "reverted_change": (
        "no_progress",
        "The same change to {file} has been made {count} times and reverted in between",
        "Work out why neither version will do before you edit it again",
    ),
    "cycle": (
        "no_progress",
        "{call} has given the same result {count} times with no new edit in between",
        "Act on what you already know, or try something different",
    ),
    "stale_polling": (
        "no_progress",
        "Polling with {call} has shown no change for {count} minutes",
        "Check that the job is still alive, or tell the user what you are waiting for",
    ),
}
_UNNAMED = {"call": "One call", "check": "a check", "file": "one file", "error": ""}


def warning(step: Step, sign: Sign) -> Finding:
    _, evidence, advice = _RULES[sign.rule]
    names = _names(step)
    text = f"{evidence.format(count=sign.count, **names)}. {advice}."
    unit = "minutes" if sign.rule == "stale_polling" else "count"
    return _finding(step, sign.rule, "warn", text, sign.count, {unit: sign.count})


def denial(step: Step, rule: str, count: int, denials: int) -> Finding:
    text = (
        f"Denied after an ignored warning: {_grounds(step, rule, count)}. "
        f"{_RULES[rule][2]}; the denial lifts as soon as another call succeeds."
    )
    return _finding(step, rule, "deny", text, count, {"count": count, "denials": denials})


def stop(step: Step, rule: str, count: int, denials: int) -> Finding:
    text = (
        f"Turn ended after {denials} denials in a row: {_grounds(step, rule, count)}. "
        "Send any message to go on."
    )
    return _finding(step, rule, "stop", text, count, {"count": count, "denials": denials})


def _grounds(step: Step, rule: str, count: int) -> str:
    """The call that is denied may be an edit, and the check that it was meant for is not kept."""
    return _RULES[rule][1].format(count=count, **{**_names(step), "check": _UNNAMED["check"]})


def _names(step: Step) -> dict[str, str]:
    call = step.call
    name = f"`{plain(call.command or ' '.join([call.tool, *map(ends, call.paths[:1])]), 60)}`"
    return {
        "call": name,
        "check": f"`{plain(step.check_line, 60)}`",
        "file": f"`{plain(step.paths[0][-200:].rpartition('/')[2], 60)}`" if step.paths else "",
        "error": f' ("{plain(step.error_line)}")' if step.error_line.strip() else "",
    }


def _finding(
    step: Step, rule: str, action: Action, text: str, count: int, figures: dict[str, object]
) -> Finding:
    kind, evidence, _ = _RULES[rule]
    limit = "failing_edits" if kind == "failing_edits" else "repeated_errors"
    return Finding(
        kind,
        action,
        text,
        reason=evidence.format(count=count, **_UNNAMED).lower(),
        key=f"loop.{limit if action == 'warn' else 'block_ignored'}",
        figures=figures,
        call_id=step.call.id,
    )
