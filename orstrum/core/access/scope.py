"""The allow-lists of tools and paths."""

from __future__ import annotations

import re
import unicodedata
from fnmatch import fnmatchcase
from functools import partial

from msgspec import Struct, field

from orstrum.core.model.call import Call
from orstrum.core.model.digest import digest
from orstrum.core.model.event import Event
from orstrum.core.model.policy import Policy, Scope
from orstrum.core.model.policy_limits import AllowLists
from orstrum.core.model.text import plain
from orstrum.core.model.traits import Traits
from orstrum.core.model.verdict import Action, Finding
from orstrum.core.ports import Machine

# What `allow` would let in, in place of a tool or a path, when the system's policy denied it.
BY_SYSTEM = "+system"


class ScopeState(Struct, omit_defaults=True):
    let_in: list[str] = field(default_factory=list)  # tools, and digests of paths, from `allow`


def let_in(state: ScopeState, subject: str) -> None:
    state.let_in.append(subject)


def check(
    policy: Policy, state: ScopeState, machine: Machine | None, root: str, event: Event, call: Call
) -> Finding | None:
    """Deny a call that is out of scope. Relative patterns start from `root`."""
    if outside := _outside(policy.system.scope, [], machine, root, event, call):
        advice = "Work within the scope, which the system's policy sets."
        return _denial(call, outside, advice, BY_SYSTEM)
    if outside := _outside(policy.scope, state.let_in, machine, root, event, call):
        advice = (
            "Work within the scope, or ask the user, who can let it in with"
            f" {event.host.command} allow."
        )
        return _denial(call, outside, advice, outside.subject)
    return None


def always_allowed(policy: Policy, host: Traits) -> list[str]:
    """The host's everyday tools that are in scope whatever their arguments are."""
    scopes = (policy.system.scope, policy.scope)
    tools = list(host.shell_tools)
    if all(scope.paths is None for scope in scopes):
        tools += host.file_tools
    return [tool for tool in tools if all(_lists(scope, tool) for scope in scopes)]


def _lists(scope: Scope, tool: str) -> bool:
    return scope.tools is None or scope.tools.allows(partial(fnmatchcase, tool))


class _Outside(Struct, frozen=True):
    key: str
    shown: str
    subject: str  # a tool's name or a path's digest, which is fit to be stored


def _outside(
    scope: Scope, let_in: list[str], machine: Machine | None, root: str, event: Event, call: Call
) -> _Outside | None:
    if not _lists(scope, call.tool) and call.tool not in let_in:
        return _Outside("scope.tools", f"the tool {plain(call.tool)}", call.tool)
    if scope.paths is None or machine is None:
        return None
    for path in call.paths:
        real = machine.resolve(event.cwd, path)
        if digest(real) in let_in or _within(machine, root, scope.paths, real):
            continue
        if _is_hosts_own(machine, event, real):
            continue
        counterpart = machine.in_main_checkout(real)
        if not _within(machine, machine.in_main_checkout(root), scope.paths, counterpart):
            return _Outside("scope.paths", plain(real, 200), digest(real))
    return None


def _is_hosts_own(machine: Machine, event: Event, path: str) -> bool:
    config_dir = event.account or machine.resolve("/", f"~/.{event.host.name}")  # a replay has none
    return any(_covers(machine, config_dir, each, path) for each in event.host.own_folders)


def _within(machine: Machine, root: str, allowed: AllowLists[str], path: str) -> bool:
    return allowed.allows(lambda pattern: _covers(machine, root, pattern, path))


def _covers(machine: Machine, root: str, pattern: str, path: str) -> bool:
    """A pattern covers what it matches and all below that. `*` crosses slashes."""
    parts = pattern.rstrip("/").split("/")
    wild = [index for index, part in enumerate(parts) if any(c in part for c in "*?[")]
    fixed = wild[0] if wild else len(parts)
    # The folder is compared as text: its own name may hold brackets.
    start = "/".join(parts[:fixed]) or ("/" if pattern.startswith("/") else ".")
    folder = _composed(machine.resolve(root, start)).rstrip("/") + "/"
    path = _composed(path)
    if not (path + "/").startswith(folder):
        return False
    rest = _composed("/".join(parts[fixed:]))
    return not rest or any(_matches(path[len(folder) :], each) for each in (rest, rest + "/*"))


def _matches(path: str, pattern: str) -> bool:
    """`**/` stands for whole folders, or for none.

    With every slash doubled, each name has a slash of its own on either side. Then `/*/` matches
    both the bare `//` between two names, and any folders between them.
    """
    doubled_path = f"/{path}".replace("/", "//")
    doubled_pattern = f"/{pattern}".replace("/", "//")
    return fnmatchcase(doubled_path, re.sub(r"/(/\*\*/)+/", "/*/", doubled_pattern))


def _composed(text: str) -> str:
    """macOS may store an accent apart from its letter, and the name is still the same."""
    return unicodedata.normalize("NFC", text)


def _denial(call: Call, outside: _Outside, advice: str, subject: str) -> Finding:
    return Finding(
        "scope",
        Action.DENY,
        f"Orstrum denied this call, as the policy asks: {outside.shown} is outside"
        f" {outside.key}. {advice}",
        reason=f"A call of {plain(call.tool)} was outside {outside.key}.",
        key=outside.key,
        subject=subject,
    )
