"""Pinning a policy to a session, which keeps it until it starts again or is reloaded."""

import time
from dataclasses import dataclass, replace

from orstrum.core import outbox
from orstrum.core.model.audit import AuditEvent, AuditType
from orstrum.core.model.event import Event, Origin, Prompt, Sample, Step
from orstrum.core.model.policy import PolicyFile
from orstrum.core.model.verdict import Action, Finding
from orstrum.engine import exporting, markers, projects
from orstrum.invocation import Invocation
from orstrum.policy import discover, layers
from orstrum.policy.discover import Owner, Pin, PolicySources
from orstrum.store import gate_files, policies, repricing, sessions
from orstrum.store.database import Database
from orstrum.store.sessions import SessionRecord

REFUSING = "Prompts are refused until this is fixed, since the file may be meant to set a limit."
CARRYING_ON = "Until it is fixed, its last valid contents or the other layers apply."
EDIT_WAITING = (
    "Orstrum's policy has been edited. The edit applies from the next session, or now with"
    " {command} reload."
)


@dataclass(frozen=True)
class Pinning:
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
    sources = discover.here(event.directory, caller, lingering=event.lingering)
    if record and record.state.life.started_at and isinstance(event.kind, Prompt):
        sources = record.pin.places  # the user may have mended what the last prompt was refused for
    pinning = resolve(db, sources, caller)
    markers.leave(event.directory, caller)
    gate_files.sweep(time.time())
    return replace(pinning, notices=_problems(record, pinning.pin, event))


def resolve(db: Database, sources: PolicySources, caller: Invocation) -> Pinning:
    """The policy that these sources give now. Not within a transaction."""
    found = discover.layers(sources)
    names = [layer.name for layer in found]
    last_valid = policies.last_valid(db, names)
    resolution = layers.resolve(found, last_valid)
    hash = policies.find(db, resolution.policy)
    is_new = hash is None
    if hash is None or _stated(resolution.valid) != _stated(last_valid):
        with db.writing():
            policies.save_valid(db, resolution.valid)
            hash = policies.save(db, resolution.policy)
    checkout = discover.project_root(sources.directory, caller)
    pin = Pin(
        hash=hash,
        places=sources,
        root=_scope_root(sources.directory, found, resolution) or checkout,
        seen=discover.fingerprint(found),
        sources=names,
        errors=resolution.errors,
        notes=[*sources.notes, *resolution.notes, *exporting.problems(resolution.policy)],
        refuse=resolution.refuse,
    )
    return Pinning(pin, is_new=is_new, project=projects.project_of(sources.directory, caller.home))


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
    return isinstance(event.kind, Prompt) and record.pin.refuse


def _kept(pin: Pin, event: Event) -> Pinning:
    """The session's own pin. The user is told once of each edit that is waiting."""
    if event.agent or not isinstance(event.kind, Prompt | Step):
        return Pinning(pin, is_due=False)
    seen = discover.fingerprint(discover.layers(pin.places))
    notices = () if pin.seen in (seen, None) else (EDIT_WAITING.format(command=event.host.command),)
    return Pinning(replace(pin, seen=seen), is_due=False, notices=notices)


def _problems(record: SessionRecord | None, pin: Pin, event: Event) -> tuple[str, ...]:
    consequence = REFUSING if pin.refuse else CARRYING_ON
    errors = [f"Orstrum: {error} {consequence}" for error in pin.errors]
    if pin.refuse and isinstance(event.kind, Prompt):
        errors = []  # the refusal itself says it
    told = record.pin.notes if record and record.state.life.started_at else []
    return (*errors, *(f"Orstrum: {note}" for note in pin.notes if note not in told))


def _stated(files: dict[str, PolicyFile]) -> dict[str, str]:
    """What each file sets. To state a default differs from leaving it out, since it then binds."""
    return {name: contents.model_dump_json(exclude_unset=True) for name, contents in files.items()}


def _scope_root(directory: str, found: list[discover.Layer], resolution: layers.Resolution) -> str:
    """A repository's own paths mean the same from within a submodule as from its root."""
    for layer in found:
        contents = resolution.valid.get(layer.name)
        if layer.owner is Owner.REPOSITORY and contents and contents.scope.paths:
            return discover.repository_root(directory) or directory
    return ""
