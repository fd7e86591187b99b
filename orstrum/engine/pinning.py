"""Pinning a policy to a session, which keeps it until it starts again or is reloaded."""

import time

from msgspec import Struct
from msgspec.structs import replace

from orstrum.core import outbox
from orstrum.core.model.audit import AuditEvent, AuditType
from orstrum.core.model.event import Event, Origin, Prompt, Sample, Step
from orstrum.core.model.verdict import Action, Finding
from orstrum.engine import markers, projects, resolving, terminals
from orstrum.invocation import Invocation
from orstrum.policy import discover, layers
from orstrum.policy.discover import Pin, PolicySources
from orstrum.store import gate_files, policies, repricing, sessions
from orstrum.store.database import Database
from orstrum.store.sessions import SessionRecord

REFUSING = "Prompts are refused until this is fixed, since the file may be meant to set a limit."
CARRYING_ON = "Until it is fixed, its last valid contents or the other layers apply."
EDIT_WAITING = (
    "Orstrum's policy has been edited. The edit applies from the next session, or now with"
    " {command} reload."
)
BROKEN_EDIT = "Orstrum: {error} This session keeps the policy that it has."


class Pinning(Struct, frozen=True):
    """The pin that an event is decided under."""

    pin: Pin
    is_due: bool = True  # false where the session keeps the pin that it has
    is_new: bool = False  # no session has had this policy before
    notices: tuple[str, ...] = ()
    project: str = ""


def prepare(
    db: Database, record: SessionRecord | None, event: Event, caller: Invocation
) -> Pinning:
    """Read the policy's files, if this event calls for that. Not within a transaction."""
    if record and not _is_due(record, event):
        return _kept(record.pin, event)
    pinning = resolve(db, _sources(record, event, caller), caller)
    markers.leave(event.directory, caller)
    gate_files.sweep(time.time())
    return replace(pinning, notices=_problems(record, pinning.pin, event))


def resolve(db: Database, sources: PolicySources, caller: Invocation) -> Pinning:
    """The pin and the project that these sources give now. Not within a transaction."""
    resolved = resolving.resolve(db, sources, caller)
    project = projects.project_of(sources.directory, caller.home)
    return Pinning(resolved.pin, is_new=resolved.is_new, project=project)


def apply(db: Database, record: SessionRecord, pinning: Pinning) -> list[AuditEvent]:
    """Give the session its pin, within the transaction."""
    pin = pinning.pin
    if not pinning.is_due:
        if pin.hash == record.pin.hash and pin.seen != record.pin.seen:
            record.pin = pin
            outbox.notify(record.state.outbox, *pinning.notices)
        return []
    # A worktree that has been deleted meanwhile no longer shows its project.
    if not record.project or pin.places.directory != record.pin.places.directory:
        record.project = pinning.project
    record.pin = pin
    sessions.save(db, record)  # from here on, the session's spend counts for that project
    outbox.notify(record.state.outbox, *pinning.notices)
    inputs = {"sources": pin.sources, "errors": len(pin.errors)}
    if pinning.is_new:
        event = AuditEvent(AuditType.POLICY, "pinned", "The policy was read and validated.", inputs)
    else:
        event = AuditEvent(AuditType.POLICY, "reused", "The policy is unchanged.", inputs)
    prices = policies.load(db, pin.hash).prices
    return [event, *repricing.reprice(db, record.id, repricing.outdated(db, prices), prices)]


def refusal(pin: Pin) -> Finding | None:
    if not pin.refuse:
        return None
    text = f"Orstrum: {' '.join(pin.errors)} {REFUSING}"
    reason = "A prompt was refused: a broken policy file leaves a ceiling or scope in doubt."
    return Finding("policy", Action.STOP, text, reason=reason, key="policy")


def _is_due(record: SessionRecord, event: Event) -> bool:
    if event.origin not in (None, Origin.COMPACT):
        return True
    if not record.state.life.started_at:  # only a fault is known of this session
        return not isinstance(event.kind, Sample)
    return isinstance(event.kind, Prompt) and (record.pin.refuse or _giver_has_left(record, event))


def _sources(record: SessionRecord | None, event: Event, caller: Invocation) -> PolicySources:
    own = discover.here(event.directory, caller, lingering=event.lingering)
    if own.environment:
        own = replace(own, given_by=event.host_pid)
    if not (record and record.state.life.started_at) or _giver_has_left(record, event):
        return own
    pinned = record.pin.places
    if isinstance(event.kind, Prompt):
        return pinned  # the user may have mended what the last prompt was refused for
    others = terminals.others_at_work(record, event)
    if not own.environment and pinned.given_by in others:
        own = replace(own, environment=pinned.environment, given_by=pinned.given_by)
    if not others or own.directory == pinned.directory:
        return own
    # The session is open in two folders. A mere look must not take a project's policy away.
    if terminals.are_idle(record, others) and discover.repository_root(own.directory):
        return replace(own, given_by=own.given_by or event.host_pid)
    return replace(pinned, environment=own.environment, given_by=pinned.given_by or others[0])


def _giver_has_left(record: SessionRecord, event: Event) -> bool:
    """A job's policy binds another terminal only while the job has the session open."""
    giver = record.pin.places.given_by
    if giver in (0, event.host_pid):
        return False
    return giver not in terminals.others_at_work(record, event)


def _kept(pin: Pin, event: Event) -> Pinning:
    """The session's own pin. The user is told once of each edit that is waiting."""
    if event.agent or not isinstance(event.kind, Prompt | Step):
        return Pinning(pin, is_due=False)
    found = discover.layers(pin.places)
    seen = discover.fingerprint(found)
    notices: tuple[str, ...] = ()
    if pin.seen not in (seen, None):
        errors = [each for each in layers.resolve(found, {}).errors if each not in pin.errors]
        notices = tuple(BROKEN_EDIT.format(error=each) for each in errors)
        notices = notices or (EDIT_WAITING.format(command=event.host.command),)
    return Pinning(replace(pin, seen=seen), is_due=False, notices=notices)


def _problems(record: SessionRecord | None, pin: Pin, event: Event) -> tuple[str, ...]:
    consequence = REFUSING if pin.refuse else CARRYING_ON
    errors = [f"Orstrum: {error} {consequence}" for error in pin.errors]
    if pin.refuse and isinstance(event.kind, Prompt):
        errors = []  # the refusal itself says it
    told = record.pin.notes if record and record.state.life.started_at else []
    return (*errors, *(f"Orstrum: {note}" for note in pin.notes if note not in told))
