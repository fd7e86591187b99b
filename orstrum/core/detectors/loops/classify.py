"""A finished call as the loop rules see it: what it was for, and how it came out."""

from __future__ import annotations

import re

from msgspec import Struct, field
from msgspec.structs import replace

from orstrum.core.detectors.fingerprints import call_fingerprint, fingerprint, output_fingerprint
from orstrum.core.detectors.loops import sites, vocabulary
from orstrum.core.detectors.loops.edits import Edit, Purpose, compared
from orstrum.core.detectors.loops.failures import Failure, find_failure
from orstrum.core.detectors.loops.intent import Intent, read_intent
from orstrum.core.detectors.loops.memory import LoopMemory, Rule
from orstrum.core.model.call import Call
from orstrum.core.model.text import ends

BRIEF_CHARACTERS = 500
_OPENING_CHARACTERS = 200
_UNAVAILABLE = ("000", "502", "503", "504")  # as `curl -w` prints a status
_NOT_DONE = f"(?:{'|'.join(vocabulary.NOT_DONE)})"
# A job's state stands at the end of a line or of a field. "Running 3 tests" is no state.
_UNFINISHED = re.compile(rf"\b{_NOT_DONE}(?= ?[^\w ]|  | ?$)|\bstill {_NOT_DONE}|\bwaiting for")


class ClassifiedCall(Struct, frozen=True):
    call: Call
    fingerprint: str
    intent: Intent
    output: str  # a fingerprint
    failure: Failure | None
    polls: bool  # it waits, or asks after something that is not ready

    @property
    def outcome(self) -> str:
        return self.failure.fingerprint if self.failure else self.output

    @property
    def cause(self) -> str:
        return self.failure.cause if self.failure else ""

    @property
    def edits(self) -> list[Edit]:
        """A failed edit changed nothing, but a command can edit first and fail in its check."""
        if self.call.failed and not self.intent.check:
            return []
        return self.intent.edits

    def edits_for(self, *purposes: Purpose) -> list[Edit]:
        return [edit for edit in self.edits if edit.purpose in purposes]

    @property
    def changed_something(self) -> bool:
        """Whether another call might come out differently after this one."""
        if self.edits or self.intent.prepares:
            return True
        return not (self.intent.only_looks or self.failure)

    @property
    def has_committed(self) -> bool:
        return self.intent.commits and not self.failure

    @property
    def is_deniable(self) -> bool:
        intent = self.intent
        if intent.only_looks or intent.commits or intent.asks_elsewhere or self.polls:
            return False
        # A build that ran out of time goes on from where it was, or can be given longer.
        text = ends(self.call.output, BRIEF_CHARACTERS).lower()
        return not vocabulary.holds(text, vocabulary.OUT_OF_TIME)

    @property
    def is_acknowledgement(self) -> bool:
        """A tool acted, as a click does, and its brief answer does not show what came of that."""
        acted = self.intent.sends_input or (self.call.kind == "other" and not self.intent.looks_up)
        return acted and not self.failure and len(self.call.output) <= BRIEF_CHARACTERS

    @property
    def is_picture(self) -> bool:
        return self.call.kind in ("read", "other") and not self.call.output


class Attempt(Struct):
    """The calls of one response. The agent saw none of their results before it made them all."""

    now: float
    counted: set[tuple[Rule, str]] = field(default_factory=set)

    def is_first(self, rule: Rule, subject: str = "") -> bool:
        """Whether a rule meets a subject for the first time in this attempt."""
        is_new = (rule, subject) not in self.counted
        self.counted.add((rule, subject))
        return is_new


class LoopSignal(Struct, frozen=True):
    """A rule's evidence. It comes again at each further round of the loop."""

    rule: Rule
    count: int
    subject: str = ""  # a fingerprint of what repeats, where that is not the call's failure
    to_deny: tuple[str, ...] = ()  # the calls to deny, if a warning has been ignored
    remedies_tried: int = 0  # how many of the rule's pieces of advice the agent has followed


