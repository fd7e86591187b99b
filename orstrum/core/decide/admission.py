"""Letting a request be made, holding it back, or stopping its agent."""

from msgspec.structs import replace

from orstrum.core import outbox, stops
from orstrum.core.ceilings import allowances, check, closing, estimates, requests, reservations
from orstrum.core.decide import questions, team, unattended
from orstrum.core.model.call import Call
from orstrum.core.model.event import Event
from orstrum.core.model.verdict import Action, Finding, Verdict, Wait
from orstrum.core.state import State


def admit(state: State, event: Event, verdict: Verdict, *, may_wait: bool) -> None:
    """Reserve the agent's next request if it fits under every ceiling."""
    spender = state.spender
    lift_outdated_stop(state, event)
    stop = questions.standing_stop(state, event) or unattended.stop(state, event)
    if stop := stop or team.stop_unmetered(state, event):
        block(state, event, stop, verdict)
        return
    estimate = estimates.of_next_request(spender)
    misfit = check.misfit(allowances.of_next_request(spender, estimate))
    if misfit is None and state.session.life.ended and not event.gated:
        return  # a cancelled call can report after its session's end, and no request follows
    if uncovered := team.check_request(state, spender, event, estimate, misfit, verdict):
        block(state, event, uncovered, verdict)
    elif verdict.wait == Wait.TEAM:
        return
    elif misfit is None:
        reservations.reserve(spender, event, estimate.next_nanos, guessed=estimate.guessed)
        closing.note(spender, estimate, event.host_pid)
    elif may_wait and misfit.may_fit_later():
        verdict.wait = Wait.RESERVATIONS
    else:
        block(state, event, check.stop(spender, misfit), verdict)


def reserve_first_request(state: State, event: Event) -> None:
    spender = state.spender
    estimate = estimates.of_next_request(spender)
    amount = requests.begin_subagent(spender) or estimate.next_nanos
    reservations.reserve(spender, event, amount, guessed=estimate.guessed)
    closing.note(spender, estimate, event.host_pid)


def promise_subagent(state: State, event: Event, call: Call) -> Finding | None:
    """Without a request gate, a subagent's first request is checked at the call that starts it."""
    spender = state.spender
    estimate = check.subagent_estimate(spender, call)
    if estimate is None:
        return None
    reservations.answer_step(spender, [call], estimates.of_next_request(spender).next_nanos)
    denial = check.deny_subagent(spender, call, estimate)
    if denial is None and not estimate.guessed:
        reservations.promise(spender, event, call, estimate.next_nanos)
    return denial


def lift_outdated_stop(state: State, event: Event) -> None:
    """End a stop if its ceiling has risen, begun a new period, or has room for a new prompt."""
    stop = state.session.stops.current
    if stop is None or stop.allowance is None or not stops.outlasts_turn(stop):
        return
    spender = state.spender
    outdated = not check.still_binds(spender, stop.allowance)
    if outdated or (event.by_user and check.recheck(spender, stop, stop.allowance).may_fit_later()):
        stops.lift(state.session.stops)


def block(state: State, event: Event, finding: Finding, verdict: Verdict) -> None:
    """Deny or stop, and remember it for `allow`, for `status` and for the agent's parents."""
    session = state.session
    if event.calls:
        finding.call_id = event.calls[-1].id
    verdict.add(finding)
    stops.record(session.stops, finding, event.agent, session.life.prompts)
    if finding.action != Action.STOP:
        return
    # A ceiling's stop that is old to the session still cuts one more subagent short.
    if event.agent and (finding.kind == "ceiling" or not finding.held):
        outbox.tell_parent(session.outbox, event.agent, finding.reason)
    if finding.held:
        return
    for ancestor in state.ancestors:
        if finding.allowance and finding.allowance.parent == ancestor.id:
            # To the session that owns the ceiling, this child is one more of its agents.
            theirs = check.stop(state.spender, replace(finding.allowance, parent=""))
            prompts = ancestor.state.life.prompts
            stops.record(ancestor.state.stops, theirs, state.session_id, prompts)
