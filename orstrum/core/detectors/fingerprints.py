"""Fingerprints: short digests of calls and outputs, equal when only the clock has moved.

Only the two ends of a long text are read, so ten megabytes cost the same as a few pages.
"""

import re
from typing import TypeVar

from orstrum.core.model.call import Call
from orstrum.core.model.digest import digest
from orstrum.core.model.text import bounded, ends

Value = TypeVar("Value")

_MASKED_END_CHARACTERS = 1_000
_VOLATILE = re.compile(
    r"""
    (?= [\d.:/(a-fLlPpSs] )  # each form begins with one of these, and to ask first halves the work
    (?:
      (?P<name> \.\w{1,80} ) (?: :\d+ (?: :\d+ )? | :\[\d+,\d+\] | \(\d+,\d+\) )  # main.c:12:5
    | \b (?:
        \d[\d.,m]{0,15} \ ? (?: [mnuµ]?s | secs? | seconds? ) \b  # a duration
      | \d{1,6} (?: :\d+ )+ (?: [.,]\d+ )?  # a line and a column, or a time of day
      | \d{1,6} \ \|  # the margin of a quoted source line
      | \d{1,9} \)\ panicked  # the id of a Rust thread
      | \d{1,9} (?= \ (?: Segmentation | Aborted | Killed | Bus | Floating ) )  # a process's id
      | (?<===) \d{1,9} (?===)  # the same, to valgrind and the sanitizers
      | (?<=id=') \d{9,}  # the address of a Python mock
      | (?<=datetime\() (?: \d+,\  ){6} \d+  # with microseconds, it was read from the clock
      | (?: [Ll]ine | pid | PID | [Pp]rocess | [Ss]eed | duration_ms ) :?\ [\d.]+
      | (?: 0x[0-9a-f]{10,} | (?=\d*[a-f]) [0-9a-f]{12,} ) \b  # an address or a hash
      | [0-9a-f]{8} (?: -[0-9a-f]{4,12} ){4}  # a UUID
    )
    | (?<=\w@) [0-9a-f]{5,8} \b  # the identity of a Java object
    | /tmp/ [^\s/\d]{0,80} \d{6,}  # a test's own folder
    | (?<=\dT) [\d:._-]{6,}  # the time of day in an ISO date, also as a file's name spells it
    | (?: /tmp/tmp | /pytest- | /var/folders/ | \(node: ) \S*  # a temporary name or a process id
    )
    """,
    re.VERBOSE,
)


def fingerprint(*parts: str) -> str:
    """A digest short enough that some hundred fit in an agent's memory."""
    return digest("\0".join(parts), 4)


def call_fingerprint(call: Call) -> str:
    return fingerprint(call.tool, str(len(call.arguments)), bounded(call.arguments))


def output_fingerprint(output: str) -> str:
    """Timings stand at the ends of an output, so the slow masking spares its middle."""
    text = ends(output)
    edges = mask_volatile(ends(text, _MASKED_END_CHARACTERS))
    middle = text[_MASKED_END_CHARACTERS:-_MASKED_END_CHARACTERS]
    return fingerprint(edges, middle)


def mask_volatile(text: str) -> str:
    """Mask durations, times, addresses, process ids, line numbers and temporary names.

    Other numbers stay, because they show progress.
    """
    return _VOLATILE.sub(r"\g<name>#", " ".join(text.split()))


def keep(table: dict[str, Value], key: str, value: Value, limit: int) -> Value:
    """Store a value as the table's newest, and forget the oldest one beyond the limit."""
    table.pop(key, None)
    table[key] = value
    if len(table) > limit:
        del table[next(iter(table))]
    return value
