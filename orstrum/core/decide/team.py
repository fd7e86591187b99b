"""When a session must call its team's server, and what happens when it cannot."""

from msgspec.structs import replace

from orstrum.core import outbox
from orstrum.core.ceilings import allowances, estimates, team, unmetered
from orstrum.core.ceilings.estimates import Estimate
from orstrum.core.ceilings.state import Spender
from orstrum.core.model.ceiling import Allowance
from orstrum.core.model.event import (
    AgentEnd,
    AgentStart,
    BeforeCall,
    BeforeRequest,
    End,
    Event,
    Response,
    Sample,
    TurnEnd,
)
from orstrum.core.model.team import Errand, Purpose, Slice, TeamCall
from orstrum.core.model.text import dollars
from orstrum.core.model.units import MINUTE
from orstrum.core.model.verdict import Action, Finding, Verdict, Wait
from orstrum.core.state import State

FAIL_CLOSED = "ceilings.fail_closed"
# Without fail_closed, work goes on for this long before a step waits for the server again.
RETRY_SECONDS = 30
# A slice is refilled ahead of time once it is this old, or two thirds of it are gone.
REFILL_SECONDS = 5 * MINUTE
# A smaller slice is used to its end: refilling it early would only add calls.
REFILL_REQUESTS = 9
# The server grants no more of what a budget has left, except for requests that are under way.
LARGEST_SHARE = 1 / 16
# A guard is locked while it calls. For this long after a failed call, it answers all its callers.
REST_SECONDS = 1


def fails_closed(state: State) -> bool:
    slice = state.session.team
    return slice is not None and slice.is_limited and state.policy.ceilings.fail_closed


def stop_unmetered(state: State, event: Event) -> Finding | None:
    """Stop a job whose spend no budget can count. A person at the prompt is only told of that."""
    is_unmetered = state.session.spend.unmetered and not unmetered.counts_may_come(event)
    if not (is_unmetered and event.attended is False and fails_closed(state)):
        return None
    reason = (
        "Orstrum stopped this session: what it spends cannot be seen, so the team's budget cannot"
        f" hold. {unmetered.cause(event)}"
    )
    text = f"{reason} To let it spend uncounted, set {FAIL_CLOSED} to false in your own policy."
    return Finding("unmeasured", Action.STOP, text, reason=reason, key=FAIL_CLOSED)


def check_request(
    state: State,
    spender: Spender,
    event: Event,
    estimate: Estimate,
    misfit: Allowance | None,
    verdict: Verdict,
) -> Finding | None:
    """Set a request against the slice. `misfit` is the ceiling that it does not fit under, if any.

    If the request must wait for the server, `verdict.wait` says so. The result is a stop for a
    request that no ceiling refuses and no slice covers.
    """
    slice = spender.team
    if slice is None or (misfit and not misfit.key.is_team):
        return None
    own = _against_slice(spender, slice, estimate)
    if misfit is None and spender.now < slice.expires_at and own.fits():
        if _runs_low(slice, own, spender.now):
            verdict.errand = Errand(Purpose.REFILL, own.estimate)
        return None
    if _should_call(state, slice, event, misfit):
        verdict.wait = Wait.TEAM
        if not _guard_rests(slice, event, spender.now):
            verdict.errand = Errand(Purpose.NEED, own.estimate, _spare(spender, estimate))
        return None
    if misfit:
        return None
    if slice.outage is None:
        cause = f"the team's server has not granted the {dollars(own.estimate)} that it may cost"
        return _stop(f"Orstrum stopped this request: {cause}.", team.whom_to_ask(spender))
    if own.spent > slice.reported:
        # The server would doubt a whole outage's spend in one report, so each request gets its own.
        verdict.errand = Errand(Purpose.QUEUE)
    return _without_server(state, slice, slice.outage.cause)


def follow_up(state: State, event: Event, verdict: Verdict) -> None:
    """Ask for the call that must be made before this event's reply, if one must."""
    slice = state.session.team
    if slice is None or (verdict.errand and not verdict.action):
        return
    if verdict.action == Action.STOP:
        # No turn's end follows a refusal, and the machine may be gone a moment later.
        spare = _spare(state.spender, estimates.of_next_request(state.spender))
        is_due = slice.outage is None and not _is_settled(state, slice, spare)
        verdict.errand = Errand(Purpose.SETTLE, spare=spare) if is_due else None
    elif isinstance(event.kind, TurnEnd | End):
        died_in_call = isinstance(event.kind, End) and event.kind.killed and slice.calling_until
        if slice.outage or died_in_call or not _is_settled(state, slice):
            verdict.errand = Errand(Purpose.SETTLE)
    elif isinstance(event.kind, Response) and event.kind.claim:
        verdict.errand = _after_guards_call(state, slice)
    elif slice.outage:
        return
    elif isinstance(event.kind, AgentEnd | Sample) or state.session.life.ended:
        is_at_work = state.session.spend.in_turn and not state.session.life.ended
        if not is_at_work and not _is_settled(state, slice):
            verdict.errand = Errand(Purpose.SETTLE)
    elif isinstance(event.kind, BeforeCall | AgentStart) and in_use(state, slice).room < 0:
        # Without a request gate, a subagent's first request is reserved but cannot be held back.
        verdict.errand = Errand(Purpose.NEED)


