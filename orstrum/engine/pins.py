"""Pinning a policy to a session. The slow validation runs only for bytes not seen before."""

from __future__ import annotations

from orstrum import __version__
from orstrum.core.calls import Finding
from orstrum.core.events import Note
from orstrum.policy import places
from orstrum.store import gates, policies, pricings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event
    from orstrum.engine.live import Live
    from orstrum.policy.merge import Contents
    from orstrum.policy.shapes import Pin, Places
    from orstrum.store.database import Database

REFUSING = "Prompts are refused until this is fixed, since the file may be meant to set a limit."
CARRYING_ON = "Until it is fixed, its last valid contents or the other layers apply."


def resolve(db: Database, where: Places) -> tuple[Pin, bool]:
    """The policy at these places, and whether it had to be validated. Not within a transaction."""
    layers = places.layers(where)
    seen = places.fingerprint(layers)
    inputs = f"{__version__} {seen}"  # another version may read the same bytes otherwise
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
        "seen": seen,
        "sources": names,
        "errors": errors,
        "notes": result["notes"],
        "refuse": refuse,
    }
    return pin, validated


def start(live: Live, event: Event, pin: Pin, validated: bool, now: float) -> list[Note]:
    """Begin a session, or begin it again, under this pin."""
    session = live.state.session
    # One that is first met at a resume may have been a fork, whose host counts its original too.
    if event.origin == "fork" or (event.origin == "resume" and not session.started_at):
        session.inherited_nanos, session.host_nanos = None, 0
    if event.origin == "fork":
        session.forked_at = now
    session.started_at = session.started_at or now
    consequence = REFUSING if pin["refuse"] else CARRYING_ON
    problems = [f"Orstrum: {error} {consequence}" for error in pin["errors"]]
    problems += [f"Orstrum: {note}" for note in pin["notes"]]
    if not (pin["refuse"] and event.kind == "prompt"):  # the refusal itself says it
        session.notices += [problem for problem in problems if problem not in session.notices]
    gates.sweep(now)
    return attach(live, pin, validated)


def attach(live: Live, pin: Pin, validated: bool) -> list[Note]:
    live.stored.pin, live.state.session.root = pin, pin["root"]
    before, live.policy = live.policy, policies.load(live.db, pin["hash"])
    if before["prices"] != live.policy["prices"]:
        live.state.session.user_priced = False
    reason = "The policy was read and validated." if validated else "The policy is unchanged."
    inputs = {"sources": pin["sources"], "errors": len(pin["errors"])}
    note = Note("policy", "pinned" if validated else "reused", reason, inputs)
    db, rates = live.db, live.policy["prices"]
    return [note, *pricings.reprice(db, live.stored.id, pricings.outdated(db, rates), rates)]


def refusal(pin: Pin) -> Finding:
    text = f"Orstrum: {' '.join(pin['errors'])} {REFUSING}"
    reason = "A prompt was refused: a policy file that mentions ceilings or scope is broken."
    return Finding("policy", "stop", text, reason=reason, key="policy")


def _scope_root(directory: str, layers: list[places.Layer], valid: dict[str, Contents]) -> str:
    """A repository's own paths mean the same from within a submodule as from its root."""
    for layer in layers:
        if layer.repository and valid.get(layer.name, {}).get("scope", {}).get("paths"):
            return places.nearest(directory) or directory
    return places.project_root(directory)
