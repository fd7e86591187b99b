"""What happens at each ceiling: the stops, the denials and their words."""

from __future__ import annotations

from orstrum.core import ceilings, claims, estimates, spending
from orstrum.core.calls import Finding
from orstrum.core.ceilings import SESSION, SUBAGENT, TOOL
from orstrum.core.requests import Request
from orstrum.core.state import Agent
from orstrum.core.text import dollars, nanos, plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.calls import Action, Call
    from orstrum.core.events import Event
    from orstrum.core.policy import Policy
    from orstrum.core.shapes import Allowance
    from orstrum.core.state import State

BURN_MINUTES = 5


def check_request(state: State, event: Event, allowances: list[Allowance]) -> Finding | None:
    """Stop an agent whose next request does not fit, or recall a subagent before that."""
    for allowance in allowances:
        if not ceilings.fits(allowance):
            whom = "this session" if allowance["key"] == SESSION else "this subagent"
            return _finding(state, event, "stop", allowance, f"stopped {whom}")
    for allowance in allowances:
        if allowance["key"] == SUBAGENT:
            told, state.agent.recalled = state.agent.recalled, not ceilings.fits(allowance, 2)
            if state.agent.recalled and not told:
                return _recall(allowance)
    return None


def held_stop(policy: Policy, state: State, event: Event) -> Finding | None:
    """The session's stop, until there is room again for the request that it prevented."""
    session = state.session
    stopped = session.stopped
    if stopped is None or stopped["key"] != SESSION:
        return None
    lifted = spending.raised(policy, session)
    if event.by_user and not lifted:
        # What was reserved for other agents is free again if they were killed.
        allowance = spending.allowances(policy, state, event)[0]
        allowance["estimate"] = max(allowance["estimate"], stopped["estimate"])
        lifted = ceilings.fits(allowance)
    if lifted:
        session.stopped = None
        return None
    text = f"{stopped['reason']} {_way_on(event, SESSION)}"
    limit = spending.ceiling(policy, session, SESSION)
    figures: dict[str, object] = {"held": True, "ceiling": limit}
    return Finding("ceiling", "stop", text, reason=stopped["reason"], key=SESSION, figures=figures)


def check_subagent(
    policy: Policy, state: State, event: Event, call: Call, now: float
) -> Finding | None:
    """Let a subagent start or go on only if its request fits, and the parent's next one too."""
    session = state.session
    estimate = estimates.first_request(session, call.model, policy["prices"])
    if call.subagent:
        recent = state.ledger.recent(call.subagent)
        runner = session.runners.get(call.subagent)
        if not recent or (runner and runner["asking"]):
            return None  # not one of this session's, or at work already
        idle = Agent()
        estimates.update(idle, recent, policy["prices"], now)
        estimate = idle.estimate_nanos
        own = spending.subagent_allowance(policy, state, event, call.subagent, idle)
        if own and not ceilings.fits(own):
            return _finding(state, event, "deny", own, "did not continue that subagent")
    for allowance in spending.allowances(policy, state, event):
        if allowance["key"] == SESSION:
            allowance["reserved"] += allowance["estimate"] or session.seed_nanos
            allowance["estimate"] = estimate
            if not ceilings.fits(allowance):
                return _finding(state, event, "deny", allowance, "did not start this subagent")
            session.starting[call.id] = {"nanos": estimate, "model": call.model, "at": now}
    return None


def weigh_tools(policy: Policy, state: State, event: Event, cost: int, retries: list[int]) -> None:
    """Bring each tool's weight up to date after a step whose response cost `cost`."""
    agent, rules = state.agent, policy["ceilings"]
    weights = dict(state.ledger.tools(event.agent))
    unrecorded = claims.unrecorded(state, event)
    share = cost // max(len(event.calls), 1)
    for call, retry in zip(event.calls, retries, strict=True):
        weights[call.tool] = weights.get(call.tool, 0) + share * unrecorded
        if retry:
            extra = ceilings.surcharge(
                share + fee(policy, call.tool), retry, rules["retry_surcharge"]
            )
            agent.surcharge_nanos[call.tool] = agent.surcharge_nanos.get(call.tool, 0) + extra
    agent.tool_nanos = {
        tool: weight + agent.surcharge_nanos.get(tool, 0) for tool, weight in weights.items()
    }


def check_tool(policy: Policy, state: State, event: Event, call: Call) -> Finding | None:
    allowance = tool_allowance(policy, state, event.agent, call.tool)
    if allowance is None:
        return None
    if not ceilings.fits(allowance):
        finding = _finding(state, event, "deny", allowance, f"denied {plain(call.tool)}")
        finding.figures["tool"] = call.tool
        return finding
    # The other calls of this response are checked before the next step adds it all up.
    state.agent.tool_nanos[call.tool] = allowance["spent"] + fee(policy, call.tool)
    return None


