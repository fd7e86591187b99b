"""Working out the policy that is in force, which needs nothing of any session."""

from msgspec import Struct

from orstrum.core.model.policy import PolicyFile
from orstrum.engine import exporting
from orstrum.invocation import Invocation
from orstrum.policy import discover, layers
from orstrum.policy.discover import Owner, Pin, PolicySources
from orstrum.store import policies
from orstrum.store.database import Database


class Resolved(Struct, frozen=True):
    pin: Pin
    is_new: bool  # this policy has never been stored before


def resolve(db: Database, sources: PolicySources, caller: Invocation) -> Resolved:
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
    return Resolved(pin, is_new)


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
