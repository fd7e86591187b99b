"""What happens at each kind of event."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from orstrum.core import detectors, lifecycle, outbox, savings, stops
from orstrum.core.access import tripwire
from orstrum.core.ceilings import (
    burn_rate,
    closing,
    host_cost,
    requests,
    reservations,
    tools,
    unmetered,
)
from orstrum.core.decide import admission, advice, conserve, plan_use, questions, waking
from orstrum.core.model.call import Call
from orstrum.core.model.event import (
    AgentStart,
    BeforeRequest,
    End,
    Event,
    Origin,
    Prompt,
    Response,
    Sample,
    Start,
    Step,
    TurnEnd,
    Wake,
)
from orstrum.core.model.verdict import Finding, Verdict
from orstrum.core.state import State
from orstrum.core.usage import pause, refresh

STILL_OFF = "Modes and detectors are still off for this session. {command} on restores them."


def on_start(state: State, event: Event, start: Start, verdict: Verdict) -> None:
    is_overtaken = lifecycle.is_overtaken(state.session.life, event)
    lifecycle.open_in(state.session.life, event)
    if start.origin == Origin.COMPACT:
        requests.note_compaction(state.spender)
        advice.after_compaction(state, event)
    elif not is_overtaken:
        _begin_session(state, event, start)
    _count_spend(state, event)
    prompt_gave_line = is_overtaken and start.origin == Origin.STARTUP and state.usage.agent.told
    if not prompt_gave_line:
        advice.advise(state, event, verdict)
    advice.deliver_notices(state, event, verdict)
    refresh.ask_if_due(state.policy, state.account, event, state.now, verdict)


def on_prompt(state: State, event: Event, prompt: Prompt, verdict: Verdict) -> None:
    session = state.session
    if state.refusal:
        stop = session.stops.current
        is_repeat = stop is not None and stop.key == state.refusal.key
        admission.block(state, event, replace(state.refusal, held=is_repeat), verdict)
        return
    if prompt.after_reset:
        waking.judge_continuation(state, verdict)
        if verdict.action:
            return
    lifecycle.open_in(session.life, event)
    if event.by_user or prompt.is_scheduled:
        detectors.hear_user(state.watch)
    if event.by_user:
        lifecycle.hear_user(session.life)
        pause.hear_user(state.usage, lifecycle.other_processes(session.life, event))
        stops.hear_user(session.stops, session.life.prompts)
    warn(state, event, detectors.observe_tests(state.watch, event), verdict)
    requests.take_prompt(state.spender, event, prompt)
    _count_spend(state, event)
    conserve.follow_mode(state, event, verdict)
    advice.before_next_request(state, event, verdict)
    if verdict.action:
        outbox.keep_notification(session.outbox, prompt)
    advice.deliver_notices(state, event, verdict)
    refresh.ask_if_due(state.policy, state.account, event, state.now, verdict)


def on_before_request(state: State, event: Event, request: BeforeRequest, verdict: Verdict) -> None:
    if request.id and request.id == state.agent.spend.given_up:
        return  # it was interrupted while it waited, and nothing would free its reservation
    requests.follow_subagent(state.spender, event.earlier_sessions)
    reservations.release(state.spender)
    host_cost.reconcile(state.spender, event)
    conserve.before_request(state, event, request, verdict)
    admission.admit(state, event, verdict, may_wait=request.may_wait)


def on_response(state: State, event: Event, response: Response, verdict: Verdict) -> None:
    usage = response.usage
    if response.given_up:
        requests.give_up(state.spender, response.given_up)
    requests.follow_subagent(state.spender, event.earlier_sessions)
    requests.take_response(state.spender, usage)
    if usage and state.agent.spend.last_response:
        plan_use.take_responses(state, [state.agent.spend.last_response])
    reservations.tidy(state.spender)
    host_cost.reconcile(state.spender, event)
    conserve.after_response(state, event, usage, verdict)


def on_before_call(state: State, event: Event, call: Call | None, verdict: Verdict) -> None:
    if call and call.kind == "handback":
        return  # a subagent's report ends its work, so a denial would only keep it working
    admission.lift_outdated_stop(state, event)
    # A request gate enforces a stop by itself, so no call need be denied for it.
    finding = None if event.gated else questions.standing_stop(state, event)
    if call and not finding:
        finding = _object_to_call(state, event, call)
    if finding:
        admission.block(state, event, finding, verdict)
    elif call:
        tools.charge_fee(state.spender, call)


def on_call_failed(state: State, call: Call) -> None:
    detectors.note_failure(state.watch, call)


def on_step(state: State, event: Event, calls: Sequence[Call], verdict: Verdict) -> None:
    calls = detectors.with_failures(state.watch, calls)
    event = replace(event, kind=Step(calls))
    lifecycle.count_step(state.agent.life)
    outbox.note_subagents(state.session.outbox, event)
    requests.take_step(state.spender, event, calls)
    _count_spend(state, event)
    observed = detectors.observe_step(state.watch, event, questions.context_tokens(state, event))
    tools.weigh(state.spender, calls, observed.retries)

    if any(call.kind == "handback" and not call.failed for call in calls):
        advice.advise(state, event, verdict)  # a report ends the work, so no request follows
    else:
        advice.before_next_request(state, event, verdict)
    warn(state, event, observed.findings, verdict)
    _watch_burn_rate(state, event, verdict)
    advice.deliver_notices(state, event, verdict)
    refresh.ask_if_due(state.policy, state.account, event, state.now, verdict)


def on_agent_start(state: State, event: Event, start: AgentStart, verdict: Verdict) -> None:
    if start.is_fork:
        requests.begin_fork(state.spender)
    _count_spend(state, event)
    advice.advise(state, event, verdict)
    if not event.gated:
        requests.note_subagent_start(state.spender)
        admission.reserve_first_request(state, event)  # no host lets a start be stopped


def on_agent_end(state: State, event: Event) -> None:
    requests.end_agent(state.spender, event)
    savings.end_agent(state.session.savings, event.agent)
    outbox.end_agent(state.session.outbox, event.agent)
    host_cost.reconcile(state.spender, event)


def on_turn_end(state: State, event: Event, turn: TurnEnd, verdict: Verdict) -> None:
    # A host takes a waking for a Stop hook's call for more work, but that hook will not call again.
    continues = turn.continues and not state.session.usage.in_woken_turn
    pause.end_turn(state.usage, turn)
    requests.end_turn(state.spender, event, turn)
    _count_spend(state, event)
    warn(state, event, detectors.observe_tests(state.watch, event), verdict)
    verdict.for_agent.clear()  # words for the agent would cost another request
    # Another hook can prolong a turn, and so can a goal, whose checks pass no gate.
    # But a headless Claude Code that a hook stops here could not be woken after overage.
    is_prolonged = continues and (event.attended or not questions.overage_ends_soon(state))
    must_end = is_prolonged or event.host.requests_after_stop
    if continues and not event.gated:
        admission.admit(state, event, verdict, may_wait=False)
        if not turn.has_goal:  # if the turn ends after all, no hook will say so
            reservations.release(state.spender)
            closing.forget(state.spender)
    elif must_end and (stop := questions.standing_stop(state, event)):
        admission.block(state, event, stop, verdict)


def on_wake(state: State, event: Event, wake: Wake, verdict: Verdict) -> None:
    if stop := waking.obstacle(state, event):
        admission.block(state, event, stop, verdict)
    else:
        advice.before_next_request(state, event, verdict)
    if not verdict.action:
        waking.note(state, wake, verdict)
    if not wake.at_rest:
        advice.deliver_notices(state, event, verdict)


def on_sample(state: State, event: Event, sample: Sample, verdict: Verdict) -> None:
    if sample.turn_cut:
        requests.note_main_agent(state.spender, in_turn=False)
    host_cost.reconcile(state.spender, event)
    conserve.follow_mode(state, event, verdict)


def on_end(state: State, event: Event, end: End) -> None:
    lifecycle.close_in(state.session.life, event.host_pid, killed=end.killed)
    reservations.end_process(state.spender, event.host_pid, killed=end.killed, cleared=end.cleared)
    host_cost.reconcile(state.spender, event)


def warn(state: State, event: Event, findings: Iterable[Finding], verdict: Verdict) -> None:
    """Give the detectors' warnings. After `off`, the detectors still watch but do not warn."""
    if not state.session.life.off:
        for finding in findings:
            outbox.warn(state.session.outbox, event, finding, verdict)


