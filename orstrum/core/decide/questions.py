"""What can be asked about a session. A question changes nothing."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from msgspec.structs import replace

from orstrum.core import detectors, runs, stops
from orstrum.core.access import scope, tripwire
from orstrum.core.ceilings import allowances, check, estimates, reservations, tools
from orstrum.core.model.call import Call
from orstrum.core.model.ceiling import MACHINE, Allowance, CeilingKey
from orstrum.core.model.event import Event, TurnEnd
from orstrum.core.model.reservation import Stage
from orstrum.core.model.units import FIVE_HOURS, MINUTE
from orstrum.core.model.verdict import Block, Finding
from orstrum.core.model.window import Mode
from orstrum.core.state import State
from orstrum.core.usage import announce, modes, pause, windows
from orstrum.core.usage.modes import ModeDecision, ModeInputs

LONGEST_WAIT_SECONDS = FIVE_HOURS + 30 * MINUTE  # the host ends a waiting hook after six hours


def next_request(state: State) -> list[Allowance]:
    """The agent's next request, set against each ceiling that covers it."""
    spender = state.spender
    if not any(allowances.ceilings(spender)):
        return []
    return allowances.of_next_request(spender, estimates.of_next_request(spender))


def mode_inputs(state: State, *, more_spend: int = 0) -> ModeInputs:
    """All that decides the agent's mode now, or would after `more_spend`."""
    policy = state.policy
    spender = state.spender
    plan = windows.of_plan(policy, state.usage, state.ledger, state.now)
    five_hours = [plan.pop("five_hour")] if "five_hour" in plan else []
    weeks = [each for each in plan.values() if windows.covers(each.model, spender.model)]
    if policy.budget.is_set:
        unrecorded = reservations.settled_nanos(spender, MACHINE) + more_spend
        weeks += windows.metered_week(policy, state.ledger, unrecorded, state.now)
        five_hours += windows.metered_five_hours(policy, state.ledger, unrecorded, state.now)
    standing = [
        replace(each, spent=each.spent + round(more_spend * each.rate))
        for each in next_request(state)
    ]
    return ModeInputs(
        now=state.now,
        weeks=weeks,
        five_hours=five_hours,
        allowances=standing,
        usual=estimates.of_next_request(spender).usual_nanos if standing else 0,
        closing=announce.is_wrapping_up(state.usage, standing),
        deadline=runs.deadline(state.session.run),
    )


def mode(state: State) -> ModeDecision:
    return modes.choose(state.policy, mode_inputs(state))


def wants_waking(state: State, event: Event, turn: TurnEnd) -> bool:
    """Whether a turn has ended for a reason that a reset will soon remove."""
    return overage_ends_soon(state) or pause.wants_waking(
        state.policy, state.usage, event, turn, mode(state)
    )


def may_be_woken(state: State, event: Event) -> bool:
    """Whether the session may go on by itself once the reset that it waits for has come."""
    at = pause.ends_at(mode(state), state.now)
    stop = state.session.stops.current
    if overage_ends_soon(state) and stop and stop.allowance and stop.allowance.period:
        at = max(at, stop.allowance.period.ends_at)
    if event.attended is False and _is_stopped_beyond(state, at):
        return False  # a job would only wait to be refused, where a person may raise the ceiling
    bar = pause.bar_to_waking(state.policy, at, runs.deadline(state.session.run), state.zone)
    return state.policy.five_hour.resume and not bar


def awaits_reset(state: State) -> bool:
    return overage_ends_soon(state) or mode(state).mode == Mode.PAUSE


def overage_ends_soon(state: State) -> bool:
    """Whether overage holds the session, and it is to be woken. No hook can wait for days."""
    stop = state.session.stops.current
    if not (state.policy.five_hour.resume and stop and stop.allowance):
        return False
    if stop.key != CeilingKey.OVERAGE or not check.still_binds(state.spender, stop.allowance):
        return False
    period = stop.allowance.period
    return period is not None and period.ends_at - state.now <= LONGEST_WAIT_SECONDS


