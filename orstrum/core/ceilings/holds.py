"""A Guard's calls as entries in the book of reservations, whichever book that is."""

from msgspec.structs import replace

from orstrum.core.ceilings import allowances, check, reservations
from orstrum.core.ceilings.estimates import Estimate
from orstrum.core.ceilings.state import Spender
from orstrum.core.model.ceiling import Allowance, Ceiling, CeilingKey, Scope
from orstrum.core.model.reservation import Ask, Claim, Reservation, Stage
from orstrum.core.model.text import plain
from orstrum.core.ports import Book


def estimate(ask: Ask) -> Estimate:
    return Estimate(ask.nanos, guessed=ask.guessed, borrowed=ask.borrowed)


def misfit(
    spender: Spender, ask: Ask, tool_ceiling: Ceiling | None, standing: list[Allowance]
) -> Allowance | None:
    """The ceiling that a call does not fit under: its tool's, or one of those in `standing`."""
    if ask.next_share and not ask.nanos:
        standing = []  # to run this tool costs nothing
    if tool_ceiling:
        standing = [_of_tool(spender, ask, tool_ceiling), *standing]
    if ask.doubtful:  # only a response can show whether it was needed
        standing = [each if each.reserved else _less(each, ask.doubtful) for each in standing]
    if ask.retry:
        # Every wider ceiling counts real dollars.
        weights = {CeilingKey.TOOL: ask.tool_surcharge, CeilingKey.SUBAGENT: ask.agent_surcharge}
        standing = [replace(a, reserved=a.reserved + weights.get(a.key, 0)) for a in standing]
    return check.misfit(standing)


def reserve(spender: Spender, ask: Ask, scopes: tuple[Scope, ...], host_pid: int = 0) -> None:
    """Hold the estimate. It replaces an earlier hold with the same claim."""
    entry = Reservation(
        session=spender.session_id,
        agent=spender.agent_id,
        scopes=scopes,
        stage=Stage.IN_FLIGHT,
        nanos=ask.nanos,
        at=spender.now,
        call=ask.claim.tool,
        caller=ask.claim.caller,
        guessed=ask.guessed,
        gated=True,
        host_pid=host_pid,
    )
    spender.book.put(entry)


def release(book: Book, session: str, claim: Claim) -> None:
    for entry in book.entries():
        if entry.session == session and (entry.agent, entry.call, entry.caller) == claim:
            book.remove(entry)


def refused(claim: Claim) -> str:
    """What a refusal says that Orstrum did."""
    if claim.tool:
        return f"denied {plain(claim.tool)} to the agent {plain(claim.agent)}"
    return f"stopped the agent {plain(claim.agent)}"


def _less(allowance: Allowance, nanos: int) -> Allowance:
    return replace(allowance, estimate=max(0, allowance.estimate - round(nanos * allowance.rate)))


def _of_tool(spender: Spender, ask: Ask, ceiling: Ceiling) -> Allowance:
    tool = ask.claim.tool
    reserved = 0
    for entry in reservations.within(spender, spender.own_scope):
        if entry.call == tool and entry.caller != spender.caller:
            reserved += entry.nanos
    return Allowance(
        key=CeilingKey.TOOL,
        ceiling=allowances.limit(spender, ceiling),
        spent=spender.ledger.tools(spender.agent_id).get(tool, 0),
        reserved=reserved,
        estimate=ask.nanos + ask.next_share,
        pending=reserved,
        guessed=ask.guessed or ask.borrowed,
    )
