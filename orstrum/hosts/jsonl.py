"""Reading a JSON Lines transcript from a saved position."""

from __future__ import annotations

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from orstrum.hosts.contract import Json, Loads
    from orstrum.hosts.extract import Extract

BUFFER_BYTES = 2**20
UNREADABLE = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)


def size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except (OSError, ValueError):
        return 0


def read(extract: Extract, loads: Loads, needle: bytes, take: Callable[[Json], None]) -> None:
    """Pass `take` each record whose line holds `needle`, and count the lines that are broken."""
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
            _scan(extract, file, loads, needle, take)
        else:  # saved again by an editor or by PowerShell, so nothing appends to it any more
            text = file.read().decode(encoding, errors="replace").encode()
            _scan(extract, text.splitlines(keepends=True), loads, needle, take)
            extract.position = end


def _scan(
    extract: Extract,
    lines: Iterable[bytes],
    loads: Loads,
    needle: bytes,
    take: Callable[[Json], None],
) -> None:
    position = extract.position
    for line in lines:
        whole = line[-1] == 10
        position += len(line) * whole
        # A line without the needle is parsed only if it does not look like a record.
        if needle in line or (not line.endswith(b"}\n") and line.strip()):
            try:
                try:
                    record = loads(line)
                except ValueError:  # orjson refuses lone surrogates, and both refuse stray bytes
                    record = json.loads(line.decode("utf-8-sig", errors="replace"))
                take(record)
            except UNREADABLE:
                extract.skipped += whole
                extract.cut = not whole
    extract.position = position
