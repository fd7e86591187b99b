"""Marks: short digests of calls and outputs, equal when nothing but the clock has moved.

All of it is string methods over the two ends of a text: nothing to compile, nothing that
backtracks, and the same cost for ten megabytes as for a few pages.
"""

from __future__ import annotations

from orstrum.core.digest import digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    from orstrum.core.calls import Call

    Memory = dict[str, Any]
    Value = TypeVar("Value")

RESPONSE_CALLS = 50  # the most calls that one response is expected to hold
_END_CHARACTERS = 16_000
_WRITTEN_END_CHARACTERS = 64_000
_STEADIED_CHARACTERS = 1_000
_HEX = "0123456789abcdef"
_DIGITS = "0123456789"
_MAY_VARY = frozenset(_DIGITS + "/")  # a temporary name may have no digit
_TIME_UNITS = ("s", "ms", "us", "µs", "ns", "sec", "secs", "second", "seconds")


def mark(*parts: str) -> str:
    """A digest short enough that some hundred fit in an agent's memory."""
    return digest("\0".join(parts), 4)


def call_mark(call: Call) -> str:
    return mark(call.tool, str(len(call.arguments)), bounded(call.arguments))


def keep(table: dict[str, Value], key: str, value: Value, limit: int) -> Value:
    """Store a value under a mark as the newest, and forget the oldest beyond the limit."""
    table.pop(key, None)
    table[key] = value
    if len(table) > limit:
        del table[next(iter(table))]
    return value


def ends(text: str, characters: int = _END_CHARACTERS) -> str:
    if len(text) <= 2 * characters:
        return text
    return f"{text[:characters]}\n{text[-characters:]}"


def bounded(text: str) -> str:
    """All of what a model is likely to write in one call, and of anything longer, the ends."""
    return ends(text, _WRITTEN_END_CHARACTERS)


def result_mark(output: str) -> str:
    """Timings stand at the ends of an output, so the slow masking spares its middle."""
    text, edge = ends(output), _STEADIED_CHARACTERS
    return mark(steady(ends(text, edge)), text[edge:-edge])


def steady(text: str) -> str:
    """Mask durations, times, addresses, process ids, line numbers and temporary names.

    Other numbers stay, because they show progress.
    """
    words = ["", *text.split(), ""]
    return " ".join(
        word if _MAY_VARY.isdisjoint(word) else _steady_word(before, word, after)
        for before, word, after in zip(words, words[1:], words[2:], strict=False)
    )


def _steady_word(before: str, word: str, after: str) -> str:
    core = word.strip("()[]<>,.:;'\"")
    unit = core.lstrip(".,m" + _DIGITS) if core[:1].isdigit() else None
    if unit in _TIME_UNITS:
        return "#"
    if unit == "" and (
        before.lower().lstrip("(") in ("line", "pid", "process", "seed", "duration_ms")
        or after.rstrip(").,") in _TIME_UNITS
        or after == "|"  # the margin of a quoted source line
        or after == "panicked"  # the id of a Rust thread
    ):
        return "#"
    if len(core) >= 12 and not core.isdigit() and not core.removeprefix("0x").strip(_HEX):
        return "#"
    if "/tmp/tmp" in word or "/pytest-" in word or "/var/folders/" in word or "(node:" in word:
        return "#"
    if ":" in core:  # 12:30:05 or main.c:12:5
        first, *rest = core.removeprefix("file:").split(":")
        if "." in first or first[-2:].isdigit():
            return first.rstrip(_DIGITS) + "".join(part.lstrip(".,)" + _DIGITS) for part in rest)
    if word.endswith("):") and "(" in core:  # main.ts(12,5):
        return core.rstrip("," + _DIGITS)
    return word