def needs_last_response(state: State) -> bool:
    """Whether the next decision could hang on responses that are still held at their estimates."""
    spender = state.spender
    is_limited = spender.is_limited or state.ancestors or state.agent.usage.full_since
    if not is_limited or spender.session.unmetered:
        return False
    if not estimates.of_next_request(spender).usual_nanos:
        return True
    unsettled = reservations.of_agent(spender, Stage.IN_FLIGHT, Stage.ANSWERED)
    inputs = mode_inputs(state, more_spend=sum(entry.nanos for entry in unsettled))
    return inputs.closing or modes.choose(state.policy, inputs).mode != state.agent.usage.told


def standing_stop(state: State, event: Event) -> Finding | None:
    """An earlier stop that still applies to this event."""
    spender = state.spender
    for stop in _stops_at_ceilings(state):
        if stop.allowance and check.still_binds(spender, stop.allowance):
            return check.repeat(spender, stop, stop.allowance, afresh=event.by_user)
    return stops.halt(state.session.stops, event)


def stop_is_over(state: State) -> bool:
    """Whether the pause or the ceiling that stopped the session no longer holds it."""
    stop = state.session.stops.current
    if stop and stop.key == pause.ENFORCE:
        return mode(state).mode != Mode.PAUSE
    if stop is None or stop.allowance is None or not stops.outlasts_turn(stop):
        return False
    return not check.still_binds(state.spender, stop.allowance)


def context_tokens(state: State, event: Event) -> int:
    if event.context_tokens:
        return event.context_tokens
    recent = estimates.recent_requests(state.spender)
    if not recent:
        return 0
    return recent[-1].context or recent[-1].prompt


def deniable_for_agent(state: State) -> list[str]:
    """The tools, or patterns of tools, whose next call by this agent could be denied."""
    patterns = tools.deniable(state.spender)
    if not state.session.life.off:
        patterns += detectors.deniable(state.watch)
    return sorted(set(patterns))


def deniable_for_session(state: State) -> list[str]:
    """The tools whose calls Orstrum must see before they run, whichever agent makes them."""
    session = state.session
    host = state.host
    is_stopped = bool(session.stops.current or session.stops.halted)
    # Where no hook can end a turn, a stop is made to hold by denying every call.
    if state.policy.scope.is_set or (is_stopped and host.stop_must_be_held):
        return ["*"]
    patterns = [tool for each in session.deniable.values() for tool in each]
    if not session.life.gated and any(allowances.ceilings(state.spender)):
        patterns += host.agent_tools
    return patterns


def always_in_scope(state: State) -> list[str]:
    """The tools whose calls Orstrum need not see beforehand, although a scope is set."""
    if not state.policy.scope.is_set:
        return []
    allowed = scope.always_allowed(state.policy, state.host)
    return [tool for tool in allowed if not _is_deniable(state, tool)]


def is_plainly_in_scope(state: State, event: Event, call: Call) -> bool:
    """Whether only the scope had a reason to see this call, and has nothing against it."""
    if not state.policy.scope.is_set or tripwire.may_concern_orstrum(call, event.cwd):
        return False
    return not (_is_deniable(state, call.tool) or out_of_scope(state, event, call))


def out_of_scope(state: State, event: Event, call: Call) -> Finding | None:
    let_in = state.session.scope
    return scope.check(state.policy, let_in, state.machine, state.scope_root, event, call)


def _is_deniable(state: State, tool: str) -> bool:
    """Whether a rule other than the scope could deny some agent's next call of this tool."""
    patterns = (pattern for each in state.session.deniable.values() for pattern in each)
    return any(tool == each or fnmatchcase(tool, each) for each in patterns)


def _is_stopped_beyond(state: State, at: float) -> bool:
    """Whether a ceiling holds the session, and will still do so at that time."""
    reached = (stop.allowance for stop in _stops_at_ceilings(state) if stop.allowance)
    lasting = (each for each in reached if not each.period or each.period.ends_at > at)
    return any(check.still_binds(state.spender, each) for each in lasting)


def _stops_at_ceilings(state: State) -> Iterator[Block]:
    """The session's own stop, and that of any session which has started it."""
    own = state.session.stops.current
    if own and stops.outlasts_turn(own):
        yield own
    for ancestor in state.ancestors:
        theirs = ancestor.state.stops.current
        if theirs and theirs.allowance and theirs.key in allowances.OF_FAMILY:
            allowance = replace(theirs.allowance, parent=theirs.allowance.parent or ancestor.id)
            reason = check.stop(state.spender, allowance).reason
            yield replace(theirs, allowance=allowance, reason=reason)
