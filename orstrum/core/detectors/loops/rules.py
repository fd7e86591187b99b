"""The loop rules. Each has its own part of the memory, and gives a sign at each step of a loop."""

from __future__ import annotations

from orstrum.core.detectors.fingerprints import RESPONSE_CALLS, ends, keep, mark
from orstrum.core.detectors.loops.step import BRIEF_CHARACTERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from orstrum.core.detectors.fingerprints import Memory
    from orstrum.core.detectors.loops.step import Step
    from orstrum.core.model.policy import Loop

_POLLING_MINUTES = 30
_WINDOW_STEPS = 15
_FILES = 5  # of those that the fixes for one check have touched, the latest are kept
_ALL_CLEAR = ("no issue", "no error", "no problem", " 0 error", "errors: 0", "failed: 0")
_FAILURE_WORDS = ("FAIL", "Failure:", "Error:")
_SUCCESS_WORDS = (
    *("ok", "pass", "succe", "done", "complete", "finish", "valid", "clean", "✓", "✔", "✅"),
    *("built", "compiled", "created", "deployed", "generated", "saved", "updated"),
    *("written", "wrote"),
)


class Sign:
    __slots__ = ("rule", "count", "subject", "bars")

    def __init__(self, rule: str, count: int, subject: str = "", bars: Sequence[str] = ()) -> None:
        self.rule = rule
        self.count = count
        self.subject = subject  # a mark of what repeats, where that is not the step's error
        self.bars = bars  # marks of the call or the files to deny, if a warning was ignored


def signs(memory: Memory, step: Step, rules: Loop, now: float) -> list[Sign]:
    """Run every rule. The most specific sign comes first."""
    if step.detaches:
        memory["job"] = True
    echo = _is_echo(memory, step, now)
    found = [
        _failed_edits(memory, step, rules),
        _same_call(memory, step, rules),
        _futile_fixes(memory, step, rules),
        None if echo else _same_cause(memory, step, rules),
        _reverted_change(memory, step, rules),
        None if echo else _no_news(memory, step, rules, now),
    ]
    return [sign for sign in found if sign]


def forget(memory: Memory, cause: str) -> None:
    """Count an error from zero again, once its episode is over."""
    memory["hits"] = [hit for hit in memory["hits"] if hit[1] != cause]


def _failed_edits(memory: Memory, step: Step, rules: Loop) -> Sign | None:
    """N edit calls in a row on one file fail."""
    misses = memory.setdefault("misses", {})
    if step.edited:
        for file in step.changes:
            misses.pop(file, None)
    if step.edited or step.call.kind != "edit" or not step.changes:
        return None
    file, limit = next(iter(step.changes)), rules.failing_edits
    count = keep(misses, file, misses.get(file, 0) + 1, 8)
    if count < limit:
        return None
    return Sign("failed_edits", count, file, [file] if _another_round(count, limit) else [])


def _same_call(memory: Memory, step: Step, rules: Loop) -> Sign | None:
    """One call gives the same error N times with nothing changed.

    Where no line of its output reads as an error, 2N failures of any look will do.
    """
    streaks, limit = memory.setdefault("streaks", {}), rules.repeated_errors
    error, alike, failures = streaks.pop(step.mark, ("", 0, 0))
    if step.sleeps or step.changed:
        streaks.clear()
    if step.polls or not step.error:
        return None
    alike, failures = alike + 1 if error == step.error else 1, failures + 1
    keep(streaks, step.mark, [step.error, alike, failures], 10)
    if alike >= limit:
        return Sign("same_call", alike, bars=[step.mark] if alike > limit and step.deniable else [])
    if failures >= 2 * limit and not step.legible:
        return Sign("same_call", failures, step.mark)
    return None


def _futile_fixes(memory: Memory, step: Step, rules: Loop) -> Sign | None:
    """N fixes in a row leave a check failing in the same way, or a script printing the same."""
    checks = memory.setdefault("checks", {})
    if step.fixes:
        for check in checks.values():
            check["fix"] = "prints" if step.prints else check["fix"] or "plain"
            check["files"] = list(dict.fromkeys([*check["files"], *step.changes]))[-_FILES:]
    check = checks.pop(step.check, None)
    if not (step.check and (step.error or _prints_result(step))):
        return None
    outcome = step.error or step.result
    if not check or check["outcome"] != outcome:
        check = {"outcome": outcome, "count": 0, "fix": "", "files": [], "line": "", "stuck": False}
    # An edit with prints in it that makes the check say something new was print debugging.
    fixed = check["fix"] == "plain" or (check["fix"] == "prints" and check["result"] == step.result)
    count, files = check["count"] + fixed, check["files"]
    line = mark(step.error_line)
    check |= {"stuck": check["stuck"] or (fixed and line == check["line"]), "line": line}
    keep(checks, step.check, {**check, "count": count, "fix": "", "result": step.result}, 5)
    if not fixed:
        return None
    batch = len(files) >= min(count, _FILES)  # the edits go from file to file
    if not step.error:
        if batch or count < rules.repeated_errors:
            return None
        return Sign("same_result", count, outcome)
    limit = rules.failing_edits
    if count < limit:
        return None
    # Work that moves on beside an old failure looks the same, and so does one mistake that is
    # mended on line after line. Neither must be denied.
    ignored = _another_round(count, limit) and check["stuck"] and not batch
    return Sign("futile_fixes", count, bars=files if ignored else [])


