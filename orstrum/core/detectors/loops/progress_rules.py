"""The rules about work that brings nothing new, whether or not it fails."""

from __future__ import annotations

import re
from collections.abc import Sequence

from orstrum.core.detectors.fingerprints import fingerprint, keep
from orstrum.core.detectors.loops.classify import Attempt, ClassifiedCall, LoopSignal
from orstrum.core.detectors.loops.edits import Edit, Purpose, file_fingerprint
from orstrum.core.detectors.loops.memory import RESPONSE_CALLS, LoopMemory, Rule
from orstrum.core.detectors.loops.seen import Seen
from orstrum.core.model.policy import Loop
from orstrum.core.model.text import ends

_POLLING_MINUTES = 30
_MOST_EDITS = 10
_MOST_CHECKS = 3
_MOST_EXACT_OUTPUTS = 3
_NEW_SHARE = 0.2  # a look with no more than this share of new lines brings nothing new
_STALE_ROUNDS = 4  # a stall is 4N attempts with nothing new ...
_WINDOW_ROUNDS = 5  # ... among the last 5N
_CHECKING_ATTEMPTS = 5  # after an edit, to format, build, lint and test
_ACKNOWLEDGEMENT_CHARACTERS = 80
_MARGIN = re.compile(r"^ *\d+[\t→:]", re.MULTILINE)  # the line numbers of a file's view


def same_edit(
    memory: LoopMemory, step: ClassifiedCall, attempt: Attempt, rules: Loop
) -> LoopSignal | None:
    """One edit is made for the Nth time, whether it piles up or is undone in between."""
    check = step.intent.check
    if check and check.fingerprint not in memory.recent_checks:
        memory.recent_checks = [*memory.recent_checks, check.fingerprint][-_MOST_CHECKS:]
        memory.edits.clear()  # to repeat an edit for one test after another is to compare them
    if check or step.polls or not step.edits:
        return None
    if step.fingerprint not in memory.edits:
        memory.edits = dict.fromkeys(memory.edits, 1)  # to restore a file between trials is work
    if not attempt.is_first(Rule.SAME_EDIT, step.fingerprint):
        return None
    count = memory.edits.get(step.fingerprint, 0) + 1
    keep(memory.edits, step.fingerprint, count, _MOST_EDITS)
    if count < rules.repeated_errors or step.edits_for(Purpose.DEBUG_OUTPUT, Purpose.REVERT):
        return None
    return LoopSignal(Rule.SAME_EDIT, count, step.edits[0].file)


def cycle(
    memory: LoopMemory, step: ClassifiedCall, attempt: Attempt, rules: Loop
) -> LoopSignal | None:
    """A call gives one result N times with nothing new between, or polling goes stale."""
    result = fingerprint("" if step.polls else step.fingerprint, step.outcome)
    if not attempt.is_first(Rule.CYCLE, result):
        return None
    is_news = step.is_picture or result not in memory.results
    if is_news:
        memory.news_at = attempt.now
        memory.polls_since_news = 0
        memory.warned_since_news = False
    elif step.polls:
        memory.polls_since_news += 1
    if is_news or step.intent.sleeps:
        memory.results = dict.fromkeys(memory.results, 0)
    count = keep(memory.results, result, memory.results.get(result, 0) + 1, RESPONSE_CALLS)

    if not step.polls:
        limit = rules.repeated_errors * _patience(memory, step)
        return LoopSignal(Rule.CYCLE, count) if count >= limit else None
    minutes = int(attempt.now - memory.news_at) // 60
    if minutes < _POLLING_MINUTES or memory.polls_since_news < 2:  # one long sleep is no polling
        return None
    return LoopSignal(Rule.STALE_POLLING, minutes)


def stall(memory: LoopMemory, steps: Sequence[ClassifiedCall], rules: Loop) -> LoopSignal | None:
    """Most attempts of a long run bring almost nothing that the agent has not seen."""
    seen = Seen(memory.seen)
    if memory.attempts_since_edit is not None:
        memory.attempts_since_edit += 1
    news = [_brings_news(memory, seen, step) for step in steps]  # each call adds to `seen`
    memory.seen = seen.as_text()
    is_stale = not any(news)
    limit = rules.repeated_errors
    memory.stale_attempts = [*memory.stale_attempts, is_stale][-_WINDOW_ROUNDS * limit :]
    count = sum(memory.stale_attempts)
    if not is_stale or count < _STALE_ROUNDS * limit:
        return None
    return LoopSignal(Rule.STALL, count, fingerprint(Rule.STALL.value))


def _brings_news(memory: LoopMemory, seen: Seen, step: ClassifiedCall) -> bool:
    """Add what a call shows, writes and aims at to `seen`, and say whether enough of it is new."""
    intent = step.intent
    shows_news = _shows_news(seen, step)
    if seen.add(_written(edit) for edit in step.edits if edit.text):
        memory.attempts_since_edit = 0
        return True
    # Files that are much alike, or one job in folder after folder, are batch work.
    places = intent.files_read if intent.only_looks else [intent.target]
    if seen.add(file_fingerprint(place) for place in places if place):
        return True
    if step.polls or step.is_picture or step.is_acknowledgement:
        return True
    if intent.edits and not intent.check:
        if step.failure or any(edit.text for edit in step.edits_for(Purpose.FIX)):
            return False  # the edit failed, or wrote what the agent had written before
        return shows_news or bool(seen.add([step.fingerprint]))  # as a deletion or a move does
    since_edit = memory.attempts_since_edit
    if intent.check and not step.failure and since_edit is not None:
        return shows_news or since_edit <= _CHECKING_ATTEMPTS  # that a check still passes is news
    return shows_news


def _shows_news(seen: Seen, step: ClassifiedCall) -> bool:
    text, numbered_lines = _MARGIN.subn("", ends(step.call.output))
    lines = {line.strip() for line in text.splitlines()} - {""}
    new_lines = seen.add(lines)
    is_new_outcome = bool(seen.add([step.outcome]))
    is_new_for_call = bool(seen.add([step.fingerprint + step.outcome]))
    is_view = step.intent.only_looks or numbered_lines > len(lines) / 2
    if lines and is_view:
        return is_new_outcome and new_lines > _NEW_SHARE * len(lines)
    # "Done", or nothing at all, may be all that each job of a batch has to say.
    if not lines or (len(text) <= _ACKNOWLEDGEMENT_CHARACTERS and not step.failure):
        return is_new_for_call
    return is_new_outcome and new_lines > 0  # one line of a program's output can be the result


def _written(edit: Edit) -> str:
    return fingerprint(edit.file, *edit.text.split())


def _patience(memory: LoopMemory, step: ClassifiedCall) -> int:
    """Some repeats have a purpose: clicking through pages, benchmarking, hunting a flaky test."""
    if step.is_acknowledgement:
        return 10
    if step.failure or not step.intent.check:
        return 1
    exact = fingerprint(ends(step.call.output))
    timings_differ = memory.exact_outputs.get(step.fingerprint, exact) != exact
    keep(memory.exact_outputs, step.fingerprint, exact, _MOST_EXACT_OUTPUTS)
    return 2 if timings_differ else 1
