"""Importing the transcripts that are on disk, through the same readers and ledger as the hooks."""

from __future__ import annotations

import gc
import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from orstrum import hosts
from orstrum.core.samples import WEEK
from orstrum.engine import pins, repricing
from orstrum.hosts import jsonl
from orstrum.hosts.extract import Extract, pieces
from orstrum.policy import places
from orstrum.store import audit, cursors, database, ledger, policies
from orstrum.store.database import Database, storable
from orstrum.store.pace import Pace

LARGE_BYTES = 16 * 2**20  # less is read before a lock and workers could be set up
PIECE_BYTES = 4 * 2**20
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


def main(host: str = "", since: str = "0", *paths: str) -> None:
    """The job that hooks start: one session's files from a time on, or everyone's last week."""
    with database.connect() as db:
        if paths:
            update(db, {host: paths}, since=float(since))
        else:
            update_week(db)


def update_week(db: Database) -> None:
    """Record all that a budget needs."""
    update_all(db, changed_since=time.time() - WEEK)


def update_all(
    db: Database, *, changed_since: float = 0, progress: Progress | None = None
) -> Losses:
    unreadable: dict[str, str] = {}
    found = {
        host: hosts.transcripts(host).find(hosts.events(host).config_dir(), unreadable)
        for host in hosts.NAMES
    }
    if changed_since:
        found = {host: [p for p in found[host] if _modified(p) >= changed_since] for host in found}
    losses = update(db, found, progress=progress)
    losses.files |= unreadable
    repricing.update(db, _own_policy(db))
    return losses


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
        read = itertools.chain.from_iterable(map(_read, _by_seniority(sources)))
        return _record(db, read, since)

    from orstrum.engine import workers

    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    db.execute(f"PRAGMA cache_size = -{CACHE_KB}")
    if progress:
        progress(0)
    with _turn():
        sources = _by_seniority(_sources(db, found))
        weights = [source.unread for source in sources]
        with workers.results(_read, sources, weights) as results:
            watched = _watched(results, sum(weights), progress) if progress else results
            return _record(db, watched, since)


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


def _by_seniority(sources: list[Source]) -> list[Source]:
    """An original before its copies: a parent before subagents, a session before forks.

    Where a fork begins at the same time as its original, it is likely to be longer or newer.
    """
    ranks = {}
    for host, path, start, memo, unread in sources:
        if not start:  # kept in the memo, so that a reader need not look again
            memo["began"] = jsonl.began(path)
        changed = os.path.getctime(path) if os.path.isfile(path) else 0
        ranks[path] = host, 0 if start else memo["began"], path.count(os.sep), unread, changed
    return sorted(sources, key=lambda source: ranks[source.path])


def _read(source: Source) -> Iterator[Piece]:
    for extract in pieces(Extract(source.path, source.start, source.memo), PIECE_BYTES):
        try:
            hosts.transcripts(source.host).read(extract)
        except OSError as error:
            yield Piece(source.host, extract, error.strerror or str(error))
            return
        for request in extract.requests:
            request.session = request.session or os.path.basename(source.path).partition(".")[0]
            request.at = request.at or _modified(source.path)
        yield Piece(source.host, extract)


def _watched(read: Iterator[Piece], total: int, progress: Progress) -> Iterator[Piece]:
    done = 0
    for piece in read:
        done += piece.extract.position - piece.extract.start
        progress(min(done / total, 1))
        yield piece


def _record(db: Database, read: Iterable[Piece], since: float) -> Losses:
    policy = _own_policy(db)
    rates = policies.load(db, policy).prices
    losses, pace = Losses(), Pace(db)
    for host, extracts in _batches(read, pace, losses):
        requests = [each for extract in extracts for each in extract.requests if each.at >= since]
        with pace.writing() as began:
            notes = ledger.record(db, requests, rates, host, hosts.account(host))
            for each in extracts:
                cursors.save(db, each.path, each.start, each.position, each.memo, each.skipped)
            duration = time.perf_counter() - began
            audit.append(db, notes, policy=policy, now=time.time(), duration=duration)
    return losses


def _own_policy(db: Database) -> str:
    """A repository cannot set prices, so the user's own policy prices every project."""
    return pins.resolve(db, places.here(""))[0].hash


def _batches(
    read: Iterable[Piece], pace: Pace, losses: Losses
) -> Iterator[tuple[str, list[Extract]]]:
    """One host's extracts for each transaction. What could not be read goes to `losses`."""
    for host, own in itertools.groupby(read, key=lambda piece: piece.host):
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
