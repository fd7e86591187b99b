"""What a session and its agents have spent and are about to spend.

The ledger trails the truth: a response is not on disk when its step arrives, and other agents
have requests under way. So each agent is a runner that expects its count of requests in the
ledger to reach a certain number, and each request that is still missing is held at its estimate.
"""

from __future__ import annotations

from orstrum.core import estimates, prices
from orstrum.core.ceilings import SESSION, SUBAGENT
from orstrum.core.text import nanos

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event
    from orstrum.core.policy import Policy
    from orstrum.core.shapes import Allowance, Runner
    from orstrum.core.state import Session, State

# An agent that is interrupted or killed never says so, and its claim must not stand for ever.
CLAIM_SECONDS = 15 * 60
START_SECONDS = 60


def ceiling(policy: Policy, session: Session, key: str) -> int | None:
    """The session's or the subagents' ceiling, with what the user has allowed on top."""
    rules = policy["ceilings"]
    usd = rules["session_usd"] if key == SESSION else rules["subagent_usd"]
    return None if usd is None else nanos(usd) + session.extra_nanos.get(key, 0)


def agent_ceiling(policy: Policy, session: Session, agent: str) -> int | None:
    own = ceiling(policy, session, SUBAGENT) if agent else None
    return ceiling(policy, session, SESSION) if own is None else own


def read_meter(policy: Policy, state: State, event: Event) -> None:
    """Keep the host's own totals, which see requests that no transcript holds."""
    session, agent, meter = state.session, state.agent, event.meter
    if policy["prices"]["models"] and prices.basis(agent.model, policy["prices"]) == "user":
        session.user_priced = True
    if meter is None:
        return
    if session.inherited_nanos is None:
        own = sum(spent for spent, _ in state.ledger.agents().values())
        session.inherited_nanos = max(0, meter.nanos - own)
    session.host_nanos = max(session.host_nanos, meter.nanos - session.inherited_nanos)
    agent.host_nanos = max(agent.host_nanos, meter.agent_nanos.get(event.agent, 0))


def settle(policy: Policy, state: State, event: Event, now: float) -> int:
    """Replace this agent's claim by what is known now, and return its last response's cost."""
    session, agent = state.session, state.agent
    recent = state.ledger.recent(event.agent)
    count = state.ledger.agents().get(event.agent, (0, 0))[1]
    previous = session.runners.get(event.agent)
    landed = 0
    if event.calls:
        missing = event.host.transcript_lags and not on_record(state, event)
        if missing and event.meter and (latest := event.meter.latest):
            latest.at = now
            latest.nanos = landed = prices.cost(latest, policy["prices"])
            recent = [*recent, latest]
    else:
        # An ended turn's last response may still be on its way to the disk. An interrupted one
        # never gets there, so only one is waited for, and only for a moment.
        missing = bool(previous and previous["expected"] > count and now - previous["at"] < 2)
        missing = missing and event.host.transcript_lags
    if recent:
        agent.estimate_nanos = estimates.next_request(recent, policy["prices"], now)
        if agent.steps <= 1 and event.agent:
            session.seed_nanos = recent[0].nanos  # the next subagent will start as this one did
        session.seed_nanos = session.seed_nanos or recent[-1].nanos
    session.runners[event.agent] = {
        "expected": count + missing,
        "estimate": agent.estimate_nanos,
        "landed": landed,
        "asking": False,
        "responses": event.meter.responses.get(event.agent, 0) if event.meter else 0,
        "at": now,
    }
    return recent[-1].nanos if recent and (landed or not missing) else agent.estimate_nanos


def on_record(state: State, event: Event) -> bool:
    """Whether the ledger holds the response that made this event's calls."""
    recorded = {call for request in state.ledger.recent(event.agent) for call in request.calls}
    return any(call.id in recorded for call in event.calls)


def claim(session: Session, agent: str) -> None:
    """Reserve the request that this agent has just been allowed."""
    runner = session.runners[agent]
    runner["expected"] += 1
    runner["asking"] = True


def release(state: State, event: Event, now: float) -> None:
    """Drop the claims of agents that have finished and are on record, or have vanished."""
    session, counts = state.session, state.ledger.agents()
    if event.kind in ("agent_end", "turn_end") and event.agent in session.runners:
        session.runners[event.agent].update({"asking": False, "at": now})
    for name, runner in list(session.runners.items()):
        listed = not name or event.running is None or name in event.running
        age = abs(now - runner["at"])
        settled = runner["expected"] <= counts.get(name, (0, 0))[1]
        gone = age > CLAIM_SECONDS or (age > START_SECONDS and not (listed and runner["asking"]))
        if settled or gone:
            del session.runners[name]
    session.starting = {
        call: at for call, at in session.starting.items() if abs(now - at) < START_SECONDS
    }


def allowances(policy: Policy, state: State, event: Event) -> list[Allowance]:
    """This agent's next request, set against each ceiling that covers it."""
    session, agent = state.session, state.agent
    found: list[Allowance] = []
    if (limit := ceiling(policy, session, SESSION)) is not None:
        spent, reserved = _session_spend(state, event)
        estimate = agent.estimate_nanos or (session.seed_nanos if event.agent else 0)
        found.append(_allowance(event, SESSION, limit, spent, reserved, estimate))
    if event.agent and (limit := ceiling(policy, session, SUBAGENT)) is not None:
        spent, reserved = _agent_spend(state, event.agent)
        total = max(spent + reserved, 0 if session.user_priced else agent.host_nanos)
        spent = max(spent, 0 if session.user_priced else agent.host_nanos)
        found.append(_allowance(event, SUBAGENT, limit, spent, total - spent, agent.estimate_nanos))
    return found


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
            _estimate(session, runner)
            for name, runner in session.runners.items()
            if runner["asking"] and event.meter.responses.get(name, 0) <= runner["responses"]
        )
    # The two counts overlap, so the higher one stands and they are never added.
    host = 0 if session.user_priced else session.host_nanos
    total = max(spent + reserved, host + under_way) + len(session.starting) * session.seed_nanos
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
    return spent, missing * _estimate(state.session, runner)


def _estimate(session: Session, runner: Runner) -> int:
    return runner["estimate"] or session.seed_nanos
