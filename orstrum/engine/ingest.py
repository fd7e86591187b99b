"""Bringing the ledger up to date from a live session's transcripts, with the work capped."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct, field
from msgspec.structs import replace

from orstrum import hosts
from orstrum.core import lifecycle
from orstrum.core.ceilings import reservations, tools
from orstrum.core.model.audit import AuditEvent
from orstrum.core.model.call import Call
from orstrum.core.model.event import (
    AgentEnd,
    BeforeCall,
    End,
    Event,
    Origin,
    Prompt,
    Response,
    Sample,
    Start,
    Step,
    TurnEnd,
)
from orstrum.core.model.request import Request
from orstrum.core.model.reservation import Stage
from orstrum.core.model.units import HOUR
from orstrum.core.model.window import Billing
from orstrum.core.state import State
from orstrum.engine import git, history, jobs, lag
from orstrum.engine.visit import Visit
from orstrum.hosts.common.extract import Extract
from orstrum.hosts.common.fields import name
from orstrum.store import cursors, ledger, policies
from orstrum.store.book import StoredBook
from orstrum.store.database import Database
from orstrum.store.ledger_sums import StoredLedger
from orstrum.store.sessions import Followed, SessionRecord

MAX_BYTES = 16 * 2**20  # per event; a larger backlog is left to the history import
TAIL_BYTES = 256 * 2**10
IMPORT_SECONDS = 20
CATCH_UP_SECONDS = 60  # between two searches for other sessions' transcripts
FOLLOW_SECONDS = HOUR  # after a subagent was last heard from
SETTLE_SECONDS = 5  # after it ended
SEARCH_SECONDS = 60  # after a subagent's response that no followed transcript holds


class Read(Struct, frozen=True):
    extract: Extract
    size: int
    skipped_ahead: bool  # only the tail was read, so the cursor must stay where it is
    is_repeat: bool  # the file is read again from its start, so its failed calls are known


class News(Struct):
    """What has been read for one event, before its transaction."""

    paths: list[str] = field(default_factory=list)  # to be followed from now on
    reads: list[Read] = field(default_factory=list)
    import_started: bool = False


def read(visit: Visit, db: Database, record: SessionRecord, state: State, event: Event) -> News:
    """Read what is new in the session's transcripts. Not within a transaction."""
    lag.await_response(db, state, event)
    news = News(_paths(record, state, event))
    reader = hosts.transcripts(record.host)
    followed = dict.fromkeys(news.paths, Followed()) | record.transcripts.followed
    sizes = {path: reader.size(path) for path in followed}
    changed = {path: size for path, size in sizes.items() if size != followed[path].size}
    news.import_started = _import_history(visit, db, record, state, event, changed)

    budget = MAX_BYTES
    for path in changed:
        if budget <= 0:
            break
        extract = Extract(path, *cursors.load(db, path))
        behind = sizes[path] - extract.start > MAX_BYTES
        if behind:
            # The newest lines matter now, and it does no harm that the import reads them again.
            extract.start = extract.position = sizes[path] - TAIL_BYTES
        reader.read(extract)
        budget -= extract.position - extract.start
        is_repeat = extract.start == 0 and followed[path].size > 0
        news.reads.append(Read(extract, sizes[path], behind, is_repeat))
    _name_branch(news, event, state.session.life.started_at or state.now)
    return news


def _name_branch(news: News, event: Event, started_at: float) -> None:
    """Some hosts record no branch. What is checked out now says nothing of earlier history."""
    found = (request for each in news.reads for request in each.extract.requests)
    requests = [*event.requests, *found]
    unnamed = [each for each in requests if not each.branch and not 0 < each.at < started_at]
    branch = name(git.branch_of(event.cwd)) if unnamed else ""
    for request in unnamed:
        request.branch = branch


def record(
    db: Database, session: SessionRecord, event: Event, news: News, now: float
) -> tuple[Event, list[AuditEvent]]:
    """Record the new spend. Return the event with what the transcripts add to it."""
    _follow(session, event, news, now)
    prices = policies.load(db, session.pin.hash).prices
    reads = [each for each in news.reads if _advance_cursor(db, each)]
    extracts = [each.extract for each in reads]
    requests = [*event.requests, *tools.fees(prices, event, now)]
    reports = list(event.reports)
    for extract in extracts:
        requests += extract.requests
        reports += extract.reports

    # A fork's transcript begins with a copy of the original's, and that cost stays the original's.
    forked_at = _forked_at(session, event, now)
    requests = [request for request in requests if not 0 < request.at < forked_at]
    _fill_in(requests, session, event, now)
    covered = [span for extract in extracts for span in extract.coverage(forked_at)]
    trail = []
    if requests or covered:
        trail = ledger.record(db, requests, prices, session.host, session.account, covered)
    if completed := list(_completed(db, session, event)):
        trail += ledger.record(db, completed, prices, session.host, session.account)

    missed = _missed_calls(event, reads)
    return replace(event, requests=requests, reports=reports, missed=missed), trail


def _fill_in(requests: list[Request], session: SessionRecord, event: Event, now: float) -> None:
    """Give each request what only the live session knows about it."""
    on_api = (session.state.usage.billing or event.billing) == Billing.API
    for request in requests:
        request.session = request.session or event.session
        request.at = request.at or now
        request.plan = request.plan and not on_api


def _missed_calls(event: Event, reads: list[Read]) -> Sequence[Call]:
    """The agent's failed calls that no hook has seen, as its own transcript shows them."""
    if isinstance(event.kind, BeforeCall | Step | Sample):
        for each in reads:
            if each.extract.path == event.transcript and not each.is_repeat:
                return each.extract.missed
    return event.missed


