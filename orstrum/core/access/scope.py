"""The allow-lists of tools and paths."""

from __future__ import annotations

from orstrum.core.calls import Finding
from orstrum.core.ceilings import BOTH, matches
from orstrum.core.digest import digest
from orstrum.core.text import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.calls import Call
    from orstrum.core.events import Event
    from orstrum.core.policy import Scope
    from orstrum.core.shapes import Machine
    from orstrum.core.state import State


def check(rules: Scope, state: State, event: Event, call: Call) -> tuple[Finding, str] | None:
    """The denial of a call that is out of scope, and what `allow` would let in."""
    session, machine = state.session, state.machine
    tools, paths = rules["tools"], rules["paths"]
    if tools is not None and not (call.tool in session.in_scope or _lists(tools, call.tool)):
        return _denial(event, call, "scope.tools", f"the tool {plain(call.tool)}"), call.tool
    if paths is None or machine is None:
        return None
    for path in call.paths:
        real = machine.resolve(event.cwd, path)
        if digest(real) in session.in_scope or _within(machine, session.root, paths, real):
            continue
        root, counterpart = map(machine.in_main_checkout, (session.root, real))
        if not _within(machine, root, paths, counterpart):
            return _denial(event, call, "scope.paths", plain(real, 200)), digest(real)
    return None


def _within(machine: Machine, root: str, patterns: list[str], path: str) -> bool:
    return any(
        all(_covers(machine, root, part, path) for part in each.split(BOTH)) for each in patterns
    )


def _lists(patterns: list[str], tool: str) -> bool:
    return any(all(matches(tool, part) for part in each.split(BOTH)) for each in patterns)


def _covers(machine: Machine, root: str, pattern: str, path: str) -> bool:
    """A pattern covers what it matches and all below that. `*` crosses slashes."""
    parts = pattern.rstrip("/").split("/")
    wild = [index for index, part in enumerate(parts) if any(c in part for c in "*?[")]
    fixed = wild[0] if wild else len(parts)
    # The folder is compared as text: its own name may hold brackets.
    start = "/".join(parts[:fixed]) or ("/" if pattern.startswith("/") else ".")
    folder = machine.resolve(root, start).rstrip("/") + "/"
    if not (path + "/").startswith(folder):
        return False
    rest = "/".join(parts[fixed:]).replace("**/", "*")
    return not rest or any(matches(path[len(folder) :], each) for each in (rest, rest + "/*"))


def _denial(event: Event, call: Call, key: str, subject: str) -> Finding:
    return Finding(
        "scope",
        "deny",
        f"Orstrum: {subject} is outside {key}. Work within the scope, or ask the user, who can"
        f" let it in with {event.host.command} allow.",
        reason=f"A call of {plain(call.tool)} was outside {key}.",
        key=key,
        call_id=call.id,
    )
