"""How a command failed, read from its output."""

import re

from msgspec import Struct
from msgspec.structs import replace

from orstrum.core.detectors.fingerprints import fingerprint, mask_volatile
from orstrum.core.detectors.loops import vocabulary
from orstrum.core.detectors.loops.vocabulary import Words, holds
from orstrum.core.model.text import ends

_LINE_CHARACTERS = 300
_TELLING_CHARACTERS = 32  # a shorter message, such as `KeyError: 0`, fits many a mistake
_HINTS = ("exception", "traceback", *vocabulary.FAILED_NOUNS, *vocabulary.ERROR_PHRASES)
_COLOUR = re.compile(r"\x1b\[[\d;]*.")
# `KeyError`, or any dotted class name before a colon: `app.models.DoesNotExist: ...`.
_EXCEPTION = re.compile(
    r"(?:E +)?(?:(?:\w+\.)*(?=[A-Z])\w*(?:Error|Exception)(?::(?!:)|$)|(?:\w+\.)+[A-Z]+[a-z]\w*:)"
)
_LOCATION = re.compile(r"[^\s:.]*\.[^\s:]*:\d")  # as linters report: `cart.py:12`
_LINE_NUMBER = re.compile(r"\w\.[a-z]{1,8}(?::\[?|\()(\d{1,6})[:,]")  # `a.go:12:`, `a.ts(12,`
# A compiler's warning, and a quoted line of source, may hold any word of the code.
_QUOTES_CODE = re.compile(r"(?:\S+:\d+: )?warning: |(?:> *)?\d+ +\| ")
_PYTHON_LINE_NUMBER = re.compile(r'(?m)(?:^ *File ".*", line |\.py:(?=\d+: \w+$))(\d{1,6})\b')
_ZERO_COUNT = re.compile(r"(?:errors|failed|failures): 0")
_ERROR_COUNT = re.compile(r"(?:\[INFO\] )?\d+ errors?")
_TALLY = re.compile(r"(?<![^\s(])0*[1-9]\d* (?:tests? )?([a-z]+)(?![^\s,;.)])")
_NODE_TALLY = re.compile(r"^\W ([a-z]+) [1-9]\d*$")  # a line such as `# fail 2`
_DURATION = re.compile(r"\b\d[\d.]*[a-z]?s\b")
_SUCCESS = re.compile(rf"(?<![^\s\[(])(?:{'|'.join(vocabulary.SUCCESS_STEMS)})")
_FAILURE_WORDS = ("FAIL", "Failure:", "Error:")
# The frames of a stack, in Python, Java, JavaScript and Ruby.
_FRAME = re.compile(r'File "|at .*[)\d]$|\.\.\. \d+ more$|from \S+:\d')


class Failure(Struct, frozen=True):
    fingerprint: str  # equal when one program fails in the same way
    cause: str  # equal when different programs hit one obstacle, and empty if none shows
    line: str  # the one to quote
    has_error_line: bool  # False where only the exit status shows the failure
    size: int = 0  # the number of error lines, where those make up the cause
    line_number: int = 0  # of its place in the source


def find_failure(output: str, failed: bool) -> Failure | None:
    """Where the exit status is hidden, a passing tally or verdict outweighs an error line."""
    text = ends(output)
    if not (failed or holds(text, vocabulary.ERROR_OPENINGS) or holds(text.lower(), _HINTS)):
        return None  # this spares most healthy output the reading line by line
    plain = _plain_lines(text)
    frames = [line for line in plain if _FRAME.match(line)]
    lines = [line for line in plain if not _FRAME.match(line)]
    errors, details = _errors_and_details(lines)
    if not failed and (not errors or _all_passed(lines)):
        return None
    last = lines[-1] if lines else ""
    if errors:
        failure = _failure_from(errors, details, last)
    else:
        # Different calls that time out have not hit one obstacle.
        cause = "" if "timed out" in last else mask_volatile(last)
        failure = Failure("", cause, last, has_error_line=False)
    if frames and failure.fingerprint:
        # An error in another function or file has moved on. Its cause is still the same.
        stack = mask_volatile("\n".join(frames))
        failure = replace(failure, fingerprint=fingerprint(failure.fingerprint, stack))
    return replace(failure, line_number=_line_number(plain, lines))


