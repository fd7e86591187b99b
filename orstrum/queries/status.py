"""Everything that `status` shows, for a session or for the next one in a directory."""

from __future__ import annotations

import os
import time
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from orstrum import hosts
from orstrum.core import gaps, tool_ceilings
from orstrum.core.events import Event
from orstrum.core.usage import windows
from orstrum.engine import live, overrides, pinning
from orstrum.policy import discover
from orstrum.store import policies, sessions

if TYPE_CHECKING:
    from orstrum.core.model.policy import Policy
    from orstrum.core.shapes import Allowance, Situation, Window
    from orstrum.core.usage.modes import Choice
    from orstrum.policy.discover import Pin
    from orstrum.store.database import Database

STALE = "The session still runs under the policy from before an edit: {command} reload."


class Standing(NamedTuple):
    stored: sessions.Stored  # its id is empty where no session has run
    pin: Pin
    policy: Policy
    situation: Situation
    choice: Choice
    other_models: list[Window]
    tools: dict[str, Allowance]
    notes: list[str]


def of(db: Database, stored: sessions.Stored | None, directory: str, *, pinned: bool) -> Standing:
    """With `pinned`, under the session's own policy; otherwise under the files as they are now."""
    where = discover.here(directory)
    if stored:
        # The last response of a turn reaches the transcript after the turn's last hook.
        live.handle(Event(hosts.events(stored.host).TRAITS, "status", "sample", stored.id))
        stored = overrides.load(db, stored.id)
        own = stored.pin.places
        environment = where.environment or (own.environment if pinned else "")
        if discover.LINGERING in own.notes:  # A command from that session's prompt inherits it too.
            environment = ""
        where = replace(own, environment=environment)
    current = pinning.resolve(db, where)[0]
    if stored is None:
        host = next(
            (name for name in hosts.NAMES if os.path.isdir(hosts.events(name).config_dir())),
            hosts.NAMES[0],
        )
        stored = sessions.Stored("", host, hosts.account(host), current)

    pin = stored.pin if pinned else current
    loaded = live.Live(db, stored, "")
    policy = loaded.policy = policies.load(db, pin.hash)
    if policy.budget.is_set:
        from orstrum.engine import history

        history.update_week(db)
    situation, choice = loaded.assess(time.time())

    notes = current.notes + gaps.of_policy(policy)
    traits = hosts.events(stored.host).TRAITS
    notes += gaps.of_host(policy, traits)
    edited = policies.load(db, current.hash) != policies.load(db, stored.pin.hash)
    if edited and not stored.state.ended:
        notes.append(STALE.format(command=traits.command))
    tools = {
        tool: allowance
        for tool in {**policy.ceilings.tool_usd, **loaded.state.agent.tool_nanos}
        if (allowance := tool_ceilings.allowance_of(policy, loaded.state, "", tool))
    }
    plan = windows.of_plan(policy, loaded.state, situation["now"]).values()
    others = [window for window in plan if window["model"] and window not in situation["weeks"]]
    return Standing(
        stored,
        replace(pin, errors=current.errors),
        policy,
        situation,
        choice,
        others,
        tools,
        notes,
    )
