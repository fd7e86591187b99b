"""One event in, one verdict out: the order in which the rules apply."""

from __future__ import annotations

from orstrum.core import (
    ceilings,
    claims,
    detectors,
    enforcement,
    gaps,
    halts,
    objections,
    spending,
    tool_ceilings,
)
from orstrum.core.events import Verdict
from orstrum.core.usage import announce, modes, pause, readings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event
    from orstrum.core.model.call import Finding
    from orstrum.core.model.policy import Policy
    from orstrum.core.shapes import Allowance
    from orstrum.core.state import Session, State

MAX_PROCESSES = 3  # one that was killed never says that it has ended


def decide(policy: Policy, state: State, event: Event, now: float) -> Verdict:
    """Apply the rules to one event, and bring `state` up to date."""
    session, verdict = state.session, Verdict()
    _take_news(policy, state, event, now)
    for warning in detectors.observe_missed(policy, state, event, now):
        objections.warn(session, event, warning, verdict)
    for warning in detectors.observe_turn(policy, state, event):
        objections.warn(session, event, warning, verdict)
        if event.kind == "turn_end":
            verdict.for_agent.clear()  # words for the agent would cost another request
    if event.kind in ("gate", "spawn"):
        from orstrum.core import gate

        check = gate.check_call if event.kind == "gate" else gate.check_spawn
        check(policy, state, event, now, verdict)
    elif event.kind in ("start", "prompt", "step", "agent_start", "wake"):
        _go_on(policy, state, event, now, verdict)
    elif event.kind == "failure":
        state.agent.failed += [call.id for call in event.calls]
    elif event.kind == "turn_end":
        session.rested = state.agent.told == "pause"
        gaps.notice_unmeasured(policy, state, event)
        _check_prolonged(policy, state, event, now, verdict)
    if event.host.requests_after_stop:
        halts.track(state, event, verdict)

    if event.kind == "agent_end" or (event.agent and verdict.action == "stop"):
        session.gates.pop(event.agent, None)
    elif event.kind != "sample":
        arm_gates(policy, state, event.agent, now)
    return verdict


def refuse(state: State, event: Event, finding: Finding) -> Verdict:
    """Turn a prompt down for a reason that lies outside the rules."""
    verdict = Verdict()
    objections.make(state, event, finding, verdict)
    return verdict


def arm_gates(policy: Policy, state: State, agent: str, now: float) -> None:
    """Note which of an agent's calls could be denied. Only those cost a process beforehand."""
    gated = detectors.gated_tools(state, now) + tool_ceilings.gated(policy, state, agent)
    if gated:
        state.session.gates[agent] = sorted(set(gated))
    else:
        state.session.gates.pop(agent, None)


def _take_news(policy: Policy, state: State, event: Event, now: float) -> None:
    session, agent = state.session, state.agent
    if event.model and event.model != agent.model:
        agent.model, agent.switched_at = event.model, now if agent.model else 0
    if session.billing != "plan" or event.origin == "resume":
        session.billing = event.billing or session.billing
    for report in event.reports:
        readings.take(state.account, session, report, now)
    spending.read_meter(policy, state, event)
    _track_processes(session, event)
    if event.origin == "compact":
        agent.compacted_at = now
    elif event.kind == "start":
        session.runners, session.starting, session.waiter, session.rested = {}, {}, 0, False
    if session.runners or session.starting:
        claims.release(state, event, now)
    claims.note_awaited(session, event)
    objections.note_family(session, event)
    if pause.has_passed(agent, event, now):
        pause.forget(state)
    if event.by_user and not event.agent:
        session.prompts += 1
        agent.loops = {}
        pause.hear_user(state)
        objections.hear_user(session)


def _track_processes(session: Session, event: Event) -> None:
    """A session can be open in two terminals, and has not ended until it has in both."""
    if event.kind in ("start", "prompt", "end"):
        others = [pid for pid in session.processes[-MAX_PROCESSES:] if pid != event.host_pid]
        session.processes = others if event.kind == "end" else [*others, event.host_pid]
        session.ended = not session.processes


def _go_on(policy: Policy, state: State, event: Event, now: float, verdict: Verdict) -> None:
    """An agent is about to make a request, or to start: tell it what it needs, or stop it."""
    session, agent = state.session, state.agent
    warnings: list[Finding] = []
    retries: list[int] = []
    handbacks = [call for call in event.calls if call.kind == "handback"]
    handing_back = any(not (call.failed or call.id in agent.failed) for call in handbacks)
    if event.kind == "step":
        agent.steps += 1
        warnings, retries = detectors.observe(policy, state, event, now)
    gaps.notice_unmeasured(policy, state, event)
    allowances = _account_for(policy, state, event, now, retries)

    # Neither kind of start can be stopped, and a subagent's report ends its work anyway.
    objection = objections.held(policy, state, event)
    if event.kind in ("start", "agent_start") or handing_back:
        objection = None
    elif objection is None:
        objection = enforcement.check_request(state, event, allowances)
    if objection and objection.action == "stop":
        objections.make(state, event, objection, verdict)
        if event.task_output:  # the host discards a notification that is refused
            session.mail[f"task {event.task}"] = (
                f"While the session was stopped, background task {event.task} ended."
                f" Its output is in {event.task_output}"
            )
    else:
        _advise(policy, state, event, allowances, now, verdict)
        warnings += [objection] if objection else []
    if event.kind == "step" and (threshold := policy.ceilings.alert_usd_per_minute):
        from orstrum.core import burn

        alert = burn.check(threshold, state, allowances, now)
        warnings += [alert] if alert else []
    for warning in warnings:
        objections.warn(session, event, warning, verdict)

    if not verdict.action and not verdict.wait and event.kind != "start":
        if not event.deaf:
            objections.deliver_mail(session, event, verdict)
        if ceilings.any_set(policy) and not handing_back:
            claims.claim(session, event.agent)
    if event.unseen:
        session.notices += verdict.for_user
    elif not (event.agent or verdict.wait or event.deaf):
        verdict.for_user += session.notices
        session.notices = []


def _check_prolonged(
    policy: Policy, state: State, event: Event, now: float, verdict: Verdict
) -> None:
    """A hook or a goal that keeps the work going causes requests that no step comes before."""
    if event.prolonged:
        allowances = _account_for(policy, state, event, now, [])
        stop = enforcement.held_stop(policy, state, event)
        if stop := stop or enforcement.check_request(state, event, allowances):
            objections.make(state, event, stop, verdict)


def _account_for(
    policy: Policy, state: State, event: Event, now: float, retries: list[int]
) -> list[Allowance]:
    if not ceilings.any_set(policy):
        return []
    cost = claims.settle(policy, state, event, now)
    if event.kind == "step" and policy.ceilings.tool_usd:
        tool_ceilings.weigh(policy, state, event, cost, retries)
    return spending.allowances(policy, state, event)


def _advise(
    policy: Policy,
    state: State,
    event: Event,
    allowances: list[Allowance],
    now: float,
    verdict: Verdict,
) -> None:
    rules = policy.five_hour
    situation = announce.assess(policy, state, allowances, now)
    if state.session.off:
        return
    choice = modes.choose(policy, situation)
    if not event.deaf:
        announce.announce(policy, state, event, situation, choice, verdict)
    if not (event.agent or event.deaf):
        announce.suggest_a_limit(state, event, situation, verdict)
    if pause.overstayed(rules, state, event, choice):
        # A host gives up on a subagent that waits, and then nobody would be woken.
        if rules.resume and event.host.wakes and not event.agent:
            verdict.wait = True
        else:
            objections.make(state, event, pause.stop(choice, now), verdict)
