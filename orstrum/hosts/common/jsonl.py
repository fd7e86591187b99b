"""Reading a JSON Lines transcript from a saved position, whether or not it is compressed."""

import gzip
import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase, BytesIO
from itertools import islice
from typing import Any, BinaryIO

import msgspec

from orstrum.hosts.common.extract import Extract
from orstrum.hosts.common.fields import epoch
from orstrum.hosts.common.folders import READABLE_ARCHIVES

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Binary = BinaryIO | BufferedIOBase
Take = Callable[[bytes], None]

BUFFER_BYTES = 2**18
BATCH_BYTES = 2**22  # of a file that is read in one go, this much is held at a time
MAX_LINE_BYTES = 2**26  # a longer line is skipped unread, which bounds memory
SHORT_LINE_BYTES = 200
HEAD_BYTES = 2**9
TAIL_BYTES = 2**11
HEAD_LINES = 32
NEWLINE = ord("\n")
BRACE = ord("{")
OPENING = re.compile(rb'\{"')
MAX_OPENINGS = 100  # that are tried in a broken line
# What parsing a line, or using its fields, raises if it is not what the reader expects.
UNREADABLE = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)


def parse(line: bytes) -> Any:
    try:
        return msgspec.json.decode(line)
    except (msgspec.DecodeError, UnicodeError):  # real text has lone surrogates and stray bytes
        return json.loads(line.decode("utf-8-sig", errors="replace"))


def record(line: bytes) -> dict[str, Any]:
    parsed = parse(line)
    if not isinstance(parsed, dict):
        raise TypeError("not a record")
    return parsed


def size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except (OSError, ValueError):
        return 0


@contextmanager
def open_bytes(path: str) -> Iterator[Binary]:
    """A file's content, unpacked if it is compressed. A damaged archive raises OSError."""
    try:
        if path.endswith(".zst"):
            with zstd.ZstdFile(path) as unpacked:
                yield unpacked
        elif path.endswith(".gz"):
            with gzip.GzipFile(path) as unzipped:
                yield unzipped
        else:
            with open(path, "rb") as file:
                yield file
    except (EOFError, zlib.error, zstd.ZstdError, gzip.BadGzipFile) as error:
        raise OSError(0, "the archive is damaged or cut short", path) from error


def tail(path: str, length: int) -> bytes:
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        file.seek(max(0, size(path) - length))
        return file.read()


def first_record(path: str) -> dict[str, Any]:
    """The first line's record, which is empty if it cannot be read."""
    with suppress(OSError, *UNREADABLE), open_bytes(path) as file:
        return record(file.readline(MAX_LINE_BYTES))
    return {}


def began(path: str) -> float:
    """The time of the first record that has one, or 0."""
    with suppress(OSError, *UNREADABLE), open_bytes(path) as file:
        for _ in range(HEAD_LINES):
            line = file.readline(BUFFER_BYTES)
            if b'"timestamp"' in line and (at := epoch(parse(line).get("timestamp"))):
                return at
    return 0


def read(extract: Extract, needle: bytes, take: Callable[[dict[str, Any]], None]) -> None:
    """As `read_lines`, for a reader that takes each line as a dictionary."""
    read_lines(extract, needle, lambda line: take(record(line)))


def read_lines(extract: Extract, needle: bytes, take: Take, bulky: bytes = b"") -> None:
    """Pass `take` each line that holds `needle`, and count the lines that are broken.

    A line with `bulky` near its start is searched only near its end.
    """
    end = size(extract.path)
    if end < extract.start:  # it was rewritten, and what is read again will not count again
        _start_over(extract)
    extract.position = extract.start
    if end == extract.start:
        return
    if extract.path.endswith(READABLE_ARCHIVES):
        with open_bytes(extract.path) as unpacked:
            _read_whole(extract, unpacked, needle, take, bulky)
        return
    with open(extract.path, "rb", buffering=min(end - extract.start + 1, BUFFER_BYTES)) as file:
        encoding = json.detect_encoding(os.pread(file.fileno(), 4, 0))
        if not encoding.startswith("utf-8"):  # an editor or PowerShell has saved it again
            text = file.read().decode(encoding, errors="replace")
            _read_whole(extract, BytesIO(text.encode()), needle, take, bulky)
            return
        file.seek(extract.start)
        lines, length = _sift(file, extract.limit - extract.start, needle, bulky)
    extract.position += length
    extract.unfinished = extract.position >= extract.limit
    _parse_each(extract, lines, needle, take)


def _start_over(extract: Extract) -> None:
    if extract.start:
        extract.start = 0
        extract.memo.clear()


def _read_whole(extract: Extract, file: Binary, needle: bytes, take: Take, bulky: bytes) -> None:
    """Read a file that nothing appends to, and whose positions are not those of its lines."""
    _start_over(extract)
    extract.position = 0
    length = BATCH_BYTES
    while length >= BATCH_BYTES:
        lines, length = _sift(file, BATCH_BYTES, needle, bulky)
        _parse_each(extract, lines, needle, take)
    extract.position = size(extract.path)


def _sift(
    file: Binary, enough: float, needle: bytes, bulky: bytes
) -> tuple[list[tuple[bytes, bool]], int]:
    """The lines that must be parsed, each marked as wanted or not, and the bytes of whole lines.

    Sifting and parsing by turns would keep driving each other out of the processor's cache.
    """
    kept = []
    passed = 0
    while passed < enough and (line := file.readline(MAX_LINE_BYTES)):
        length = len(line)
        if length == MAX_LINE_BYTES:
            while line and line[-1] != NEWLINE:
                line = file.readline(BUFFER_BYTES)
                length += len(line)
            line = b"?" + line[-1:]  # stands for it, and is counted as broken
        is_bulky = length > TAIL_BYTES and bulky and line.find(bulky, 0, HEAD_BYTES) >= 0
        if (line[-TAIL_BYTES:] if is_bulky else line).rfind(needle) >= 0:
            kept.append((line, True))
        elif length > SHORT_LINE_BYTES and line[0] == BRACE and line[-2:] == b"}\n":
            pass  # most bytes are in such lines, which need only look like records
        elif line.strip():
            kept.append((line, False))
        if line[-1] != NEWLINE:  # its writer may be adding the rest just now
            break
        passed += length
    return kept, passed


def _parse_each(
    extract: Extract, lines: list[tuple[bytes, bool]], needle: bytes, take: Take
) -> None:
    for line, wanted in lines:
        try:
            if wanted:
                take(line)
            else:
                record(line)
        except UNREADABLE:
            if line[-1] == NEWLINE:
                extract.skipped += 1
                _salvage(line, needle, take)
            else:
                extract.cut = True


def _salvage(line: bytes, needle: bytes, take: Take) -> None:
    """A host that is killed can leave a line unfinished, and its next record then joins that."""
    if start := _start_of_last_record(line):
        for part in (line[:start], line[start:]):
            if needle in part:
                with suppress(*UNREADABLE):
                    take(part)


def _start_of_last_record(line: bytes) -> int:
    """Where the whole record that ends a line begins, or 0. A nested one leaves braces over."""
    for opening in islice(OPENING.finditer(line, 1), MAX_OPENINGS):
        with suppress(*UNREADABLE):
            msgspec.json.decode(memoryview(line)[opening.start() :], type=msgspec.Raw)
            return opening.start()
    return 0