def _after_guards_call(state: State, slice: Slice) -> Errand | None:
    """A guard has no turn's end at which to settle, and may lie idle after any call."""
    if slice.outage and abs(state.now - slice.outage.at) <= RETRY_SECONDS:
        return None
    unused = in_use(state, slice).room
    if unused < 0:  # its calls have cost more than was held for them
        return Errand(Purpose.NEED)
    if slice.outage:  # the failed call may have been meant to give the slice back
        return Errand(Purpose.SETTLE)
    budgets = team.levels(state.spender).values()
    if unused and any(unused > LARGEST_SHARE * budget.room for budget in budgets):
        return Errand(Purpose.SETTLE)
    return None


def in_use(state: State, slice: Slice) -> Allowance:
    """The slice with all that the session's agents have spent and reserved."""
    nobody = replace(state.spender, caller=-1)  # no caller, so every request under way counts
    return allowances.of_slice(nobody, slice, Estimate(0))


def _against_slice(spender: Spender, slice: Slice, estimate: Estimate) -> Allowance:
    own = allowances.of_slice(spender, slice, estimate)
    amount = own.estimate
    if own.guessed:  # a guess never refuses a request under a budget that is untouched
        amount = min([amount, *(level.cap for level in team.levels(spender).values())])
    # A request whose cost cannot be estimated still needs a slice that is not empty.
    return replace(own, estimate=max(1, amount), guessed=False)


def _spare(spender: Spender, estimate: Estimate) -> int:
    return 0 if estimate.guessed else estimate.after_stop(spender.host)


def _runs_low(slice: Slice, own: Allowance, now: float) -> bool:
    if slice.answer is None or now < slice.calling_until:
        return False
    if slice.outage:
        return now - slice.outage.at > RETRY_SECONDS
    size = slice.answer.nanos
    is_low = 3 * own.room < size and size >= REFILL_REQUESTS * own.estimate
    return is_low or now - slice.answered_at > REFILL_SECONDS


def _should_call(state: State, slice: Slice, event: Event, misfit: Allowance | None) -> bool:
    request = event.kind if isinstance(event.kind, BeforeRequest) else BeforeRequest()
    call = request.team_call
    if call == TeamCall.LAST:
        return False
    if slice.outage is None:
        if call == TeamCall.NOT_MADE or misfit is None:
            return True
        return request.may_wait and team.others_may_make_room(state.spender, misfit)
    if fails_closed(state):
        return call == TeamCall.NOT_MADE or slice.outage.may_pass
    return call == TeamCall.NOT_MADE and abs(state.now - slice.outage.at) > RETRY_SECONDS


def _guard_rests(slice: Slice, event: Event, now: float) -> bool:
    outage = slice.outage
    return bool(
        event.is_guards_ask and outage and outage.may_pass and abs(now - outage.at) < REST_SECONDS
    )


def _without_server(state: State, slice: Slice, cause: str) -> Finding | None:
    if fails_closed(state):
        reason = f"Orstrum cannot reserve from the team's budget, so the turn ends here: {cause}."
        way_on = (
            f"To go on, run {state.host.command} doctor and send a prompt once that is mended, or"
            f" set {FAIL_CLOSED} to false in your own policy."
        )
        return _stop(reason, way_on)
    if not slice.told_outage:
        slice.told_outage = True
        notice = (
            f"Orstrum cannot reserve from the team's budget: {cause}. Work goes on, and its spend"
            " is reported once the server answers."
        )
        outbox.notify(state.session.outbox, notice)
    return None


def _stop(reason: str, way_on: str) -> Finding:
    return Finding("team", Action.STOP, f"{reason} {way_on}", reason=reason, key=FAIL_CLOSED)


def _is_settled(state: State, slice: Slice, spare: int = 0) -> bool:
    """Whether all spend is reported, and the slice holds no more than is under way."""
    own = in_use(state, slice)
    return own.spent <= slice.reported and slice.limit - slice.reported <= own.reserved + spare