def _line_number(plain: list[str], without_frames: list[str]) -> int:
    """Python names the place of its error last, and a compiler names it first."""
    places = _PYTHON_LINE_NUMBER.findall("\n".join(plain))[-1:]
    places += _LINE_NUMBER.findall("\n".join(without_frames))[:1]
    return int(places[0]) if places else 0


def _failure_from(errors: list[str], details: list[str], last: str) -> Failure:
    # A duration that an assertion compares is a value, and shows progress like any other.
    assertions = " ".join(line for line in errors if "AssertionError: " in line)
    durations = _DURATION.findall(assertions)
    evidence = sorted([*map(mask_volatile, errors + details), *durations])
    whole = fingerprint(*evidence)
    is_telling = _EXCEPTION.match(last) and len(last) >= _TELLING_CHARACTERS and not durations
    if is_telling or holds(last.lower(), vocabulary.OBSTACLES):
        return Failure(whole, mask_volatile(last), last, has_error_line=True)
    last_exception = next(filter(_EXCEPTION.match, reversed(errors)), None)
    # A compiler may give one message for ever more lines, and that is still one obstacle.
    messages = [line for line in dict.fromkeys(evidence) if not _ERROR_COUNT.fullmatch(line)]
    cause = fingerprint(*messages) if messages else whole
    return Failure(whole, cause, last_exception or errors[0], has_error_line=True, size=len(errors))


def reports_success(text: str) -> bool:
    reports_failure = holds(text, _FAILURE_WORDS) and "FAILED: 0" not in text
    return not reports_failure and bool(_SUCCESS.search(text.lower()))


def _plain_lines(text: str) -> list[str]:
    lines = [line[:_LINE_CHARACTERS].strip() for line in _COLOUR.sub("", text).splitlines()]
    # Carets only underline the line above, and a broken pipe says that `head` has read enough.
    return [line for line in lines if line.strip("^~> ") and "Broken pipe" not in line]


def _errors_and_details(lines: list[str]) -> tuple[list[str], list[str]]:
    """The error lines, and the lines beside them that would change with any progress."""
    errors: list[str] = []
    details: list[str] = []
    for index, line in enumerate(lines):
        lower = line.lower()
        previous = lines[index - 1 : index]
        announced = lines[index + 1 : index + 2] if line.endswith(":") else []
        if _ZERO_COUNT.fullmatch(lower):
            continue
        if _EXCEPTION.match(line):
            errors.append(line)
            if len(line) < _TELLING_CHARACTERS:
                details += previous  # the statement that raised it
        elif _is_error(line, lower):
            errors.append(line)
            details += announced
        elif line.startswith("-->"):
            details += [*previous, line]  # a message, and the place that it is about
        elif _is_detail(line, lower):
            details += [line, *announced]
    if all(line.startswith(vocabulary.FOOTER_OPENINGS) for line in errors):
        return errors, lines  # the real error is in words that the rules do not know
    return errors, details


def _is_error(line: str, lower: str) -> bool:
    if _QUOTES_CODE.match(line):
        return False
    return (
        line.startswith(vocabulary.ERROR_OPENINGS)
        or holds(lower.replace("::", "."), vocabulary.ERROR_PHRASES)  # `error::` is in a name
        or _has_tally(lower, vocabulary.FAILED_NOUNS)
    )


def _is_detail(line: str, lower: str) -> bool:
    return (
        line.startswith(vocabulary.DETAIL_OPENINGS)
        or holds(lower, vocabulary.DETAIL_PHRASES)
        or _has_tally(lower, vocabulary.PASSED_NOUNS)
        or bool(_LOCATION.match(line))
    )


def _all_passed(lines: list[str]) -> bool:
    text = " ".join(lines)
    lower = text.lower()
    if _has_tally(lower, vocabulary.FAILED_NOUNS):
        return False
    if _has_tally(lower, vocabulary.PASSED_NOUNS) or holds(lower, vocabulary.PASS_PHRASES):
        return True
    has_verdict = any(line.startswith(vocabulary.PASS_OPENINGS) for line in lines[-2:])
    return has_verdict and "FAIL" not in text


def _has_tally(lower: str, nouns: Words) -> bool:
    """Whether a text holds a count above zero, such as `2 failed` or `3 tests passed`."""
    if not holds(lower, nouns):
        return False
    return any(noun in nouns for noun in _TALLY.findall(lower) + _NODE_TALLY.findall(lower))
