"""Reading a JSON Lines transcript from a saved position."""

from __future__ import annotations

import json
import os

from orstrum.hosts.fields import epoch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, BinaryIO

    from orstrum.hosts.contract import Json, Loads
    from orstrum.hosts.extract import Extract

    Take = Callable[[Json], None]

BUFFER_BYTES = 2**18
MAX_LINE_BYTES = 2**26  # a longer line is skipped unread, which bounds memory
SHORT_LINE_BYTES = 200
NEAR_BYTES = 2**11
HEAD_LINES = 32
NEWLINE, BRACE = b"\n{"
UNREADABLE = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)


def size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except (OSError, ValueError):
        return 0


def tail(path: str, length: int) -> bytes:
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        file.seek(max(0, size(path) - length))
        return file.read()


def began(path: str, loads: Loads = json.loads) -> float:
    """The time of the first record that has one, or 0."""
    try:
        with open(path, "rb") as file:
            for _ in range(HEAD_LINES):
                line = file.readline(BUFFER_BYTES)
                record = parse(line, loads) if b'"timestamp"' in line else {}
                if at := epoch(record.get("timestamp")):
                    return at
    except (OSError, *UNREADABLE):
        pass
    return 0


def read(extract: Extract, loads: Loads, needle: bytes, take: Take, bulky: bytes = b"") -> None:
    """Pass `take` each record whose line holds `needle`, and count the lines that are broken.

    A line with `bulky` near its start is searched only near its end.
    """
    end = size(extract.path)
    if end < extract.start:  # it was rewritten; what is read again will not count again
        extract.start, extract.memo = 0, {}
    extract.position = extract.start
    if end == extract.start:
        return
    with open(extract.path, "rb", buffering=min(end - extract.start + 1, BUFFER_BYTES)) as file:
        encoding = json.detect_encoding(os.pread(file.fileno(), 4, 0))
        if encoding.startswith("utf-8"):
            file.seek(extract.start)
            _scan(extract, file, loads, needle, take, bulky)
        else:  # saved again by an editor or by PowerShell, so nothing appends to it any more
            from io import BytesIO

            text = file.read().decode(encoding, errors="replace").encode()
            extract.start, extract.limit = 0, float("inf")
            _scan(extract, BytesIO(text), loads, needle, take, bulky)
            extract.position = end


def _scan(
    extract: Extract, file: BinaryIO, loads: Loads, needle: bytes, take: Take, bulky: bytes
) -> None:
    # Sifting and parsing by turns would keep driving each other out of the processor's cache.
    for line, wanted in _sift(extract, file, needle, bulky):
        try:
            if wanted:
                take(parse(line, loads))
            else:
                parse(line, loads).keys()
        except UNREADABLE:
            extract.cut = line[-1] != NEWLINE
            extract.skipped += not extract.cut


def _sift(
    extract: Extract, file: BinaryIO, needle: bytes, bulky: bytes
) -> list[tuple[bytes, bool]]:
    """The lines that must be parsed, and whether each is wanted or only has to be checked."""
    position, limit, readline, kept = extract.position, extract.limit, file.readline, []
    while position < limit and (line := readline(MAX_LINE_BYTES)):
        length = len(line)
        if length == MAX_LINE_BYTES:
            while line and line[-1] != NEWLINE:
                line = readline(BUFFER_BYTES)
            line, length = b"?" + line[-1:], file.tell() - position
        passable = bulky and length > NEAR_BYTES and line.find(bulky, 0, NEAR_BYTES) >= 0
        if line.rfind(needle, -NEAR_BYTES if passable else 0) >= 0:
            kept.append((line, True))
        elif length > SHORT_LINE_BYTES and line[0] == BRACE and line[-2:] == b"}\n":
            pass  # most bytes are in such lines, which need only look like records
        elif line.strip():
            kept.append((line, False))
        if line[-1] != NEWLINE:  # its writer may be adding the rest just now
            break
        position += length
    extract.position, extract.unfinished = position, position >= limit
    return kept


def parse(line: bytes, loads: Loads) -> Any:
    try:
        return loads(line)
    except ValueError:  # orjson refuses lone surrogates, and both refuse stray bytes
        return json.loads(line.decode("utf-8-sig", errors="replace"))
