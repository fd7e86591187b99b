"""Room for the closing reports, on a host whose agents each make a request after a stop."""

from orstrum.core.ceilings.state import Closing, Spender
from orstrum.core.model.units import MINUTE

# A subagent can end without any hook, so a silent one is taken to have ended.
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


def forget_all(spender: Spender) -> None:
    """Some subagent has ended. Each that is still at work is noted again at its next step."""
    spender.session.closing_of_subagents = {}


def of_others(spender: Spender) -> int:
    """What an agent must leave for the session's others, which its stop would end too."""
    of_main = spender.session.closing_nanos if spender.agent_id else 0
    return of_main + sum(each.nanos for each in _of_other_subagents(spender).values())


def _of_other_subagents(spender: Spender) -> dict[str, Closing]:
    return {
        agent: each
        for agent, each in spender.session.closing_of_subagents.items()
        if agent != spender.agent_id and abs(spender.now - each.at) < SILENT_SECONDS
    }
