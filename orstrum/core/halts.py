"""Making a stop last on a host that lets the agent carry on after it.

On such a host a stop is only a message. Every later call of the turn has to be denied as well,
and so has a prompt with which the host starts the next turn by itself.
"""

from orstrum.core.ceilings import SESSION
from orstrum.core.events import Event, Verdict
from orstrum.core.model.call import Finding
from orstrum.core.model.digest import digest
from orstrum.core.state import Agent, State

CALL_EVENTS = ("gate", "step")


def held(state: State, event: Event) -> Finding | None:
    """The earlier stop that still applies to this event, if there is one."""
    session = state.session
    key = None
    if event.kind in CALL_EVENTS:
        key = session.halted.get(event.agent)
    elif event.kind == "prompt" and event.prolonged and session.stopped:
        key = session.stopped["key"]
    if key is None:
        return None
    reason = f"Orstrum has stopped this turn ({key})."
    text = f"{reason} For the user, {event.host.command} why gives the reason."
    return Finding("halt", "stop", text, reason=reason, key=key, figures={"held": True})


def track(state: State, event: Event, verdict: Verdict) -> None:
    """Remember a stop until its turn is over."""
    if event.kind in CALL_EVENTS:
        if verdict.action == "stop":
            _hold(state, event, verdict)
    elif event.kind != "sample" and event.origin != "compact":
        state.session.halted.pop(event.agent, None)
        state.agent.stopped_call = ""
        state.agent.defied = False


def _hold(state: State, event: Event, verdict: Verdict) -> None:
    key = next(finding.key for finding in verdict.findings if finding.action == "stop")
    if key != SESSION:  # The session's ceiling holds its own stop, and for longer than a turn.
        state.session.halted[event.agent] = key
    _notice_defiance(state.agent, event)
    verdict.defied = state.agent.defied


def _notice_defiance(agent: Agent, event: Event) -> None:
    """A stop was defied if a call that it turned down comes back with a result."""
    for call in event.calls:
        if event.kind == "gate":
            agent.stopped_call = digest(call.arguments)
        elif agent.stopped_call == digest(call.arguments):
            agent.defied = True
