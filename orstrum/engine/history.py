"""Importing the transcripts that are on disk, through the same readers and ledger as the hooks."""

import gc
import itertools
import os
import time
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from msgspec import Struct, field

from orstrum import hosts
from orstrum.core.model.audit import AuditEvent
from orstrum.core.model.policy import Prices
from orstrum.core.model.units import DAY
from orstrum.core.pricing import prices
from orstrum.deferred import filelock
from orstrum.engine import backlogs, projects, repricing, resolving, reviews, sources
from orstrum.engine.backlogs import Backlog, Survey
from orstrum.engine.sources import Transcript
from orstrum.hosts.common.extract import Extract, Spender, pieces
from orstrum.hosts.common.fields import name
from orstrum.hosts.common.folders import Unreadable
from orstrum.invocation import Invocation
from orstrum.policy import discover
from orstrum.posix import workers
from orstrum.posix.workers import Progress
from orstrum.store import audit, cursors, database, ledger, policies
from orstrum.store.database import Database, storable
from orstrum.store.throttle import Pace

LARGE_BYTES = 16 * 2**20  # less is read before a lock and workers could be set up
PIECE_BYTES = 4 * 2**20
ROWS_PER_FILE = 5  # its cursor, session, agent and audit event weigh about as much
TURN_SECONDS = 20
RECENT_SECONDS = 32 * DAY
CACHE_KB = 64 * 2**10  # at most; it holds the index of a million requests' keys
COLLECT_AFTER_OBJECTS = 500_000  # nothing here makes cycles, and the search for them is costly


class Piece(Struct):
    transcript: Transcript
    extract: Extract  # its requests are priced


class Losses(Struct):
    """What this import could not read. Whole bad lines are counted with the cursors."""

    cut_lines: int = 0
    files: Unreadable = field(default_factory=dict)


class _Pricing(Struct, frozen=True):
    """A repository cannot set prices, so the user's own policy prices every project."""

    policy: str  # its hash
    rates: Prices


def main(host: str = "", since: str = "0", *paths: str) -> None:
    """The job that hooks start: one session's files from a time on, or everyone's last month."""
    with database.connect() as db:
        if paths:
            found = [
                Transcript(host, hosts.account(host, Invocation.current()), path) for path in paths
            ]
            update(db, found, since=float(since))
        else:
            update_recent(db)


def import_all(survey: Survey, progress: Progress) -> Losses:
    """Bring all that `report` shows up to date. Only a long import gets a process of its own."""

    def job(progress: Progress) -> Losses:
        with database.connect() as db:
            pricing = _own_pricing(db, Invocation.current())
            losses = _import_and_reprice(db, survey, pricing, progress)
            reviews.update(db, pricing.rates)
            return losses

    return workers.apart(job, progress) if _is_large(survey.backlogs) else job(progress)


def update_recent(db: Database) -> None:
    """Record all that a budget or a month's ceiling needs."""
    update_all(db, changed_since=time.time() - RECENT_SECONDS)
    if not cursors.has_imported(db):
        with db.writing():
            cursors.note_import(db, time.time())


def catch_up(db: Database, caller: Invocation, leaving_out: Container[str]) -> bool:
    """Do what `update_recent` does, if that is little enough for a hook. Otherwise return False."""
    if not cursors.has_imported(db):
        return False
    oldest = time.time() - RECENT_SECONDS
    found = sources.find(caller, cursors.served(db), {})
    recent = sources.changed_since(found, oldest)
    behind = backlogs.among(db, [each for each in recent if each.path not in leaving_out])
    if _is_large(behind):
        return False
    if behind:
        pricing = _own_pricing(db, caller)
        _record(db, _in_turn(backlogs.by_seniority(behind), pricing.rates), pricing, 0)
        projects.assign(db, caller.home)
    return True


def update_all(
    db: Database, *, changed_since: float = 0, progress: Progress | None = None
) -> Losses:
    caller = Invocation.current()
    survey = backlogs.survey(db, caller, changed_since)
    return _import_and_reprice(db, survey, _own_pricing(db, caller), progress)


def update(db: Database, found: list[Transcript], *, since: float = 0) -> Losses:
    """Record what is new in the transcripts, but for requests from before `since`."""
    pricing = _own_pricing(db, Invocation.current())
    behind = backlogs.by_seniority(backlogs.among(db, found))
    return _import(db, behind, pricing, since=since)


def read(backlog: Backlog, rates: Prices, piece_bytes: int) -> Iterator[Piece]:
    """Read a transcript piece by piece. One that cannot be read ends in a piece with a problem.

    An import's workers call this, so the pricing here spares the one process that writes.
    """
    transcript = backlog.transcript
    path = transcript.path
    for extract in pieces(Extract(path, backlog.start, backlog.memo), piece_bytes):
        try:
            hosts.transcripts(transcript.host).read(extract)
        except OSError as error:
            yield Piece(transcript, Extract(path, problem=error.strerror or str(error)))
            return
        for request in extract.requests:
            if not request.session:
                request.session = os.path.basename(path).partition(".")[0]
            if not request.at:
                request.at = sources.modified(path) or time.time()
            if request.model:
                request.nanos = prices.cost(request, rates)
        yield Piece(transcript, extract)


