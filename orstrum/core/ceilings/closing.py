"""Room for the closing reports, on a host whose agents each make a request after a stop.

Each agent at work has an entry in the book for that request, so that no other agent, of any
session, spends the last of a ceiling that they share.
"""

from collections.abc import Callable

from msgspec.structs import replace

from orstrum.core.ceilings.estimates import Estimate
from orstrum.core.ceilings.state import Spender
from orstrum.core.model.reservation import Reservation, Stage

CALL = "closing report"  # keeps the entry apart from its agent's others


def note(spender: Spender, estimate: Estimate, host_pid: int) -> None:
    """An agent has been allowed a request."""
    _renew_waiting(spender)
    nanos = estimate.after_stop(spender.host)
    if nanos and not estimate.guessed:
        entry = Reservation(
            session=spender.session_id,
            agent=spender.agent_id,
            scopes=spender.scopes,
            stage=Stage.CLOSING,
            nanos=nanos,
            at=spender.now,
            call=CALL,
            host_pid=host_pid,
        )
        spender.book.put(entry)


def forget(spender: Spender) -> None:
    _remove(spender, lambda agent: agent == spender.agent_id)


def forget_subagents(spender: Spender) -> None:
    """Some subagent has ended. Each that is still at work is noted again at its next step."""
    _remove(spender, lambda agent: agent != "")


def _renew_waiting(spender: Spender) -> None:
    """A main agent can be silent for hours while its subagent or its child works."""
    waiting = [parent.id for parent in spender.parents]
    if spender.agent_id:
        waiting.append(spender.session_id)
    for entry in spender.book.entries() if waiting else ():
        if entry.stage == Stage.CLOSING and not entry.agent and entry.session in waiting:
            spender.book.put(replace(entry, at=spender.now))


def _remove(spender: Spender, has_ended: Callable[[str], bool]) -> None:
    for entry in spender.book.entries():
        is_of_session = entry.stage == Stage.CLOSING and entry.session == spender.session_id
        if is_of_session and has_ended(entry.agent):
            spender.book.remove(entry)