def classify(call: Call, cwd: str, memory: LoopMemory) -> ClassifiedCall:
    intent = read_intent(call, cwd)
    intent.edits = [compared(edit, memory.versions) for edit in intent.edits]
    identity = call_fingerprint(call)
    if call.kind == "read":
        output = fingerprint(ends(call.output))  # a time in a file is part of the file
    else:
        output = output_fingerprint(call.output)
    if call.kind in ("shell", "agent") and not intent.only_looks:
        intent.detaches |= "background" in call.output[:_OPENING_CHARACTERS]  # as hosts say it
    if call.kind == "shell":
        failure = _failure_of_command(call, intent, identity, output, cwd)
    else:
        failure = _failure_of_tool(call, intent, output)
    failure = sites.follow(memory, intent.edits, failure)
    if failure and fingerprint(identity, failure.fingerprint) in memory.results:
        intent.prepares = False  # whatever it prepares, it has done so before
    is_repeat = fingerprint(identity, output) in memory.results
    polls = (
        intent.sleeps
        or intent.asks_status
        or _watches_job(call, intent, memory, is_repeat)
        or _awaits_other_answer(call, intent, failure, is_repeat)
        or _is_too_early(call, intent, failure)
    )
    return ClassifiedCall(call, identity, intent, output, failure, polls)


def _watches_job(call: Call, intent: Intent, memory: LoopMemory, is_repeat: bool) -> bool:
    """With a job of the agent's running, any look may be a look at how that job is doing.

    A whole page from the host's reading tool is the study of a file, unless it is read again.
    """
    is_study = call.kind == "read" and len(call.output) > BRIEF_CHARACTERS and not is_repeat
    return memory.started_job and intent.only_queries and not is_study


def _awaits_other_answer(
    call: Call, intent: Intent, failure: Failure | None, is_repeat: bool
) -> bool:
    """A server's answer can change by itself, so to ask again for a brief one is to wait."""
    is_brief = len(call.output) <= BRIEF_CHARACTERS
    return is_repeat and intent.asks_server and is_brief and not failure


def _failure_of_tool(call: Call, intent: Intent, output: str) -> Failure | None:
    if not call.failed:
        return None
    files = [edit.file for edit in intent.edits]
    whole = fingerprint(output, *map(ends, call.paths), *files)
    return Failure(whole, whole, call.output[:_OPENING_CHARACTERS], has_error_line=True)


def _failure_of_command(
    call: Call, intent: Intent, identity: str, output: str, folder: str
) -> Failure | None:
    check = intent.check
    if not (call.failed or (check and check.status_hidden)):
        return None
    # `make | grep error` fails on good news.
    failed = call.failed and not (check and check.searched)
    failure = find_failure(call.output, failed)
    if failure is None:
        return None
    # `program; echo $?` expects its error, and one error in folder after folder is no retry.
    is_obstacle = failure.cause and (failed or (check and check.piped))
    what_ran = check.fingerprint if check else identity
    return replace(
        failure,
        fingerprint=fingerprint(failure.fingerprint or fingerprint(output, what_ran), folder),
        cause=fingerprint(failure.cause, intent.target, folder) if is_obstacle else "",
    )


def _is_too_early(call: Call, intent: Intent, failure: Failure | None) -> bool:
    """Whether the answer is that a server is not up yet, or that a job is not done yet."""
    if intent.edits or (intent.only_looks and len(call.output) > BRIEF_CHARACTERS):
        return False
    text = ends(call.output, BRIEF_CHARACTERS).lower().strip()
    if intent.asks_server and text in _UNAVAILABLE:
        return True
    if failure:
        return intent.asks_server and (not text or vocabulary.holds(text, vocabulary.NO_ANSWER))
    return vocabulary.holds(text, vocabulary.NOT_DONE) and bool(_UNFINISHED.search(text))
