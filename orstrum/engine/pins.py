"""Pinning a policy to a session. The slow validation runs only for bytes not seen before."""

from __future__ import annotations

from orstrum.core.events import Note
from orstrum.policy import places
from orstrum.store import policies

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.policy.merge import Contents
    from orstrum.policy.shapes import Pin, Places
    from orstrum.store.database import Database
    from orstrum.store.sessions import Stored

EDIT_WAITING = (
    "Orstrum's policy has been edited. The edit applies from the next session, or now with"
    " {command} reload."
)


def resolve(db: Database, where: Places) -> tuple[Pin, bool]:
    """The policy at these places, and whether it had to be validated. Not within a transaction."""
    layers = places.layers(where)
    inputs = places.fingerprint(layers)
    names = [layer.name for layer in layers]
    errors: list[str] = []
    refuse = False
    result = policies.resolved(db, inputs)
    validated = result is None
    resolution = None
    if result is None:
        from orstrum.policy.layers import resolve as resolve_layers

        resolution = resolve_layers(layers, policies.last_valid(db, names))
        errors, refuse = resolution.errors, resolution.refuse
        result = {"notes": resolution.notes, "valid": resolution.valid}
    if resolution or policies.last_valid(db, names) != result["valid"]:
        with db.writing():
            policies.save_valid(db, result["valid"])
            if resolution:
                result["hash"] = policies.save(db, resolution.policy)
            if not errors:  # with errors, the result also depends on what was last valid
                policies.save_resolved(db, inputs, result)
    pin: Pin = {
        "hash": result["hash"],
        "places": where,
        "root": _scope_root(where["directory"], layers, result["valid"]),
        "seen": inputs,
        "sources": names,
        "errors": errors,
        "notes": result["notes"],
        "refuse": refuse,
    }
    return pin, validated


def attach(stored: Stored, pin: Pin, validated: bool) -> Note:
    stored.pin, stored.state.root = pin, pin["root"]
    reason = "The policy was read and validated." if validated else "The policy is unchanged."
    inputs = {"sources": pin["sources"], "errors": len(pin["errors"])}
    return Note("policy", "pinned" if validated else "reused", reason, inputs)


def notice_edit(stored: Stored, command: str) -> None:
    """Tell the user, once for each edit, that it is waiting."""
    seen = places.fingerprint(places.layers(stored.pin["places"]))
    if seen != stored.pin["seen"]:
        stored.pin["seen"] = seen
        stored.state.notices.append(EDIT_WAITING.format(command=command))


def _scope_root(directory: str, layers: list[places.Layer], valid: dict[str, Contents]) -> str:
    """A repository's own paths mean the same from within a submodule as from its root."""
    for layer in layers:
        if layer.repository and valid.get(layer.name, {}).get("scope", {}).get("paths"):
            return places.nearest(directory) or directory
    return places.project_root(directory)
