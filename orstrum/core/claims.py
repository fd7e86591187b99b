"""Each running agent's claim on the session's ceiling.

The ledger trails the truth: a response is not on disk when its step arrives, and other agents
have requests under way. So each agent is a runner that expects its count of requests in the
ledger to reach a certain number, and each request that is still missing is held at its estimate.
"""

from __future__ import annotations

from orstrum.core import estimates
from orstrum.core.pricing import prices

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event
    from orstrum.core.model.policy import Policy
    from orstrum.core.shapes import Runner
    from orstrum.core.state import Session, State

# An agent that is interrupted or killed may never say so, and its claim must not stand for ever.
ASKING_SECONDS = 15 * 60
IDLE_SECONDS = 60
FLUSH_SECONDS = 2


def settle(policy: Policy, state: State, event: Event, now: float) -> int:
    """Replace this agent's claim by what is known now, and return its last response's cost."""
    session, agent = state.session, state.agent
    recent = state.ledger.recent(event.agent)
    count = state.ledger.agents().get(event.agent, (0, 0))[1]
    previous = session.runners.get(event.agent)
    landed = 0
    if event.calls:
        missing = unrecorded(state, event)
        if missing and event.meter and (latest := event.meter.latest):
            latest.at = now
            latest.nanos = landed = prices.cost(latest, policy.prices)
            if recent:  # the host's figures leave these out, so guess, for the estimate only
                latest.fast, latest.us_only = recent[-1].fast, recent[-1].us_only
            recent = [*recent, latest]
    else:
        # The last response may still be on its way to the disk. An interrupted one never gets
        # there, so it is waited for only for a moment. A request yet to be made is this event's.
        answered = previous["expected"] - previous["asking"] if previous else 0
        lately = previous is not None and abs(now - previous["at"]) < FLUSH_SECONDS
        missing = event.host.transcript_lags and lately and answered > count
    if recent:
        estimates.update(agent, recent, policy.prices, now)
        # A subagent will start as the last one did, and the first like a cheap step of its parent.
        first_step, alone = agent.steps <= 1, state.ledger.agents().keys() <= {""}
        if (first_step if event.agent else alone) or not session.seed_nanos:
            # At a gate the last response may still be streaming, with its output not yet counted.
            whole = (recent[:-1] if event.kind == "gate" else recent) or recent
            seed = recent[0] if event.agent else min(whole, key=lambda request: request.nanos)
            session.seed_nanos, session.seed_model = seed.nanos, seed.model
    inherited = _take_over(state, event)
    session.runners[event.agent] = {
        "expected": count + missing,
        "estimate": agent.estimate_nanos or inherited,
        "landed": landed,
        "asking": False,
        "responses": event.meter.responses.get(event.agent, 0) if event.meter else 0,
        "at": now,
    }
    return recent[-1].nanos if recent and (landed or not missing) else agent.estimate_nanos


def unrecorded(state: State, event: Event) -> bool:
    """Whether the response that made this event's calls has yet to reach the ledger."""
    recorded = {call for request in state.ledger.recent(event.agent) for call in request.calls}
    return event.host.transcript_lags and not any(call.id in recorded for call in event.calls)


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
        interrupted = event.by_user and name in session.awaited
        unlisted = interrupted if event.running is None else name not in event.running
        gone = name == event.task or unlisted
        if name and gone and runner["asking"]:  # that request will never be answered
            runner.update({"asking": False, "expected": runner["expected"] - 1})
        lapsed = abs(now - runner["at"]) > (ASKING_SECONDS if runner["asking"] else IDLE_SECONDS)
        if lapsed or runner["expected"] <= counts.get(name, (0, 0))[1]:
            del session.runners[name]
    never_ran = {call.id for call in event.calls if call.failed or call.refused}
    session.starting = {
        call: start
        for call, start in session.starting.items()
        if call not in never_ran and abs(now - start["at"]) < IDLE_SECONDS
    }


def note_awaited(session: Session, event: Event) -> None:
    """A subagent is in the foreground until the main agent is seen to go on without it."""
    if event.kind == "agent_start" and session.in_turn:
        session.awaited.append(event.agent)
    elif event.kind in ("prompt", "step", "turn_end") and not event.agent:
        session.awaited, session.in_turn = [], event.kind != "turn_end"


def estimate(session: Session, runner: Runner) -> int:
    return runner["estimate"] or session.seed_nanos


def _take_over(state: State, event: Event) -> int:
    """A new subagent inherits what was reserved by the oldest call that starts one."""
    session, agent = state.session, state.agent
    # Not every host says that a subagent starts.
    starts = event.kind == "agent_start" or (event.agent and not agent.begun)
    agent.begun = True
    if not (starts and session.starting):
        return 0
    start = session.starting.pop(next(iter(session.starting)))
    return start["nanos"] if start["model"] else 0  # otherwise the seed, which keeps improving
