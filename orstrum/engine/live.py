"""One event of a live session: read, decide, commit.

Every other session waits for the transaction, so whatever can be slow is done before it: the
policy's files, the transcripts and git.
"""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orstrum.core import decide, detectors, outbox
from orstrum.core.decide import overrides
from orstrum.core.model.audit import AuditEvent
from orstrum.core.model.event import Event, Sample
from orstrum.core.model.verdict import Verdict
from orstrum.engine import ingest, jobs, loading, pinning
from orstrum.engine.git import GitWorkspace
from orstrum.engine.pinning import Pinning
from orstrum.store import database, policies, sessions
from orstrum.store.database import Database
from orstrum.store.sessions import SessionRecord


@dataclass(frozen=True)
class Prepared:
    record: SessionRecord  # as it was before the transaction, or a new one
    pinning: Pinning
    transcripts: ingest.News
    workspace: GitWorkspace


def handle(event: Event, news: Sequence[AuditEvent] = ()) -> Verdict:
    """Apply the rules to an event. `news` goes on record, and the user is told of it."""
    began = time.perf_counter()
    with database.connect() as db:
        prepared = _prepare(db, event)
        with db.writing():
            verdict = _apply(db, event, prepared, news, began)
    if verdict.refresh_usage:
        jobs.start("orstrum.engine.refresh", event.host.name, event.account)
    return verdict


def _prepare(db: Database, event: Event) -> Prepared:
    record = sessions.load(db, event.session)
    pinned = pinning.prepare(db, record, event)
    if record is None:
        record = SessionRecord(event.session, event.host.name, event.account, pinned.pin)
    state = loading.for_event(db, replace(record, pin=pinned.pin), event, time.time()).state
    transcripts = ingest.read(db, record, state, event)

    started_at = record.state.life.started_at or state.now
    workspace = GitWorkspace(started_at, os.environ, str(Path.home()))
    state.workspace = workspace
    detectors.rehearse(state.watch, event)
    workspace.freeze()
    return Prepared(record, pinned, transcripts, workspace)


def _apply(
    db: Database, event: Event, prepared: Prepared, news: Sequence[AuditEvent], began: float
) -> Verdict:
    now = time.time()
    record = sessions.load(db, event.session) or prepared.record
    policy_before = policies.load(db, record.pin.hash)
    outbox.notify(record.state.outbox, *(each.reason for each in news))
    trail = [*news, *pinning.apply(db, record, prepared.pinning)]
    event, spend = ingest.record(db, record, event, prepared.transcripts, now)

    loaded = loading.for_event(db, record, event, now)
    loaded.state.workspace = prepared.workspace
    if prepared.pinning.is_due:
        overrides.adopt_policy(loaded.state, policy_before)
    verdict = decide.decide(loaded.state, event)
    if not isinstance(event.kind, Sample):
        record.seen_at = now
    loading.save(db, loaded, [*trail, *spend, *verdict.audit], time.perf_counter() - began)
    return verdict
