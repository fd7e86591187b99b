"""Making a stop last on a host that lets the agent carry on after it.

There a stop is one message, so every later call of the turn has to be turned down as well.
"""

from __future__ import annotations

from orstrum.core.calls import Finding
from orstrum.core.ceilings import SESSION
from orstrum.core.digest import digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event, Verdict
    from orstrum.core.state import State


def held(state: State, event: Event) -> Finding | None:
    key = state.session.halted.get(event.agent)
    if key is None or event.kind not in ("gate", "step"):
        return None
    reason = f"Orstrum has stopped this turn ({key})."
    text = f"{reason} For the user, {event.host.command} why gives the reason."
    return Finding("halt", "stop", text, reason=reason, key=key, figures={"held": True})


def track(state: State, event: Event, verdict: Verdict) -> None:
    """Hold a stop until its turn is over, and notice a call that runs in spite of it."""
    session, agent = state.session, state.agent
    if event.kind in ("gate", "step") and verdict.action == "stop":
        key = next(each.key for each in verdict.findings if each.action == "stop")
        if key != SESSION:  # that stop outlasts the turn, and is held already
            session.halted[event.agent] = key
        for mark in (digest(call.arguments) for call in event.calls):
            if event.kind == "gate":
                agent.stopped_call = mark
            elif mark == agent.stopped_call:
                agent.defied = True
        verdict.defied = agent.defied
    elif event.kind not in ("gate", "step", "sample") and event.origin != "compact":
        session.halted.pop(event.agent, None)
        agent.stopped_call, agent.defied = "", False
