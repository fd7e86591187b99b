"""Importing the transcripts that are on disk, through the same readers and ledger as the hooks."""

from __future__ import annotations

import copy
import gc
import itertools
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import orjson

from orstrum import hosts
from orstrum.core.samples import WEEK
from orstrum.engine import pins
from orstrum.hosts import jsonl
from orstrum.hosts.extract import Extract
from orstrum.policy import places
from orstrum.store import audit, cursors, database, ledger, policies
from orstrum.store.database import Database, storable

LARGE_BYTES = 16 * 2**20  # less is read before a lock and workers could be set up
PIECE_BYTES = 4 * 2**20
# The rows in a transaction, the rest after it as a share of its time, and the log's pages between
# checkpoints. A hook would do the checkpoint itself at 1,000.
ALONE, BESIDE_HOOKS = (4000, 0.05, 2500), (300, 1.5, 500)
ROWS_PER_FILE = 5  # its cursor, session, agent and audit event weigh about as much
TURN_SECONDS = 20
CACHE_KB = 8 * 2**10
COLLECT_AFTER_OBJECTS = 100_000  # nothing here makes cycles, and the search for them is costly

Progress = Callable[[float], None]


class Source(NamedTuple):
    """A transcript that has more to read."""

    host: str
    path: str
    start: int
    memo: dict[str, Any]
    unread: int


class Piece(NamedTuple):
    host: str
    extract: Extract
    error: str = ""  # why the transcript could not be read


class Losses:
    """What this import could not read. Whole bad lines are counted with the cursors."""

    def __init__(self) -> None:
        self.cut_lines = 0
        self.files: dict[str, str] = {}  # with the reason for each


class Pace:
    """The size of each transaction, and the rest after it in which a waiting hook gets its turn."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self._set(*ALONE)
        self.rested_at = 0.0
        self.version = self._version()

    @contextmanager
    def writing(self) -> Iterator[float]:
        time.sleep(max(0, self.rested_at - time.perf_counter()))
        with self.db.writing():
            began = time.perf_counter()
            yield began
        ended = time.perf_counter()
        if self._version() != self.version:  # someone else has written, so a session is at work
            self._set(*BESIDE_HOOKS)
        self.rested_at = ended + (ended - began) * self.rest_share

    def _set(self, rows: int, rest_share: float, log_pages: int) -> None:
        self.rows, self.rest_share = rows, rest_share
        self.db.execute(f"PRAGMA wal_autocheckpoint = {log_pages}")

    def _version(self) -> int:
        return int(self.db.execute("PRAGMA data_version").fetchone()[0])


def main(host: str = "", since: str = "0", *paths: str) -> None:
    """The job that hooks start: one session's files from a time on, or everyone's last week."""
    found: Mapping[str, Sequence[str]] = {host: paths}
    if not paths:
        oldest = time.time() - WEEK
        found = {
            name: [path for path in every if _modified(path) >= oldest]
            for name, every in on_disk([host] if host else hosts.NAMES).items()
        }
    with database.connect() as db:
        update(db, found, since=float(since))


def on_disk(names: Iterable[str]) -> dict[str, list[str]]:
    return {host: hosts.transcripts(host).find() for host in names}


def update(
    db: Database,
    found: Mapping[str, Sequence[str]],
    *,
    since: float = 0,
    progress: Progress | None = None,
) -> Losses:
    """Record what is new in each host's transcripts, but for requests from before `since`.

    `progress` hears the share that is done, and only if there is enough to wait for.
    """
    sources = _sources(db, found)
    if sum(source.unread for source in sources) < LARGE_BYTES:
        pieces = (piece for source in sorted(sources, key=_seniority) for piece in _read(source))
        return _record(db, pieces, since)

    from orstrum.engine import workers

    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    db.execute(f"PRAGMA cache_size = -{CACHE_KB}")
    if progress:
        progress(0)
    with _turn():
        sources = sorted(_sources(db, found), key=_seniority)
        weights = [source.unread for source in sources]
        with workers.results(_read, sources, weights) as read:
            return _record(db, _watched(read, sum(weights), progress) if progress else read, since)


@contextmanager
def _turn() -> Iterator[None]:
    """Wait for another import, though not for ever: two at once only do the work twice."""
    from filelock import FileLock, Timeout

    lock = FileLock(database.location() + ".import", mode=0o600)
    with suppress(Timeout):
        lock.acquire(timeout=TURN_SECONDS)
    try:
        yield
    finally:
        lock.release()


def _sources(db: Database, found: Mapping[str, Sequence[str]]) -> list[Source]:
    positions, sources = cursors.positions(db), []
    for host, paths in found.items():
        measure = hosts.transcripts(host).size
        for path in paths:
            size, start = measure(path), positions.get(storable(path), 0)
            if size and size != start:
                start, memo = cursors.load(db, path) if start else (0, {})
                unread = size - start if size >= start else size
                sources.append(Source(host, path, start, memo, unread))
    return sources


def _seniority(source: Source) -> tuple[object, ...]:
    """Sorts an original before its copies: a parent before subagents, a session before forks.

    Where a fork begins at the same time as its original, it is likely to be longer or newer.
    """
    began = 0.0
    if not source.start:  # kept, so that a reader need not look again
        began = source.memo["began"] = jsonl.began(source.path, orjson.loads)
    changed = os.path.getctime(source.path) if os.path.isfile(source.path) else 0
    return source.host, began, source.path.count(os.sep), source.unread, changed


def _read(source: Source) -> Iterator[Piece]:
    """A transcript's news in pieces, so that no file is ever held whole."""
    extract = Extract(source.path, source.start, source.memo)
    while True:
        extract.limit = extract.start + PIECE_BYTES
        try:
            hosts.transcripts(source.host).read(extract, orjson.loads)
        except (OSError, sqlite3.Error) as error:
            yield Piece(source.host, extract, getattr(error, "strerror", None) or str(error))
            return
        for request in extract.requests:
            request.session = request.session or os.path.basename(source.path).partition(".")[0]
            request.at = request.at or _modified(source.path)
        yield Piece(source.host, extract)
        if not extract.unfinished:
            return
        # The piece that was handed on must keep the memo of its own position.
        extract = Extract(source.path, extract.position, copy.deepcopy(extract.memo))


