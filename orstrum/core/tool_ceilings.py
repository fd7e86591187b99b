"""What each tool has cost an agent, its fixed price, and its ceiling."""

from __future__ import annotations

from orstrum.core import ceilings, claims, enforcement, spending
from orstrum.core.ceilings import TOOL
from orstrum.core.model.request import Request
from orstrum.core.model.text import nanos, plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event
    from orstrum.core.model.call import Call, Finding
    from orstrum.core.model.policy import Policy
    from orstrum.core.shapes import Allowance
    from orstrum.core.state import State


def weigh(policy: Policy, state: State, event: Event, cost: int, retries: list[int]) -> None:
    """Bring each tool's weight up to date after a step whose response cost `cost`."""
    agent, rules = state.agent, policy.ceilings
    weights = dict(state.ledger.tools(event.agent))
    unrecorded = claims.unrecorded(state, event)
    share = cost // max(len(event.calls), 1)
    for call, retry in zip(event.calls, retries, strict=True):
        weights[call.tool] = weights.get(call.tool, 0) + share * unrecorded
        if retry:
            extra = ceilings.surcharge(share + fee(policy, call.tool), retry, rules.retry_surcharge)
            agent.surcharge_nanos[call.tool] = agent.surcharge_nanos.get(call.tool, 0) + extra
    agent.tool_nanos = {
        tool: weight + agent.surcharge_nanos.get(tool, 0) for tool, weight in weights.items()
    }


def check(policy: Policy, state: State, event: Event, call: Call) -> Finding | None:
    allowance = allowance_of(policy, state, event.agent, call.tool)
    if allowance is None:
        return None
    if not ceilings.fits(allowance):
        finding = enforcement.finding(state, event, "deny", allowance, f"denied {plain(call.tool)}")
        finding.figures["tool"] = call.tool
        return finding
    # The other calls of this response are checked before the next step adds it all up.
    weight = allowance["spent"] + allowance["reserved"]
    state.agent.tool_nanos[call.tool] = weight + fee(policy, call.tool)
    return None


def allowance_of(policy: Policy, state: State, agent: str, tool: str) -> Allowance | None:
    whole = spending.agent_ceiling(policy, state.session, agent)
    limit = ceilings.tool_ceiling(policy.ceilings.tool_usd, tool, whole)
    if limit is None:
        return None
    surcharge = state.agent.surcharge_nanos.get(tool, 0)
    limit += state.session.extra_nanos.get(f"{TOOL} {tool}", 0)
    systems = ceilings.tool_ceiling(policy.system.ceilings.tool_usd, tool, whole)
    return {
        "key": TOOL,
        "ceiling": ceilings.capped(limit, systems),
        "spent": state.agent.tool_nanos.get(tool, 0) - surcharge,
        "reserved": surcharge,
        "estimate": state.agent.usual_nanos + fee(policy, tool),
    }


def gated(policy: Policy, state: State, agent: str) -> list[str]:
    """The tools, or patterns of tools, whose next call may not fit."""
    limits = policy.ceilings.tool_usd
    if not limits:
        return []
    gated = list(policy.prices.tools)
    for tool in {*limits, *state.agent.tool_nanos}:
        allowance = allowance_of(policy, state, agent, tool)
        if allowance and not ceilings.fits(allowance):
            gated.append(tool)
    return gated


def fee(policy: Policy, tool: str) -> int:
    listed = policy.prices.tools
    matching = (usd for pattern, usd in listed.items() if ceilings.matches(tool, pattern))
    return nanos(listed[tool] if tool in listed else max(matching, default=0))


def fees(policy: Policy, event: Event, now: float) -> list[Request]:
    """The fixed prices of the tools that have just run, as spend."""
    found = []
    for call in event.calls if event.kind == "step" and policy.prices.tools else ():
        if not call.refused and (amount := fee(policy, call.tool)):
            charge = Request("")
            charge.id, charge.agent, charge.at = f"fee {call.id or now}", event.agent, now
            charge.nanos, charge.side, charge.plan = amount, True, False
            charge.calls = {charge.id: call.tool}
            found.append(charge)
    return found
