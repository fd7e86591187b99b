"""One event in, one verdict out: the order in which the rules apply."""

from __future__ import annotations

from orstrum.core import announce, ceilings, detectors, limits, modes, pause, samples, spending
from orstrum.core.ceilings import SESSION
from orstrum.core.events import Verdict

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.calls import Finding
    from orstrum.core.events import Event
    from orstrum.core.policy import Policy
    from orstrum.core.shapes import Allowance, Objection
    from orstrum.core.state import State

UNMETERED = (
    "Orstrum cannot see what this session spends, since it writes no transcript, so its ceilings"
    " are not enforced. Run it with session history on."
)


def decide(policy: Policy, state: State, event: Event, now: float) -> Verdict:
    """Apply the rules to one event, and bring `state` up to date."""
    session, verdict = state.session, Verdict()
    _take_news(policy, state, event, now)
    for warning in detectors.observe_missed(policy, state, event, now):
        verdict.add(warning)
    if event.kind == "gate":
        _gate(policy, state, event, now, verdict)
    elif event.kind in ("start", "prompt", "step", "agent_start", "wake"):
        _go_on(policy, state, event, now, verdict)
    elif event.kind == "failure":
        state.agent.failed += [call.id for call in event.calls]
    elif event.kind == "turn_end":
        session.rested = state.agent.told == "pause"
    elif event.kind == "end":
        session.ended = True
    if event.host.requests_after_stop:
        from orstrum.core import halts

        halts.track(state, event, verdict)

    if event.kind == "agent_end" or (event.agent and verdict.action == "stop"):
        session.gates.pop(event.agent, None)
    elif event.kind != "sample":
        arm_gates(policy, state, event.agent, now)
    return verdict


def refuse(state: State, event: Event, finding: Finding) -> Verdict:
    """Turn a prompt down for a reason that lies outside the rules."""
    verdict = Verdict()
    _object(state, event, finding, verdict)
    return verdict


def arm_gates(policy: Policy, state: State, agent: str, now: float) -> None:
    """Note which of an agent's calls could be denied. Only those cost a process beforehand."""
    gated = detectors.gated_tools(state, now) + limits.gated_tools(policy, state, agent)
    if gated:
        state.session.gates[agent] = sorted(set(gated))
    else:
        state.session.gates.pop(agent, None)


def _take_news(policy: Policy, state: State, event: Event, now: float) -> None:
    session, agent = state.session, state.agent
    agent.model = event.model or agent.model
    if session.billing != "plan" or event.origin == "resume":
        session.billing = event.billing or session.billing
    for report in event.reports:
        samples.take(state.account, session, report, now)
    spending.read_meter(policy, state, event)
    if event.kind == "start":
        session.ended = False
        if event.origin != "compact":
            session.runners, session.starting, session.waiter = {}, {}, 0
            session.rested = False
    if session.runners or session.starting:
        spending.release(state, event, now)
    if event.by_user and not event.agent:
        session.prompts += 1
        agent.loops = {}
        pause.hear_user(state)
        if session.stopped and session.stopped["key"] != SESSION:
            session.stopped = None


def _gate(policy: Policy, state: State, event: Event, now: float, verdict: Verdict) -> None:
    if not event.calls:
        if stop := _held_stop(policy, state, event):
            _object(state, event, stop, verdict)
        return
    call = event.calls[0]
    if call.kind == "handback":
        return
    subject = call.tool
    finding = _held_stop(policy, state, event)
    if finding is None and any(each is not None for each in policy["scope"].values()):
        from orstrum.core import scope

        finding, subject = scope.check(policy["scope"], state, event, call) or (None, subject)
    finding = (
        finding
        or detectors.check(policy, state, event, call, now)
        or limits.check_tool(policy, state, event, call)
    )
    if finding is None and call.kind == "agent" and policy["ceilings"]["session_usd"] is not None:
        spending.settle(policy, state, event, now)
        finding = limits.check_subagent(policy, state, event, call, now)
    if finding:
        finding.call_id = call.id
        _object(state, event, finding, verdict, subject)


def _held_stop(policy: Policy, state: State, event: Event) -> Finding | None:
    stop = limits.held_stop(policy, state, event)
    if stop is None and state.session.halted:
        from orstrum.core import halts

        return halts.held(state, event)
    return stop


