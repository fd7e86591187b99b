"""The requests of a Guard.

Unlike a host's agent, a Guard's brings its own estimate and can have several calls under way. Its
stops do not last: each call is judged by itself, since a cheaper one may still fit.
"""

from msgspec.structs import replace

from orstrum.core import outbox, stops
from orstrum.core.ceilings import allowances, check, holds, tools
from orstrum.core.decide import admission, team
from orstrum.core.model.ceiling import Allowance, CeilingKey
from orstrum.core.model.event import Event
from orstrum.core.model.reservation import Ask, Claim
from orstrum.core.model.verdict import Action, Finding, Verdict, Wait
from orstrum.core.state import State


def admit(state: State, event: Event, ask: Ask, verdict: Verdict, *, may_wait: bool) -> None:
    claim = ask.claim
    spender = replace(state.spender, caller=claim.caller)
    estimate = holds.estimate(ask)
    tool_ceiling = tools.ceiling_of(spender, claim.tool) if claim.tool else None
    misfit = holds.misfit(spender, ask, tool_ceiling, allowances.of_next_request(spender, estimate))
    if uncovered := team.check_request(state, spender, event, estimate, misfit, verdict):
        release(state, claim)
        admission.block(state, event, uncovered, verdict)
    elif verdict.wait == Wait.TEAM:
        return
    elif misfit is None:
        stops.lift(state.session.stops)
        holds.reserve(spender, ask, spender.scopes, event.host_pid)
    elif may_wait and misfit.may_fit_later():
        verdict.wait = Wait.RESERVATIONS
    else:
        release(state, claim)
        admission.block(state, event, _objection(state, claim, misfit), verdict)
    outbox.deliver_notices(state.session.outbox, verdict)


def release(state: State, claim: Claim) -> None:
    holds.release(state.book, state.session_id, claim)


def _objection(state: State, claim: Claim, misfit: Allowance) -> Finding:
    """A stop where the whole guard is out of room, and otherwise a denial of this call."""
    is_stop = misfit.key.stops_session and not misfit.may_fit_later()
    action = Action.STOP if is_stop else Action.DENY
    finding = check.objection(state.spender, action, misfit, holds.refused(claim))
    if misfit.key == CeilingKey.TOOL:
        finding.figures["tool"] = claim.tool
        finding.subject = claim.tool
    earlier = state.session.stops.current
    if is_stop and earlier and earlier.allowance and earlier.key == misfit.key:
        finding.held = True  # a program that keeps asking has been stopped only once
        finding.reason = earlier.reason
    return finding