def tool_allowance(policy: Policy, state: State, agent: str, tool: str) -> Allowance | None:
    whole = spending.agent_ceiling(policy, state.session, agent)
    limit = ceilings.tool_ceiling(policy["ceilings"]["tool_usd"], tool, whole)
    if limit is None:
        return None
    return {
        "key": TOOL,
        "ceiling": limit + state.session.extra_nanos.get(f"{TOOL} {tool}", 0),
        "spent": state.agent.tool_nanos.get(tool, 0),
        "reserved": 0,
        "estimate": state.agent.usual_nanos + fee(policy, tool),
    }


def gated_tools(policy: Policy, state: State, agent: str) -> list[str]:
    """The tools, or patterns of tools, whose next call may not fit."""
    limits = policy["ceilings"]["tool_usd"]
    if not limits:
        return []
    gated = list(policy["prices"]["tools"])
    for tool in {*limits, *state.agent.tool_nanos}:
        allowance = tool_allowance(policy, state, agent, tool)
        if allowance and not ceilings.fits(allowance):
            gated.append(tool)
    return gated


def fee(policy: Policy, tool: str) -> int:
    listed = policy["prices"]["tools"]
    matching = (usd for pattern, usd in listed.items() if ceilings.matches(tool, pattern))
    return nanos(listed[tool] if tool in listed else max(matching, default=0))


def fees(policy: Policy, event: Event, now: float) -> list[Request]:
    """The fixed prices of the tools that have just run, as spend."""
    found = []
    for call in event.calls if event.kind == "step" and policy["prices"]["tools"] else ():
        if not call.refused and (amount := fee(policy, call.tool)):
            charge = Request("")
            charge.id, charge.agent, charge.at = f"fee {call.id or now}", event.agent, now
            charge.nanos, charge.side, charge.plan = amount, True, False
            charge.calls = {charge.id: call.tool}
            found.append(charge)
    return found


def check_burn(
    threshold: float, state: State, allowances: list[Allowance], now: float
) -> Finding | None:
    session = state.session
    rate = state.ledger.session_since(now - BURN_MINUTES * 60) // BURN_MINUTES
    # An episode ends well under the threshold, so a rate that hovers there is warned of once.
    warned = session.burning
    session.burning = rate > nanos(threshold) / (2 if warned else 1)
    if warned or not session.burning:
        return None
    text = (
        f"Orstrum: this session is spending {dollars(rate)} a minute, over the alert at"
        f" {dollars(nanos(threshold))}"
    )
    for allowance in allowances:
        if allowance["key"] == SESSION:
            minutes = max(1, round((allowance["ceiling"] - allowance["spent"]) / rate))
            text += f", and would reach its ceiling in about {minutes} min"
    text += ". Check that the work needs this pace, and cut parallel agents and re-reads if not."
    key = "ceilings.alert_usd_per_minute"
    return Finding("burn_rate", "warn", text, reason=text, key=key, figures={"per_minute": rate})


def _finding(state: State, event: Event, action: Action, allowance: Allowance, did: str) -> Finding:
    key = allowance["key"]
    figures = f"{dollars(allowance['spent'])} of {dollars(allowance['ceiling'])} is spent"
    if allowance["reserved"]:
        figures += f", {dollars(allowance['reserved'])} is reserved for other requests"
    if allowance["estimate"]:
        figures += f", and the next would cost about {dollars(allowance['estimate'])}"
    reason = f"Orstrum {did} at {key}: {figures}."
    if state.session.billing == "plan":
        reason += " These are API prices; the ceiling binds a subscription too."
    text = f"{reason} {_way_on(event, key)}"
    call_id = event.calls[-1].id if event.calls else ""
    return Finding(
        "ceiling", action, text, reason=reason, key=key, figures=dict(allowance), call_id=call_id
    )


def _way_on(event: Event, key: str) -> str:
    allow = f"{event.host.command} allow 5 adds $5."
    return f"Other tools still work; for the user, {allow}" if key == TOOL else f"To go on, {allow}"


def _recall(allowance: Allowance) -> Finding:
    text = (
        f"Orstrum: this subagent has spent {dollars(allowance['spent'])} of"
        f" {dollars(allowance['ceiling'])} ({SUBAGENT}), and only one more request fits."
        " Report back now with what you have found and what is left."
    )
    return Finding("ceiling", "warn", text, reason=text, key=SUBAGENT, figures=dict(allowance))
