"""Room for the closing reports, on a host whose agents each make a request after a stop."""

from orstrum.core.ceilings.state import Closing, Spender
from orstrum.core.model.units import MINUTE

# No hook says that a subagent has been interrupted, so a silent one is taken to have ended.
SILENT_SECONDS = MINUTE


def note(spender: Spender, request_nanos: int) -> None:
    nanos = request_nanos * spender.host.requests_after_stop
    if not spender.agent_id:
        spender.session.closing_nanos = nanos
    elif nanos:
        own = {spender.agent_id: Closing(nanos, spender.now)}
        spender.session.closing_of_subagents = _of_other_subagents(spender) | own


def forget(spender: Spender) -> None:
    spender.session.closing_of_subagents.pop(spender.agent_id, None)


def of_others(spender: Spender) -> int:
    """What a subagent must leave for its parent and its siblings, which its stop would end too.

    The main agent leaves nothing, since a subagent that is still at work meets the ceiling first.
    """
    if not spender.agent_id:
        return 0
    of_siblings = sum(each.nanos for each in _of_other_subagents(spender).values())
    return spender.session.closing_nanos + of_siblings


def _of_other_subagents(spender: Spender) -> dict[str, Closing]:
    return {
        agent: each
        for agent, each in spender.session.closing_of_subagents.items()
        if agent != spender.agent_id and abs(spender.now - each.at) < SILENT_SECONDS
    }
