"""Bringing the ledger up to date from a live session's transcripts, with the work capped."""

from __future__ import annotations

import time

from orstrum import hosts
from orstrum.core import ceilings, tool_ceilings
from orstrum.core.model.text import plain
from orstrum.core.pricing import prices
from orstrum.hosts.common import jsonl
from orstrum.hosts.common.extract import Extract
from orstrum.store import cursors, ledger, sessions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event, Note
    from orstrum.core.model.policy import Policy
    from orstrum.hosts.contract import Transcripts
    from orstrum.store.database import Database
    from orstrum.store.sessions import Stored

MAX_BYTES = 4 * 2**20  # per event; a larger backlog is left to the history import
TAIL_BYTES = 256 * 2**10
WAIT_SECONDS = 0.25
IMPORT_SECONDS = 20
FOLLOW_SECONDS = 3600  # after a subagent was last heard from
SETTLE_SECONDS = 5  # after it ended
FOREVER = 1e11

ASSUMED_PRICE = (
    "Orstrum has no price for {model}, and assumes that of a similar or dear model. Set it under"
    " prices.models in your own policy file."
)


def await_response(db: Database, policy: Policy, stored: Stored, event: Event) -> None:
    """Give a lagging transcript a moment, where a decision hangs on what it has yet to show."""
    if (
        event.prolonged
        and event.host.transcript_lags
        and ceilings.any_set(policy)
        and not event.meter
    ):
        time.sleep(WAIT_SECONDS)  # a response without calls has no mark to look for
    if not (event.marker and event.transcript) or stored.state.unmetered:
        return
    if not event.rate_limited:
        if not ceilings.any_set(policy) or (event.meter and event.meter.latest):
            return
        agent = sessions.load_agent(db, event.session, event.agent)
        if agent.estimate_nanos and not agent.closing_under:
            return
    deadline = time.monotonic() + WAIT_SECONDS
    marker = event.marker.encode(errors="replace")
    while marker not in jsonl.tail(event.transcript, TAIL_BYTES) and time.monotonic() < deadline:
        time.sleep(0.01)


def catch_up(db: Database, policy: Policy, stored: Stored, event: Event, now: float) -> bool:
    """Have the history import read what no hook should, and say whether it was started."""
    budgeted = event.kind in ("start", "prompt") and policy.budget.is_set
    imported = budgeted and sessions.load_account(db, event.account).imported_at
    from_all = budgeted and (event.kind == "start" or not imported)  # `reload` can set a budget
    paths = _transcripts(stored, event)
    reader = hosts.transcripts(event.host.name)
    behind = sum(reader.size(path) - cursors.load(db, path)[0] for path in paths) > MAX_BYTES
    if not from_all and (not behind or abs(now - stored.state.imported_at) < IMPORT_SECONDS):
        return False
    from orstrum.engine import jobs

    # Only a limit that hangs on the result is worth the user's wait.
    if behind:
        since = str(now if event.origin == "fork" else stored.state.forked_at)
        wait = IMPORT_SECONDS if ceilings.any_set(policy) else 0
        jobs.start("orstrum.engine.history", event.host.name, since, *paths, wait_seconds=wait)
    if from_all:
        jobs.start("orstrum.engine.history", wait_seconds=0 if imported else IMPORT_SECONDS)
    return True


def take(db: Database, policy: Policy, stored: Stored, event: Event, now: float) -> list[Note]:
    """Record the session's new spend, and add what its transcripts say of usage to the event."""
    session = stored.state
    _follow(stored, event, now)
    requests = [*event.requests, *tool_ceilings.fees(policy, event, now)]
    reader, budget = hosts.transcripts(stored.host), MAX_BYTES
    extracts = []
    for path, (seen, until) in list(stored.followed.items()):
        if (size := reader.size(path)) == seen:
            if now > until:
                del stored.followed[path]
        elif budget > 0:
            extract = _read(db, reader, path, size)
            budget -= extract.position - extract.start
            extracts.append(extract)
            requests += extract.requests
            event.reports = [*event.reports, *extract.reports]
            is_reread = extract.start == 0 and seen > 0  # its failed calls are old news
            if path == event.transcript and event.kind in ("gate", "step") and not is_reread:
                event.missed = extract.missed
            stored.followed[path][0] = size
    # A fork's transcript begins with a copy of the original's, which keeps that cost.
    requests = [request for request in requests if not 0 < request.at < session.forked_at]
    if not requests and not any(extract.covered for extract in extracts):
        return []
    for request in requests:
        request.session, request.at = request.session or event.session, request.at or now
        request.plan = request.plan and (session.billing or event.billing) != "api"
    for model in {request.model for request in requests} - {"", *session.assumed}:
        basis = prices.basis(model, policy.prices)
        session.user_priced = session.user_priced or basis == "user"
        if basis == "assumed":
            session.assumed.append(model)
            session.notices.append(ASSUMED_PRICE.format(model=plain(model)))
    covered = (span for extract in extracts for span in extract.coverage(session.forked_at))
    return ledger.record(db, requests, policy.prices, stored.host, stored.account, covered)


def complete(db: Database, policy: Policy, stored: Stored, event: Event) -> list[Note]:
    """A response that was written while it still streamed can lack its output for good."""
    latest = event.meter.latest if event.meter and event.kind == "step" else None
    if latest is None:
        return []
    for written in ledger.recent(db, stored.id, event.agent, 1):
        if written.output < latest.output and any(call.id in written.calls for call in event.calls):
            written.output = latest.output
            return ledger.record(db, [written], policy.prices, stored.host, stored.account)
    return []


def _transcripts(stored: Stored, event: Event) -> list[str]:
    if not event.transcript:
        return []
    # Where the state was lost, the main transcript is first met in the middle of its session.
    if event.kind == "start" or not (event.agent or event.transcript in stored.followed):
        return hosts.transcripts(event.host.name).of_session(event.transcript)
    return [event.transcript]


def _follow(stored: Stored, event: Event, now: float) -> None:
    for path in _transcripts(stored, event):
        stored.followed.setdefault(path, [-1, 0])
    if event.transcript:
        seconds = SETTLE_SECONDS if event.kind == "agent_end" else FOLLOW_SECONDS
        entry = stored.followed[event.transcript]
        if entry[1] != FOREVER:
            entry[1] = round(now + seconds) if event.agent else FOREVER


def _read(db: Database, reader: Transcripts, path: str, size: int) -> Extract:
    extract = Extract(path, *cursors.load(db, path))
    behind = size - extract.start > MAX_BYTES
    if behind:
        # The newest lines matter now, and it does no harm that the import reads them again.
        extract.start = extract.position = size - TAIL_BYTES
    reader.read(extract)
    if not (behind or extract.problem):
        cursors.save(db, path, extract.start, extract.position, extract.memo, extract.skipped)
    return extract
