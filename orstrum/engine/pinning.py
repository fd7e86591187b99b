"""Pinning a policy to a session."""

from __future__ import annotations

from typing import TYPE_CHECKING

from orstrum.core.events import Event, Note
from orstrum.core.model.call import Finding
from orstrum.core.model.policy import PolicyFile
from orstrum.policy import discover, layers
from orstrum.policy.discover import Owner, Pin, Places
from orstrum.store import gate_files, policies, repricing
from orstrum.store.database import Database

if TYPE_CHECKING:  # `live` imports this module
    from orstrum.engine.live import Live

REFUSING = "Prompts are refused until this is fixed, since the file may be meant to set a limit."
CARRYING_ON = "Until it is fixed, its last valid contents or the other layers apply."


def resolve(db: Database, where: Places) -> tuple[Pin, bool]:
    """The policy at these places, and whether it is a new one. Not within a transaction."""
    found = discover.layers(where)
    names = [layer.name for layer in found]
    last_valid = policies.last_valid(db, names)
    resolution = layers.resolve(found, last_valid)
    hash = policies.find(db, resolution.policy)
    is_new = hash is None
    if hash is None or _stated(resolution.valid) != _stated(last_valid):
        with db.writing():
            policies.save_valid(db, resolution.valid)
            hash = policies.save(db, resolution.policy)
    pin = Pin(
        hash=hash,
        places=where,
        root=_scope_root(where.directory, found, resolution),
        seen=discover.fingerprint(found),
        sources=names,
        errors=resolution.errors,
        notes=[*where.notes, *resolution.notes],
        refuse=resolution.refuse,
    )
    return pin, is_new


def start(live: Live, event: Event, pin: Pin, is_new: bool, now: float) -> list[Note]:
    """Begin a session, or begin it again, under this pin."""
    session = live.state.session
    told_before = live.stored.pin.notes if session.started_at else []
    # One that is first met at a resume may have been a fork, whose host counts its original too.
    if event.origin == "fork" or (event.origin == "resume" and not session.started_at):
        session.inherited_nanos = None
        session.host_nanos = 0
    if event.origin == "fork":
        session.forked_at = now
    session.started_at = session.started_at or now
    problems = [f"Orstrum: {note}" for note in pin.notes if note not in told_before]
    if not (pin.refuse and event.kind == "prompt"):  # the refusal itself says it
        consequence = REFUSING if pin.refuse else CARRYING_ON
        problems[:0] = [f"Orstrum: {error} {consequence}" for error in pin.errors]
    session.notices += [problem for problem in problems if problem not in session.notices]
    gate_files.sweep(now)
    return attach(live, pin, is_new)


def attach(live: Live, pin: Pin, is_new: bool) -> list[Note]:
    live.stored.pin = pin
    live.state.session.root = pin.root
    before = live.policy
    live.policy = policies.load(live.db, pin.hash)
    if live.policy.watched_by_system():  # it may have been written since `off` was given
        live.state.session.off = False
    rates = live.policy.prices
    if before.prices != rates:
        live.state.session.user_priced = False
    inputs = {"sources": pin.sources, "errors": len(pin.errors)}
    if is_new:
        note = Note("policy", "pinned", "The policy was read and validated.", inputs)
    else:
        note = Note("policy", "reused", "The policy is unchanged.", inputs)
    outdated = repricing.outdated(live.db, rates)
    return [note, *repricing.reprice(live.db, live.stored.id, outdated, rates)]


def refusal(pin: Pin) -> Finding:
    text = f"Orstrum: {' '.join(pin.errors)} {REFUSING}"
    reason = "A prompt was refused: a broken policy file leaves a ceiling or scope in doubt."
    return Finding("policy", "stop", text, reason=reason, key="policy")


def _stated(files: dict[str, PolicyFile]) -> dict[str, str]:
    """What each file sets. To state a default differs from leaving it out, since it then binds."""
    return {name: contents.model_dump_json(exclude_unset=True) for name, contents in files.items()}


def _scope_root(directory: str, found: list[discover.Layer], resolution: layers.Resolution) -> str:
    """A repository's own paths mean the same from within a submodule as from its root."""
    for layer in found:
        contents = resolution.valid.get(layer.name)
        if layer.owner is Owner.REPOSITORY and contents and contents.scope.paths:
            return discover.repository_root(directory) or directory
    return discover.project_root(directory)
