"""Whether a call may run, or a subagent start."""

from __future__ import annotations

from orstrum.core import (
    ceilings,
    claims,
    detectors,
    enforcement,
    estimates,
    objections,
    spending,
    tool_ceilings,
)
from orstrum.core.ceilings import SESSION
from orstrum.core.state import Agent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event, Verdict
    from orstrum.core.model.call import Call, Finding
    from orstrum.core.model.policy import Policy
    from orstrum.core.state import State


def check_call(policy: Policy, state: State, event: Event, now: float, verdict: Verdict) -> None:
    if not event.calls:
        if stop := objections.held(policy, state, event):
            objections.make(state, event, stop, verdict)
        return
    call = event.calls[0]
    if call.kind == "handback":
        return
    subject = call.tool
    finding = objections.held(policy, state, event)
    if finding is None and ceilings.scoped(policy):
        from orstrum.core.access import scope

        finding, subject = scope.check(policy, state, event, call) or (None, subject)
    finding = (
        finding
        or detectors.check(policy, state, event, call, now)
        or tool_ceilings.check(policy, state, event, call)
    )
    if (
        finding is None
        and (call.kind == "agent" or call.subagent)
        and ceilings.agents_limited(policy)
    ):
        claims.settle(policy, state, event, now)
        finding = _check_subagent(policy, state, event, call, now)
    if finding:
        finding.call_id = call.id
        objections.make(state, event, finding, verdict, subject)


def check_spawn(policy: Policy, state: State, event: Event, now: float, verdict: Verdict) -> None:
    """No agent has made a call, so only the ceilings have a say."""
    finding = enforcement.held_stop(policy, state, event)
    if finding := finding or _check_subagent(policy, state, event, event.calls[0], now):
        objections.make(state, event, finding, verdict)


def _check_subagent(
    policy: Policy, state: State, event: Event, call: Call, now: float
) -> Finding | None:
    """Let a subagent start or go on only if its request fits, and the parent's next one too."""
    session = state.session
    estimate = estimates.first_request(session, call.model, policy.prices)
    if call.subagent:
        recent = state.ledger.recent(call.subagent)
        runner = session.runners.get(call.subagent)
        if not recent or (runner and runner["asking"]):
            return None  # not one of this session's, or at work already
        idle = Agent()
        estimates.update(idle, recent, policy.prices, now)
        estimate = idle.estimate_nanos
        own = spending.subagent_allowance(policy, state, event, call.subagent, idle)
        if own and not ceilings.fits(own):
            return enforcement.finding(state, event, "deny", own, "did not continue that subagent")
    for allowance in spending.allowances(policy, state, event):
        if allowance["key"] == SESSION:
            allowance["reserved"] += allowance["estimate"] or session.seed_nanos
            allowance["estimate"] = estimate
            if not ceilings.fits(allowance):
                return enforcement.finding(
                    state, event, "deny", allowance, "did not start this subagent"
                )
            session.starting[call.id] = {"nanos": estimate, "model": call.model, "at": now}
    return None
