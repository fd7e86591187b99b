"""One event of a live session: read, decide, commit.

Every other session waits for the transaction, so whatever can be slow is done before it: the
policy's files, the transcripts, git and a team's server.
"""

import time
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from orstrum import processes
from orstrum.core import decide, detectors, lifecycle, outbox
from orstrum.core.decide import overrides, questions
from orstrum.core.model.audit import AuditEvent
from orstrum.core.model.event import BeforeCall, BeforeRequest, End, Event, Origin, Response, Sample
from orstrum.core.model.policy import Policy
from orstrum.core.model.verdict import Verdict, Wait
from orstrum.engine import (
    earlier_stops,
    exporting,
    family,
    ingest,
    loading,
    notify,
    pinning,
    runs,
    team,
    terminals,
)
from orstrum.engine.git import GitWorkspace
from orstrum.engine.pinning import Pinning
from orstrum.engine.team.patience import Patience
from orstrum.engine.visit import Visit
from orstrum.invocation import Invocation
from orstrum.store import policies, receipts, sessions
from orstrum.store.database import Database
from orstrum.store.runs import RunRecord
from orstrum.store.sessions import SessionRecord


class Prepared(Struct, frozen=True):
    """What has been read for an event before its transaction."""

    record: SessionRecord  # as it was before the transaction, or a new one
    pinning: Pinning
    transcripts: ingest.News
    workspace: GitWorkspace
    rehearsal: detectors.Rehearsal | None
    move: team.Move | None
    runs: Sequence[RunRecord] | None  # None where the session keeps those that it has
    is_taken_over: bool  # it was a child, and has been resumed from outside its family


def handle(visit: Visit, event: Event, notices: Sequence[AuditEvent] = ()) -> Verdict:
    """Apply the rules to an event. `notices` go into the audit trail and are shown to the user."""
    patience = Patience()

    def decide_again(follow_up: Visit, request: Event) -> Verdict:
        return _decide(follow_up, request, (), patience)

    verdict = _decide(visit, event, notices, patience)
    return team.see_through(visit, event, verdict, patience, decide_again)


def _decide(
    visit: Visit, event: Event, notices: Sequence[AuditEvent], patience: Patience
) -> Verdict:
    began = time.perf_counter()
    with visit.connect() as db:
        record = sessions.load(db, event.session)
        if record and not event.gated and lifecycle.is_behind_gate(record.state.life, event):
            event = replace(event, gated=True, unmeasured="")
        if record and _is_plainly_in_scope(visit, db, record, event):
            return Verdict()
        event = terminals.marked(record, event)
        prepared = _prepare(visit, db, event, record, patience)
        with db.writing():
            # An event that is delivered twice gets its first verdict again, and counts once.
            verdict = receipts.load(db, visit.event_id) if visit.event_id else None
            if verdict is None:
                verdict = _apply(visit.caller, db, event, prepared, notices, began)
                if visit.event_id and _is_final(visit, verdict):
                    receipts.save(db, visit.event_id, verdict)
        policy = policies.load(db, prepared.pinning.pin.hash)
    _start_background_work(visit, event, policy, verdict)
    return verdict


def _is_plainly_in_scope(visit: Visit, db: Database, record: SessionRecord, event: Event) -> bool:
    """Under a scope every call is sent to Orstrum, and most of them need no transaction."""
    if not (event.gated and isinstance(event.kind, BeforeCall) and event.kind.call):
        return False
    state = loading.for_event(db, record, event, visit.caller, time.time()).state
    return questions.is_plainly_in_scope(state, event, event.kind.call)


def _is_final(visit: Visit, verdict: Verdict) -> bool:
    """An agent that waits for room asks again and again, until it gets a real answer."""
    return not (visit.is_follow_up and verdict.wait in (Wait.RESERVATIONS, Wait.TEAM))


def _start_background_work(visit: Visit, event: Event, policy: Policy, verdict: Verdict) -> None:
    notify.send(visit, policy.notify.command, verdict.notifications)
    endpoint = policy.telemetry.endpoint
    if endpoint and exporting.claim_start(endpoint, visit.event_id):
        visit.start_job(exporting.JOB, endpoint)
    if verdict.refresh_usage:
        program = processes.program(event.host_pid)  # a short session can end before the job begins
        visit.start_job("orstrum.engine.refresh", event.host.name, event.account, program)


def _prepare(
    visit: Visit, db: Database, event: Event, record: SessionRecord | None, patience: Patience
) -> Prepared:
    caller = visit.caller
    found_runs = runs.find(db, record, event, caller)
    pinned = pinning.prepare(db, record, event, runs.with_policy(caller, found_runs))
    if record is None:
        record = SessionRecord(event.session, event.host.name, event.account, pinned.pin)
        record.parent = family.parent_of(db, event)
    as_pinned = replace(record, pin=pinned.pin)
    move = team.prepare(visit, db, as_pinned, event, patience)

    now = time.time()
    workspace = GitWorkspace(record.state.life.started_at or now, caller.variables, caller.home)
    transcripts = ingest.News()
    rehearsal = None
    # The request gate reports a response's usage itself and names no call, so nothing is read.
    if not (event.gated and isinstance(event.kind, BeforeRequest | Response)):
        state = loading.for_event(db, as_pinned, event, caller, now).state
        transcripts = ingest.read(visit, db, record, state, event)
        state.workspace = workspace
        rehearsal = detectors.rehearse(state.watch, event)
    workspace.freeze()

    is_resumed_child = bool(record.parent) and event.origin == Origin.RESUME
    is_taken_over = is_resumed_child and family.takes_over(db, event, record.parent)
    return Prepared(
        record, pinned, transcripts, workspace, rehearsal, move, found_runs, is_taken_over
    )


def _apply(
    caller: Invocation,
    db: Database,
    event: Event,
    prepared: Prepared,
    notices: Sequence[AuditEvent],
    began: float,
) -> Verdict:
    now = time.time()
    # Another event may have changed the session since it was prepared, so it is loaded again.
    record = sessions.load(db, event.session) or prepared.record
    if prepared.is_taken_over:
        record.parent = ""
    team.apply(record, prepared.move)
    policy_before = policies.load(db, record.pin.hash)
    outbox.notify(record.state.outbox, *(each.reason for each in notices))
    trail = [*notices, *pinning.apply(db, record, prepared.pinning)]
    runs.join(db, record, prepared.runs, now)
    earlier_stops.tell(db, record, event, now)
    event, spend = ingest.record(db, record, event, prepared.transcripts, now)

    loaded = loading.for_event(db, record, event, caller, now)
    loaded.state.workspace = prepared.workspace
    loaded.state.rehearsal = prepared.rehearsal
    if prepared.pinning.is_due:
        overrides.adopt_policy(loaded.state, policy_before)
    verdict = decide.decide(loaded.state, event)
    if _must_be_asked_again(event, verdict):
        db.rollback()
        return Verdict(wait=Wait.HOST)
    if not isinstance(event.kind, Sample):
        sessions.note_activity(db, record, now)
    if not isinstance(event.kind, Sample | End):  # those can come from another session's hook
        record.state.life.zone = caller.variables.get("TZ")
    loading.save(db, loaded, [*trail, *spend, *verdict.audit], time.perf_counter() - began)
    return verdict


def _must_be_asked_again(event: Event, verdict: Verdict) -> bool:
    """An early request may never be made, so it can be reserved but must stop and tell nobody."""
    is_early = isinstance(event.kind, BeforeRequest) and event.kind.early
    return is_early and bool(verdict.action or verdict.wait or verdict.alert)