def _begin_session(state: State, event: Event, start: Start) -> None:
    if start.origin == Origin.STARTUP:
        # A job can use its session's id again, and keep a record this time.
        state.session.spend.unmetered = False
        state.agent.life.steps = 0
    if not start.is_open_elsewhere:  # or its requests, its wait and its subagents go on
        requests.begin_session(state.spender, event, start)
        pause.begin_session(state.usage)
        savings.begin_session(state.session.savings)
    if state.session.life.off:
        outbox.notify(state.session.outbox, STILL_OFF.format(command=event.host.command))


def _count_spend(state: State, event: Event) -> None:
    host_cost.reconcile(state.spender, event)
    steps = state.agent.life.steps
    notice = unmetered.notice(state.spender, event, steps=steps, prompts=state.session.life.prompts)
    outbox.notify(state.session.outbox, notice)
    plan_use.tell_if_unmeasured(state, event)


def _watch_burn_rate(state: State, event: Event, verdict: Verdict) -> None:
    usd = state.policy.ceilings.alert_usd_per_minute
    if usd and (alert := burn_rate.alert(state.spender, usd, questions.next_request(state))):
        outbox.warn(state.session.outbox, event, alert, verdict)


def _object_to_call(state: State, event: Event, call: Call) -> Finding | None:
    machine = state.machine
    finding = questions.out_of_scope(state, event, call)
    if not finding and not state.session.life.off:
        finding = detectors.check_call(state.watch, event, call)
    # `off` does not suspend the tripwire, which keeps an agent from raising its own ceiling.
    if not finding and machine and tripwire.may_concern_orstrum(call, event.cwd):
        finding = tripwire.check(call, event.cwd, machine)
    finding = finding or tools.deny(state.spender, call)
    if not finding and not event.gated:
        finding = admission.promise_subagent(state, event, call)
    return finding
