"""One event of a live session: read, decide, commit."""

from __future__ import annotations

import time
from dataclasses import replace

from orstrum import hosts
from orstrum.core import ceilings, decide, spending
from orstrum.core.events import Event, Note
from orstrum.core.state import State
from orstrum.core.usage import announce, modes
from orstrum.engine import ingest, markers
from orstrum.engine.files import LocalMachine
from orstrum.policy import discover
from orstrum.store import audit, database, gate_files, policies, sessions
from orstrum.store.ledger_sums import Spend

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from orstrum.core.events import Traits, Verdict
    from orstrum.core.shapes import Situation
    from orstrum.core.usage.modes import Choice
    from orstrum.policy.discover import Places
    from orstrum.store.database import Database

EDIT_WAITING = (
    "Orstrum's policy has been edited. The edit applies from the next session, or now with"
    " {command} reload."
)


class Live:
    """A session and one of its agents, loaded for one transaction."""

    def __init__(self, db: Database, stored: sessions.Stored, agent: str) -> None:
        self.db, self.stored, self.agent = db, stored, agent
        self.policy = policies.load(db, stored.pin.hash)
        self.state = State(
            sessions.load_account(db, stored.account),
            stored.state,
            sessions.load_agent(db, stored.id, agent),
            Spend(db, stored.id, stored.account),
            LocalMachine(stored),
        )

    def assess(self, now: float) -> tuple[Situation, Choice]:
        """How the main agent stands between two events."""
        allowances = []
        if ceilings.any_set(self.policy):
            event = Event(hosts.events(self.stored.host).TRAITS, "", "sample", self.stored.id)
            self.state.session.runners.pop("", None)  # its own next request is the estimate
            allowances = spending.allowances(self.policy, self.state, event)
        situation = announce.assess(self.policy, self.state, allowances, now)
        return situation, modes.choose(self.policy, situation)

    def save(self, host: Traits, notes: Sequence[Note], now: float, duration: float = 0) -> None:
        db, stored = self.db, self.stored
        sessions.save(db, stored)
        sessions.save_agent(db, stored.id, self.agent, self.state.agent)
        sessions.save_account(db, stored.account, self.state.account)
        for note in notes:
            if not note.session:
                note.session, note.agent = stored.id, self.agent
            if note.type == "spend" and note.session == stored.id:
                note.ceiling = spending.ceiling(self.policy, stored.state, ceilings.SESSION)
        if notes:
            audit.append(db, notes, policy=stored.pin.hash, now=now, duration=duration)
        gate_files.write(stored.id, [] if stored.state.ended else _gate_lines(self, host))


def handle(event: Event, notes: Sequence[Note] = ()) -> Verdict:
    """Apply the rules to an event. `notes` are audit events that the user must also be told of."""
    began = time.perf_counter()
    with database.connect() as db:
        # Whatever can be slow comes before the transaction, for which other hooks wait.
        stored = sessions.load(db, event.session)
        pinning = None
        if where := _due_for_a_pin(stored, event):
            from orstrum.engine import pinning as pins

            pinning = pins.resolve(db, where)
            markers.leave(event.directory)
        if stored is None:
            assert pinning
            stored = sessions.Stored(event.session, event.host.name, event.account, pinning[0])
        policy = policies.load(db, (pinning[0] if pinning else stored.pin).hash)
        ingest.await_response(db, policy, stored, event)
        importing = ingest.catch_up(db, policy, stored, event, time.time())

        with db.writing():
            now = time.time()
            live = Live(db, sessions.load(db, event.session) or stored, event.agent)
            session = live.state.session
            session.notices += [note.reason for note in notes]
            notes = [*notes, *(pins.start(live, event, *pinning, now) if pinning else ())]
            if now < max(live.stored.seen_at, session.forked_at):
                # The clock was set back, so time no longer tells a fork's copies from new spend.
                session.forked_at = 0
            if importing:
                session.imported_at = now
                if policy.budget.is_set:
                    live.state.account.imported_at = now
            notes += ingest.take(db, live.policy, live.stored, event, now)
            notes += ingest.complete(db, live.policy, live.stored, event)
            verdict = _decide(live, event, now)
            refreshing = _refresh_due(live, event, now, notes)
            if event.kind != "sample":
                live.stored.seen_at = now
            live.save(event.host, notes + verdict.notes, now, time.perf_counter() - began)
    if refreshing:
        from orstrum.engine import jobs

        jobs.start("orstrum.engine.refresh", event.host.name, event.account)
    return verdict


def _due_for_a_pin(stored: sessions.Stored | None, event: Event) -> Places | None:
    if stored is None or (event.kind == "start" and event.origin != "compact"):
        return discover.here(event.directory, lingering=event.lingering)
    if not stored.state.started_at and event.kind != "sample":  # only a fault is known of it
        return discover.here(event.directory, lingering=event.lingering)
    return stored.pin.places if event.kind == "prompt" and stored.pin.refuse else None


def _notice_edit(stored: sessions.Stored, command: str) -> None:
    """Tell the user, once for each edit, that it is waiting."""
    seen = discover.fingerprint(discover.layers(stored.pin.places))
    if stored.pin.seen not in (seen, None):
        stored.state.notices.append(EDIT_WAITING.format(command=command))
    stored.pin = replace(stored.pin, seen=seen)


def _decide(live: Live, event: Event, now: float) -> Verdict:
    pin = live.stored.pin
    if event.kind == "prompt" and pin.refuse:
        from orstrum.engine import pinning as pins

        return decide.refuse(live.state, event, pins.refusal(pin))
    if event.kind in ("prompt", "step") and not event.agent:
        _notice_edit(live.stored, event.host.command)
    return decide.decide(live.policy, live.state, event, now)


def _refresh_due(live: Live, event: Event, now: float, notes: list[Note]) -> bool:
    account, minutes = live.state.account, live.policy.usage.refresh_minutes
    if not (minutes and event.can_refresh and event.kind in ("start", "prompt", "step")):
        return False
    if abs(now - account.refreshed_at) >= minutes * 60:
        account.refreshed_at = now
        return True
    if event.kind == "start":
        reason = "The host was asked for its usage recently enough."
        notes.append(Note("skip", "refresh", reason, {"key": "usage.refresh_minutes"}))
        notes[-1].measured_at = account.refreshed_at
    return False


def _gate_lines(live: Live, host: Traits) -> list[str]:
    policy, session = live.policy, live.state.session
    lines = [tool for tools in session.gates.values() for tool in tools]
    if ceilings.agents_limited(policy):
        lines += host.agent_tools
    # Where no hook can end a turn, a stop is made to hold by denying every call.
    halted = (session.stopped or session.halted) and (host.requests_after_stop or host.unstoppable)
    if halted or ceilings.scoped(policy):
        lines.append("*")
    if ceilings.fails_closed(policy):
        lines.append(gate_files.FAIL_CLOSED)
    if policy.five_hour.resume:
        lines.append(gate_files.RESUME)
    return lines