def _watched(pieces: Iterator[Piece], total: int, progress: Progress) -> Iterator[Piece]:
    done = 0
    for piece in pieces:
        done += piece.extract.position - piece.extract.start
        progress(min(done / total, 1))
        yield piece


def _record(db: Database, pieces: Iterable[Piece], since: float) -> Losses:
    # A repository cannot set prices, so the user's own policy prices every project.
    policy = pins.resolve(db, places.here(""))[0]["hash"]
    rates = policies.load(db, policy)["prices"]
    if ledger.newly_priced(db, rates):
        with db.writing():
            audit.append(db, ledger.reprice(db, rates), policy=policy, now=time.time(), duration=0)

    losses, pace = Losses(), Pace(db)
    for host, extracts in _batches(pieces, pace, losses):
        requests = [each for extract in extracts for each in extract.requests if each.at >= since]
        with pace.writing() as began:
            notes = ledger.record(db, requests, rates, host, hosts.events(host).account())
            for each in extracts:
                cursors.save(db, each.path, each.start, each.position, each.memo, each.skipped)
            duration = time.perf_counter() - began
            audit.append(db, notes, policy=policy, now=time.time(), duration=duration)
    return losses


def _batches(
    pieces: Iterable[Piece], pace: Pace, losses: Losses
) -> Iterator[tuple[str, list[Extract]]]:
    """One host's extracts for each transaction. What could not be read goes to `losses`."""
    for host, own in itertools.groupby(pieces, key=lambda piece: piece.host):
        batch, rows = [], 0
        for _, extract, error in own:
            losses.cut_lines += extract.cut
            if error:
                losses.files[extract.path] = error
            elif extract.requests or extract.position != extract.start:
                batch.append(extract)
                rows += len(extract.requests) + ROWS_PER_FILE
            if rows >= pace.rows:
                yield host, batch
                batch, rows = [], 0
        if batch:
            yield host, batch


def _modified(path: str) -> float:
    """A source that is no file counts as new."""
    try:
        return os.path.getmtime(path)
    except OSError:
        return time.time()