def _is_large(behind: list[Backlog]) -> bool:
    return sum(backlog.unread for backlog in behind) >= LARGE_BYTES


def _import_and_reprice(
    db: Database, survey: Survey, pricing: _Pricing, progress: Progress | None
) -> Losses:
    losses = _import(db, survey.backlogs, pricing, progress=progress)
    losses.files |= survey.unreadable
    repricing.update(db, pricing.policy)
    return losses


def _import(
    db: Database,
    behind: list[Backlog],
    pricing: _Pricing,
    *,
    since: float = 0,
    progress: Progress | None = None,
) -> Losses:
    """`progress` hears the share that is done, and only if there is enough to wait for."""
    if _is_large(behind):
        losses = _import_with_workers(db, behind, pricing, since, progress)
    else:
        losses = _record(db, _in_turn(behind, pricing.rates), pricing, since)
    projects.assign(db, Invocation.current().home)
    return losses


def _import_with_workers(
    db: Database, behind: list[Backlog], pricing: _Pricing, since: float, progress: Progress | None
) -> Losses:
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    db.set_cache(CACHE_KB)
    if progress:
        progress(0)
    work = partial(read, rates=pricing.rates, piece_bytes=PIECE_BYTES)
    with _turn():
        behind = backlogs.still_due(db, behind)
        with workers.results(work, behind) as results:
            if progress:
                results = _watched(results, sum(each.unread for each in behind), progress)
            return _record(db, results, pricing, since, is_large=True)


def _in_turn(behind: list[Backlog], rates: Prices) -> Iterator[Piece]:
    for backlog in behind:
        yield from read(backlog, rates, PIECE_BYTES)


@contextmanager
def _turn() -> Iterator[None]:
    """Wait for another import, though not for ever: two at once only do the work twice."""
    lock = filelock.FileLock(database.location() + ".import", mode=0o600)
    with suppress(filelock.Timeout):
        lock.acquire(timeout=TURN_SECONDS)
    try:
        yield
    finally:
        lock.release()


def _watched(found: Iterator[Piece], total: int, progress: Progress) -> Iterator[Piece]:
    done = 0
    for piece in found:
        done += piece.extract.position - piece.extract.start
        progress(min(done / total, 1))
        yield piece


def _record(
    db: Database, found: Iterable[Piece], pricing: _Pricing, since: float, *, is_large: bool = False
) -> Losses:
    rates = pricing.rates
    losses = Losses()
    pace = Pace(db)
    for (host, account), own in itertools.groupby(found, key=_account):
        for extracts in _batches(own, pace, losses):
            requests = [each for one in extracts for each in one.requests if each.at >= since]
            covered = (span for one in extracts for span in one.coverage(since))
            with pace.writing() as began:
                notes = ledger.record(
                    db, requests, rates, host, name(account), covered, priced=True
                )
                for one in extracts:
                    if not one.problem:  # else it is tried again, and named again
                        cursors.save(db, one.path, one.start, one.position, one.memo, one.skipped)
                duration = time.perf_counter() - began
                audit.append(db, notes, policy=pricing.policy, now=time.time(), duration=duration)
            if is_large:
                reviews.start_on(db, _finished_spenders(notes, extracts[-1]), rates, pace)
    return losses


def _finished_spenders(notes: list[AuditEvent], last: Extract) -> list[Spender]:
    """Those whom a transaction has changed, but for the sessions that the next one goes on with."""
    going_on = {storable(each.session) for each in last.requests if last.unfinished}
    return [(note.session, note.agent) for note in notes if note.session not in going_on]


def _account(piece: Piece) -> tuple[str, str]:
    return piece.transcript.host, piece.transcript.account


def _own_pricing(db: Database, caller: Invocation) -> _Pricing:
    policy = resolving.resolve(db, discover.here("", caller), caller).pin.hash
    return _Pricing(policy, policies.load(db, policy).prices)


def _batches(found: Iterable[Piece], pace: Pace, losses: Losses) -> Iterator[list[Extract]]:
    """The extracts for each transaction. What could not be read goes to `losses`."""
    batch = []
    rows = 0
    for piece in found:
        extract = piece.extract
        losses.cut_lines += extract.cut
        if extract.problem:
            losses.files[extract.path] = extract.problem
        if extract.requests or extract.position != extract.start:
            batch.append(extract)
            rows += len(extract.requests) + ROWS_PER_FILE
        if rows >= pace.rows:
            yield batch
            batch = []
            rows = 0
    if batch:
        yield batch
