"""How a command failed, read from its output in the words that most tools share."""

from __future__ import annotations

from itertools import pairwise

from orstrum.core.detectors.fingerprints import ends, mark, steady

_LINE_CHARACTERS = 300
_TELLING_CHARACTERS = 32  # a shorter message, such as `KeyError: 0`, fits many a mistake
# What a runner says of any failure in the program that it ran.
_FOOTERS = (
    *("make: ***", "npm ERR!", "npm error ", "BUILD FAILED", "FAILURE: Build", "Failed!"),
    "ERROR: failed to solve",
)
_OPENINGS = (
    *("FAIL", "ERROR", "Error ", "FATAL", "--- FAIL", "[ERROR]", "E: ", "not ok ", "panic:"),
    *("Exception in ", "e: file:", "✕ ", "✗ ", "✖ ", *_FOOTERS),
)
_SYSTEM_ERRORS = (
    *("command not found", ": not found", "no such file or directory", "permission denied"),
    "connection refused",
)
_PHRASES = (
    *("error:", "error[", "error ts", "error cs", " error  ", "fatal:", "exception:", "failure:"),
    *("panicked at", "segmentation fault", "core dumped", "undefined reference", ": undefined: "),
    *_SYSTEM_ERRORS,
)
# Beside an error these tell one failure from another: the values compared, and the place.
_DETAILS = (
    *("expect", "actual", "received", "got", "want", "left:", "right:", "assert", "fail"),
    *("error", "symbol:", "[warn]"),
)
_DETAIL_OPENINGS = ("E  ", "● ", "- ", "+ ", "< ")  # an explanation, a failed test, a diff
_VERDICTS = ("OK", "ok ", "ok\t", "PASS", "BUILD SUCCESS")
_PASSES = ("passed", "passing", "pass")
_FAILURES = ("failed", "failing", "fail", "failure", "failures", "error", "errors")
_NO_FAILURES = (" 0 failures", "(0 errors", " fail 0", "build success")
_HINTS = ("traceback", "exception", *_FAILURES, *_PHRASES)


class Error:
    __slots__ = ("mark", "cause", "line")

    def __init__(self, mark: str, cause: str, line: str) -> None:
        self.mark = mark  # equal when one program fails in the same way; "" with no error line
        self.cause = cause  # equal when different programs hit one obstacle; "" if none shows
        self.line = line  # the one to quote


def find_error(output: str, failed: bool) -> Error | None:
    """Where the exit status is hidden, a passing tally or verdict outweighs an error line."""
    text = ends(output)
    if not (failed or _holds(text, _OPENINGS) or _holds(text.lower(), _HINTS)):
        return None  # spares most healthy output the reading line by line
    lines = [_plain_line(line) for line in text.splitlines()]
    # A broken pipe only says that `head` has read enough.
    lines = [line for line in lines if line.strip("^~> ") and "Broken pipe" not in line]
    errors, details = _evidence(lines)
    if not failed and (not errors or _all_passed(lines)):
        return None
    last = lines[-1] if lines else ""
    if not errors:
        return Error("", "" if "timed out" in last else steady(last), last)
    # A duration that an assertion compares is a value, and shows progress like any other.
    asserted = " ".join(line for line in errors if "AssertionError: " in line).split()
    values = [word for word in asserted if word[0].isdigit() and word.rstrip(",.").endswith("s")]
    whole = mark(*sorted([*map(steady, errors + details), *values]))
    telling = _is_exception(last) and len(last) >= _TELLING_CHARACTERS
    if (telling and not values) or _holds(last.lower(), _SYSTEM_ERRORS):
        return Error(whole, steady(last), last)
    return Error(whole, whole, next(filter(_is_exception, reversed(errors)), errors[0]))


def _evidence(lines: list[str]) -> tuple[list[str], list[str]]:
    """The error lines, and the lines beside them that would change with any progress."""
    errors, details = [], []
    for at, line in enumerate(lines):
        lower = line.lower()
        if lower.endswith(("errors: 0", "failed: 0", "failures: 0")) and len(line.split()) == 2:
            continue
        if _is_exception(line):
            errors.append(line)
            if len(line) < _TELLING_CHARACTERS:
                details += lines[at - 1 : at]  # the statement that raised it
        elif line.startswith(_OPENINGS) or _holds(lower, _PHRASES) or _counts(lower, _FAILURES):
            errors.append(line)
            details += _announced(lines, at)
        elif line.startswith("-->"):
            details += lines[at - 1 : at + 1]  # a message, and the place that it is about
        elif _is_detail(line, lower):
            details += [line, *_announced(lines, at)]
    only_footers = all(line.startswith(_FOOTERS) for line in errors)
    return errors, lines if only_footers else details


def _announced(lines: list[str], at: int) -> list[str]:
    return lines[at + 1 : at + 2] if lines[at].endswith(":") else []


def _is_detail(line: str, lower: str) -> bool:
    file, _, rest = line.partition(":")
    located = "." in file and " " not in file and rest[:1].isdigit()  # as linters report
    marked = line.startswith(_DETAIL_OPENINGS) or _holds(lower, _DETAILS)
    return located or marked or _counts(lower, _PASSES)


def _all_passed(lines: list[str]) -> bool:
    text = " ".join(lines)
    lower = text.lower()
    closes_well = any(line.startswith(_VERDICTS) for line in lines[-2:]) and "FAIL" not in text
    passes = closes_well or _counts(lower, _PASSES) or _holds(lower, _NO_FAILURES)
    return passes and not _counts(lower, _FAILURES)


def _plain_line(line: str) -> str:
    """Cut a line to length and drop its colour codes."""
    first, *coloured = line[:_LINE_CHARACTERS].split("\x1b[")
    return (first + "".join(piece.lstrip("0123456789;")[1:] for piece in coloured)).strip()


def _is_exception(line: str) -> bool:
    """`KeyError`, or any dotted class name before a colon: `app.models.DoesNotExist: ...`."""
    name, colon, _ = line.removeprefix("E ").lstrip().partition(":")
    module, _, kind = name.rpartition(".")
    if not (name.replace(".", "").isidentifier() and kind[:1].isupper()):
        return False
    return kind.endswith(("Error", "Exception")) or bool(module and colon and not kind.isupper())


def _holds(text: str, phrases: tuple[str, ...]) -> bool:
    return any(map(text.__contains__, phrases))


def _counts(lower: str, nouns: tuple[str, ...]) -> bool:
    """Whether a text holds a tally above zero, such as `2 failed` or `3 tests passed`."""
    if not _holds(lower, nouns):
        return False
    words = [word.strip(",;.()") for word in lower.split() if word not in ("test", "tests")]
    return any(
        noun in nouns and count.isdigit() and count.strip("0") for count, noun in pairwise(words)
    )