def _same_cause(memory: Memory, step: Step, rules: Loop) -> Sign | None:
    """One error returns N more times within a few steps, from varied calls."""
    if step.probes or step.reverts or step.sleeps or (step.commits and not step.error):
        memory["hits"] = []
    hits = memory["hits"] = [
        [age + 1, cause, call, result, legible, family]
        for age, cause, call, result, legible, family in memory.get("hits", ())
        if age + 1 < _WINDOW_STEPS
        and (legible or not step.fixes)  # a mere last line may be a footer under any error
        and not (step.check and call == step.mark and result != step.result)  # it has moved on
        and not (family and family == step.family and not step.error)  # a like call got through
    ]
    if step.polls or not step.cause:
        return None
    hits.append([0, step.cause, step.mark, step.result, int(step.legible), step.family])
    calls = [call for _, cause, call, *_ in hits if cause == step.cause]
    limit = rules.repeated_errors
    if len(set(calls)) == 1:  # a check rerun after fixes has its own limit, which may be higher
        limit = max(limit, rules.failing_edits)
    return Sign("same_cause", len(calls)) if len(calls) > limit else None


def _reverted_change(memory: Memory, step: Step, rules: Loop) -> Sign | None:
    """One change is made to a file for the Nth time, undone in the same way each time."""
    flips, sign = memory.setdefault("flips", {}), None
    if step.check and step.check != memory.get("last_check"):
        # Trying one test after another with and without a change is a comparison.
        memory["last_check"] = step.check
        for flip in flips.values():
            flip[2] = 0
    if not step.edited:
        return None
    changes = step.changes or dict.fromkeys(flips if step.reverts else (), step.mark)
    for file, change in changes.items():
        before, last, returns = flips.get(file, ("", "", 0))
        if change != last:
            returns = returns + 1 if change == before else 0
            keep(flips, file, [last, change, returns], 4)
            made = (returns + 3) // 2
            if returns and made >= rules.repeated_errors and not (step.probes or step.reverts):
                sign = Sign("reverted_change", made, file)
    return sign


def _no_news(memory: Memory, step: Step, rules: Loop, now: float) -> Sign | None:
    """A call gives one result N times with nothing new between, or polling goes stale."""
    seen = memory.setdefault("seen", {})
    key = mark("" if step.polls else step.mark, step.error or step.result)
    picture = step.call.kind in ("read", "other") and not step.call.output  # no text to compare
    new = picture or key not in seen
    if new:
        memory["news"] = {"mark": key, "at": now, "polls": -step.polls}
    if new or step.sleeps:
        seen.update(dict.fromkeys(seen, 0))
    count = keep(seen, key, seen.get(key, 0) + 1, RESPONSE_CALLS)
    if not step.polls:
        limit = rules.repeated_errors * _patience(memory, step)
        return Sign("cycle", count) if count >= limit else None
    news = memory["news"]
    news["polls"] += 1
    minutes = int(now - news["at"]) // 60
    if minutes < _POLLING_MINUTES or news["polls"] < 2:  # one long sleep is not yet polling
        return None
    return Sign("stale_polling", minutes)


def _is_echo(memory: Memory, step: Step, now: float) -> bool:
    """Whether an earlier call of this response came out alike, which the agent could not know."""
    if memory.get("response", {}).get("at") != now:
        memory["response"] = {"at": now, "outcomes": {}, "warned": False}
    outcomes = memory["response"]["outcomes"]
    if step.edited:
        outcomes.clear()
    outcome = step.cause or step.mark + step.result
    return keep(outcomes, outcome, outcome in outcomes, 10)


def _another_round(count: int, limit: int) -> bool:
    return count > limit and count % limit == 0


def _patience(memory: Memory, step: Step) -> int:
    """Some repeats have a purpose: clicking through pages, benchmarking, hunting a flaky test."""
    if step.acknowledged:
        return 10
    if step.error or not step.check:
        return 1
    runs, exact = memory.setdefault("runs", {}), mark(ends(step.call.output))
    timings_differ = runs.get(step.mark, exact) != exact
    keep(runs, step.mark, exact, 3)
    return 2 if timings_differ else 1


def _prints_result(step: Step) -> bool:
    """A script that reports success is a passing check, however often it says so."""
    if not step.script:
        return False
    text = ends(step.call.output, BRIEF_CHARACTERS)
    if any(phrase in f" {text.lower()}" for phrase in _ALL_CLEAR):
        return False
    words = [word.lstrip("[(") for word in text.lower().split()]
    succeeds = any(word.startswith(_SUCCESS_WORDS) for word in words)
    return bool(words) and (not succeeds or any(word in text for word in _FAILURE_WORDS))