def _go_on(policy: Policy, state: State, event: Event, now: float, verdict: Verdict) -> None:
    """An agent is about to make a request, or to start: tell it what it needs, or stop it."""
    session, agent = state.session, state.agent
    warnings: list[Finding] = []
    retries: list[int] = []
    if event.kind == "step":
        agent.steps += 1
        warnings, retries = detectors.observe(policy, state, event, now)
    allowances = _account_for(policy, state, event, now, retries)

    # Neither kind of start can be stopped, and a subagent's report ends its work anyway.
    handing_back = any(call.kind == "handback" and not call.failed for call in event.calls)
    objection = _held_stop(policy, state, event)
    if event.kind in ("start", "agent_start") or handing_back:
        objection = None
    elif objection is None:
        objection = limits.check_request(state, event, allowances)
    if objection and objection.action == "stop":
        _object(state, event, objection, verdict)
        if event.task:  # the host discards a notification that is refused
            session.mail[event.task] = f"While the session was stopped, {event.task} ended."
    else:
        _advise(policy, state, event, allowances, now, verdict)
        warnings += [objection] if objection else []
    if event.kind == "step" and (threshold := policy["ceilings"]["alert_usd_per_minute"]):
        burn = limits.check_burn(threshold, state, allowances, now)
        warnings += [burn] if burn else []
    for warning in warnings:
        verdict.add(warning)
        if event.deaf:  # its text may quote evidence, and cannot be kept
            session.mail[warning.kind] = f"Orstrum ({warning.kind}): {warning.reason}"

    if not verdict.action and not verdict.wait and event.kind != "start":
        if not event.deaf:
            _deliver_mail(state, event, verdict)
        if ceilings.any_set(policy) and not handing_back:
            spending.claim(session, event.agent)
    if not (event.agent or verdict.wait or event.deaf):
        verdict.for_user += session.notices
        session.notices = []


def _account_for(
    policy: Policy, state: State, event: Event, now: float, retries: list[int]
) -> list[Allowance]:
    if not ceilings.any_set(policy):
        return []
    session = state.session
    cost = spending.settle(policy, state, event, now)
    # Not every host says that a subagent starts.
    if event.kind == "agent_start" or (event.agent and not state.agent.begun):
        state.agent.begun = True
        session.starting.pop(next(iter(session.starting), ""), None)
    if event.kind == "step":
        for call in event.calls:
            if call.failed or call.refused:
                session.starting.pop(call.id, None)
        if policy["ceilings"]["tool_usd"]:
            limits.weigh_tools(policy, state, event, cost, retries)
        blind = not (session.host_nanos or state.ledger.agents())
        unmetered = blind and bool(event.transcript) and state.agent.steps > 1
        if unmetered and not session.unmetered:
            session.notices.append(UNMETERED)
        session.unmetered = unmetered
    return spending.allowances(policy, state, event)


def _advise(
    policy: Policy,
    state: State,
    event: Event,
    allowances: list[Allowance],
    now: float,
    verdict: Verdict,
) -> None:
    rules = policy["five_hour"]
    situation = announce.assess(policy, state, allowances, now)
    if state.session.off:
        return
    choice = modes.choose(policy, situation)
    if not event.deaf:
        announce.announce(policy, state, event, situation, choice, verdict)
    if not (event.agent or event.deaf):
        announce.suggest_a_limit(state, event, situation, verdict)
    if pause.overstayed(rules, state, event, choice):
        if rules["resume"] and event.host.wakes:
            verdict.wait = True
        else:
            _object(state, event, pause.stop(choice, now), verdict)


def _object(
    state: State, event: Event, finding: Finding, verdict: Verdict, subject: str = ""
) -> None:
    """Deny or stop, and remember it for `allow`, for `status` and for a subagent's parent."""
    session, note = state.session, verdict.add(finding)
    ceiling, spent = finding.figures.get("ceiling"), finding.figures.get("spent")
    if isinstance(ceiling, int) and isinstance(spent, int):
        note.ceiling, note.total = ceiling, spent
    if finding.action == "ask" or finding.figures.get("held"):
        return
    objection: Objection = {
        "key": finding.key,
        "reason": finding.reason,
        "agent": event.agent,
        "subject": subject,
        "ceiling": note.ceiling or 0,
    }
    session.latest = objection
    if finding.action != "stop":
        return
    if finding.key == SESSION or not event.agent:
        session.stopped = objection
    if event.agent:  # the host tells the parent only that it has completed
        session.mail[event.agent] = (
            f"Subagent {event.agent} did not finish, so its work may be partial. {finding.reason}"
        )


def _deliver_mail(state: State, event: Event, verdict: Verdict) -> None:
    mail = state.session.mail
    for name in list(mail):
        started_it = any(call.kind == "agent" and name in call.output for call in event.calls)
        if started_it or not event.agent:
            verdict.for_agent.append(mail.pop(name))
