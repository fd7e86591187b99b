"""Following what an agent's requests use of the plan: points of its week, or paid overage."""

from collections.abc import Sequence

from orstrum.core import lifecycle, outbox
from orstrum.core.ceilings import allowances, reservations
from orstrum.core.model.ceiling import MACHINE
from orstrum.core.model.event import (
    AgentStart,
    BeforeRequest,
    Event,
    Prompt,
    Step,
    TurnEnd,
    Wake,
)
from orstrum.core.model.request import Request
from orstrum.core.model.reservation import Stage
from orstrum.core.model.window import Billing
from orstrum.core.state import State
from orstrum.core.usage import overage, readings, shares

CANNOT_HOLD = "The plan's week is not measured in this session, so {keys} cannot hold."
PATIENT_STEPS = 3  # a source that measures the week at all has done so by this step


def begin_request(state: State, event: Event) -> None:
    """Without a request gate, a request begins when the hook before it has answered."""
    before_request = BeforeRequest if event.gated else (Prompt, Step, AgentStart, Wake)
    if isinstance(event.kind, before_request):
        overage.begin_request(state.usage, state.now)


def take_recorded(state: State, event: Event) -> None:
    """Without a request gate, count the agent's responses as the ledger gets them."""
    is_gated = lifecycle.has_gate(state.session.life, event)
    if is_gated or not readings.believed(state.usage, state.now):
        return
    counted_until = max(state.agent.usage.counted_until, state.session.life.started_at)
    recent = state.ledger.recent(state.agent_id)
    take_responses(state, [each for each in recent if each.at > counted_until])


def take_responses(state: State, responses: Sequence[Request]) -> None:
    usage = state.usage
    for response in responses:
        overage.take_response(usage, response, state.now)
        shares.take_response(usage, state.shares, response, state.now)
        usage.agent.counted_until = response.at
    if shares.measured_week(usage, state.now):
        shares.share_rise(usage, state.shares, lambda: _under_way(state), state.now)


def unmeasured_week(state: State) -> str | None:
    """What the user must know if a ceiling is set in points of a week that nothing measures."""
    keys = {each.key for each in allowances.stated(state.spender) if each.key.in_points}
    if not keys or shares.measured_week(state.usage, state.now):
        return None
    return CANNOT_HOLD.format(keys=" and ".join(sorted(keys)))


def tell_if_unmeasured(state: State, event: Event) -> None:
    """Tell the user once, as soon as it is clear that no figure is coming."""
    session = state.session.usage
    last = session.readings.get("week")
    if last and last.live and session.billing != Billing.API:
        return  # the week has only reset, and the next response measures it again
    is_clear = (
        session.billing == Billing.API
        or not event.host.sources
        or state.agent.life.steps >= PATIENT_STEPS
        or (isinstance(event.kind, TurnEnd) and state.agent.life.steps > 0)
        or state.session.life.prompts > 1
    )
    if is_clear and not session.told_week_unmeasured and (notice := unmeasured_week(state)):
        session.told_week_unmeasured = True
        outbox.notify(state.session.outbox, notice)


def _under_way(state: State) -> int:
    """What is held for the account's requests whose cost is not known yet."""
    return sum(
        entry.nanos
        for entry in reservations.within(state.spender, MACHINE)
        if entry.stage in (Stage.IN_FLIGHT, Stage.ANSWERED)
        and state.shares.is_on_account(entry.session)
    )