def _paths(record: SessionRecord, state: State, event: Event) -> list[str]:
    """The transcripts that this event brings into view."""
    reader = hosts.transcripts(record.host)
    followed = record.transcripts.followed
    paths = []
    if _misses_subagent(state, event):
        paths = [path for main in record.transcripts.mains for path in reader.of_session(main)]
    if not event.transcript:
        return paths
    # Where the state was lost, the main transcript is first met in the middle of its session.
    if isinstance(event.kind, Start) or not (event.agent or event.transcript in followed):
        return paths + reader.of_session(event.transcript)
    return [*paths, event.transcript]


def _misses_subagent(state: State, event: Event) -> bool:
    """Whether to search for the transcript of a subagent that the gate has seen and no hook has.

    The search must come before the book gives up on a response, or that would count twice.
    """
    if not lifecycle.has_gate(state.session.life, event):
        return False
    may_be_last_event = isinstance(event.kind, TurnEnd | End | Sample)
    return any(
        entry.agent and (may_be_last_event or state.now - entry.at > SEARCH_SECONDS)
        for entry in reservations.of_session(state.spender, Stage.SETTLED)
    )


def _import_history(
    visit: Visit,
    db: Database,
    record: SessionRecord,
    state: State,
    event: Event,
    sizes: dict[str, int],
) -> bool:
    """Leave to the history import what is too much for a hook. Say whether an import has run."""
    backlog = sum(size - cursors.load(db, path)[0] for path, size in sizes.items())
    behind = (
        backlog > MAX_BYTES and abs(state.now - record.transcripts.imported_at) > IMPORT_SECONDS
    )
    if behind:
        visit.require_own_process()  # the bridge could not start the import
        since = str(_forked_at(record, event, state.now))
        # The user waits for the import only if a ceiling depends on its result.
        wait = IMPORT_SECONDS if state.policy.ceilings.is_set else 0
        visit.start_job("orstrum.engine.history", record.host, since, *sizes, wait_seconds=wait)

    # A budget or a day's ceiling also counts sessions that no hook has seen.
    is_stale = abs(state.now - record.transcripts.imported_at) > CATCH_UP_SECONDS
    is_due = isinstance(event.kind, Start) or (isinstance(event.kind, Prompt | Step) and is_stale)
    if not (is_due and state.policy.counts_other_sessions):
        return behind
    own = {*sizes, *record.transcripts.followed}
    if isinstance(event.kind, Step):
        visit.do_after_reply(partial(_catch_up_in_mid_turn, visit, own))
    elif not history.catch_up(db, visit.caller, leaving_out=own):
        must_wait = state.policy.ceilings.has_periods or not cursors.has_imported(db)
        visit.start_job("orstrum.engine.history", wait_seconds=IMPORT_SECONDS if must_wait else 0)
    return True


def _catch_up_in_mid_turn(visit: Visit, own: set[str]) -> None:
    """The search alone takes most of a second in a long history, so no step waits for it."""
    with visit.connect() as db:
        if not history.catch_up(db, visit.caller, leaving_out=own):
            jobs.start("orstrum.engine.history", env=visit.caller.variables)


def _follow(session: SessionRecord, event: Event, news: News, now: float) -> None:
    """Update which transcripts the session follows, and the size at which each was read."""
    transcripts = session.transcripts
    followed = transcripts.followed
    if news.import_started:
        transcripts.imported_at = now
    if news.paths or news.reads:
        read = {each.extract.path for each in news.reads}
        for path, each in list(followed.items()):
            if each.until is not None and now > each.until and path not in read:
                del followed[path]
    for path in news.paths:
        followed.setdefault(path, Followed())
    for each_read in news.reads:
        followed.setdefault(each_read.extract.path, Followed()).size = each_read.size
    if event.transcript in followed and followed[event.transcript].until is not None:
        seconds = SETTLE_SECONDS if isinstance(event.kind, AgentEnd) else FOLLOW_SECONDS
        followed[event.transcript].until = round(now + seconds) if event.agent else None


def _advance_cursor(db: Database, read: Read) -> bool:
    """Move a transcript's cursor. False if another event has taken in the same lines meanwhile."""
    extract = read.extract
    if read.skipped_ahead or extract.problem:
        return True
    position = cursors.load(db, extract.path)[0]
    if extract.start and position >= extract.position and position != extract.start:
        return False
    cursors.save(db, extract.path, extract.start, extract.position, extract.memo, extract.skipped)
    return True


def _forked_at(session: SessionRecord, event: Event, now: float) -> float:
    if event.origin == Origin.FORK:
        return now
    forked_at = session.state.life.forked_at
    return forked_at if forked_at <= now else 0  # the clock may have been set back


def _completed(db: Database, session: SessionRecord, event: Event) -> Iterator[Request]:
    """The ledger's rows for which the request gate has counted more output, with that count.

    The host can write a response to its transcript while it still streams, and never correct it.
    """
    if not lifecycle.has_gate(session.state.life, event):
        return
    recorded = StoredLedger(db, session.id, session.account)
    for entry in StoredBook(db).entries():
        counted = entry.response
        is_answered_now = entry.stage == Stage.IN_FLIGHT and entry.agent == event.agent
        if is_answered_now and isinstance(event.kind, Response):
            counted = event.kind.usage
        if entry.session != session.id or counted is None:
            continue
        later_rows = recorded.count(session.id, entry.agent) - entry.ordinal
        if later_rows < 0:
            continue  # the ledger does not hold this response yet
        # Of these rows, the oldest is the entry's own.
        for written in ledger.recent(db, session.id, entry.agent, later_rows + 1)[:1]:
            if written.prompt == counted.prompt and written.output < counted.output:
                written.output = counted.output
                yield written
