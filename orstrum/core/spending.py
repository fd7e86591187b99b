"""What a session and its agents have spent and reserved, set against their ceilings."""

from __future__ import annotations

from orstrum.core import claims
from orstrum.core.ceilings import SESSION, SUBAGENT, capped, of_agents
from orstrum.core.pricing import prices

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event
    from orstrum.core.model.policy import Policy
    from orstrum.core.shapes import Allowance
    from orstrum.core.state import Agent, Session, State


def ceiling(policy: Policy, session: Session, key: str) -> int | None:
    """The session's or the subagents' ceiling, with what the user has allowed on top."""
    stated = of_agents(policy, key)
    if stated is None:
        return None
    return capped(stated + session.extra_nanos.get(key, 0), of_agents(policy.system, key))


def raised(policy: Policy, session: Session) -> bool:
    """Whether the ceiling that stopped the session has since been raised or lifted."""
    stopped, limit = session.stopped, ceiling(policy, session, SESSION)
    if stopped is None or stopped["key"] != SESSION:
        return False
    return limit is None or limit > stopped["ceiling"]


def agent_ceiling(policy: Policy, session: Session, agent: str) -> int | None:
    own = ceiling(policy, session, SUBAGENT) if agent else None
    return ceiling(policy, session, SESSION) if own is None else own


def read_meter(policy: Policy, state: State, event: Event) -> None:
    """Keep the host's own totals, which see requests that no transcript holds."""
    session, agent, meter = state.session, state.agent, event.meter
    if policy.prices.models and prices.basis(agent.model, policy.prices) == "user":
        session.user_priced = True
    if meter is None:
        return
    if session.inherited_nanos is None:
        own = sum(spent for spent, _ in state.ledger.agents().values())
        session.inherited_nanos = max(0, meter.nanos - own)
    session.host_nanos = max(session.host_nanos, meter.nanos - session.inherited_nanos)
    agent.host_nanos = max(agent.host_nanos, meter.agent_nanos.get(event.agent, 0))


def allowances(policy: Policy, state: State, event: Event) -> list[Allowance]:
    """This agent's next request, set against each ceiling that covers it."""
    session, agent = state.session, state.agent
    found: list[Allowance] = []
    if (limit := ceiling(policy, session, SESSION)) is not None:
        spent, reserved = _session_spend(state, event)
        estimate = agent.estimate_nanos or (session.seed_nanos if event.agent else 0)
        found.append(_allowance(event, SESSION, limit, spent, reserved, estimate))
    if event.agent and (own := subagent_allowance(policy, state, event, event.agent, agent)):
        found.append(own)
    return found


def subagent_allowance(
    policy: Policy, state: State, event: Event, name: str, agent: Agent
) -> Allowance | None:
    limit = ceiling(policy, state.session, SUBAGENT)
    if limit is None:
        return None
    spent, reserved = _agent_spend(state, name)
    host = 0 if state.session.user_priced else agent.host_nanos
    total, spent = max(spent + reserved, host), max(spent, host)
    return _allowance(event, SUBAGENT, limit, spent, total - spent, agent.estimate_nanos)


def _allowance(
    event: Event, key: str, limit: int, spent: int, reserved: int, estimate: int
) -> Allowance:
    reserved += estimate * event.host.requests_after_stop
    return {
        "key": key,
        "ceiling": limit,
        "spent": spent,
        "reserved": reserved,
        "estimate": estimate,
    }


def _session_spend(state: State, event: Event) -> tuple[int, int]:
    """What the session is known to have spent, and what is reserved beyond that."""
    session = state.session
    spent = reserved = under_way = 0
    for name in {*state.ledger.agents(), *session.runners}:
        agent_spent, agent_reserved = _agent_spend(state, name)
        spent += agent_spent
        reserved += agent_reserved
    if event.meter and event.meter.responses:
        under_way = sum(
            claims.estimate(session, runner)
            for name, runner in session.runners.items()
            if runner["asking"] and event.meter.responses.get(name, 0) <= runner["responses"]
        )
    # The two counts overlap, so the higher one stands and they are never added.
    host = 0 if session.user_priced else session.host_nanos
    total = max(spent + reserved, host + under_way)
    total += sum(start["nanos"] for start in session.starting.values())
    spent = max(spent, host)
    return spent, total - spent


def _agent_spend(state: State, name: str) -> tuple[int, int]:
    spent, count = state.ledger.agents().get(name, (0, 0))
    runner = state.session.runners.get(name)
    missing = max(0, runner["expected"] - count) if runner else 0
    if runner is None or not missing:
        return spent, 0
    if runner["landed"] and missing > runner["asking"]:
        spent, missing = spent + runner["landed"], missing - 1
    return spent, missing * claims.estimate(state.session, runner)
