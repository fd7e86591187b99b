"""One event in, one verdict out. The subjects of the core meet only in this package."""

from orstrum.core import detectors, lifecycle, outbox, stops
from orstrum.core.ceilings import host_cost, requests, reservations
from orstrum.core.decide import (
    guarded,
    handlers,
    notifications,
    plan_use,
    questions,
    team,
    unattended,
)
from orstrum.core.model.event import (
    AgentEnd,
    AgentStart,
    BeforeCall,
    BeforeRequest,
    CallFailed,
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
from orstrum.core.model.reservation import Ask, Claim
from orstrum.core.model.verdict import Action, Verdict
from orstrum.core.state import State
from orstrum.core.usage import pause, readings, windows


def decide(state: State, event: Event) -> Verdict:
    """Apply the rules to one event, and bring `state` up to date."""
    verdict = Verdict()
    _take_news(state, event, verdict)
    _call_handler(state, event, verdict)
    plan_use.begin_request(state, event)
    _prepare_next_call(state, event, verdict)
    team.follow_up(state, event, verdict)
    unattended.follow(state, event, verdict)
    notifications.add(state, event, verdict)
    return verdict


def _call_handler(state: State, event: Event, verdict: Verdict) -> None:
    match event.kind:
        case Start() as start:
            handlers.on_start(state, event, start, verdict)
        case Prompt() as prompt:
            handlers.on_prompt(state, event, prompt, verdict)
        case BeforeRequest(may_wait, ask=Ask() as ask):
            guarded.admit(state, event, ask, verdict, may_wait=may_wait)
        case Response(claim=Claim() as claim):
            guarded.release(state, claim)
        case BeforeRequest() as request:
            handlers.on_before_request(state, event, request, verdict)
        case Response() as response:
            handlers.on_response(state, event, response, verdict)
        case BeforeCall(call):
            handlers.on_before_call(state, event, call, verdict)
        case CallFailed(call):
            handlers.on_call_failed(state, call)
        case Step(calls):
            handlers.on_step(state, event, calls, verdict)
        case AgentStart() as agent_start:
            handlers.on_agent_start(state, event, agent_start, verdict)
        case AgentEnd():
            handlers.on_agent_end(state, event)
        case TurnEnd() as turn:
            handlers.on_turn_end(state, event, turn, verdict)
        case Wake() as wake:
            handlers.on_wake(state, event, wake, verdict)
        case Sample() as sample:
            handlers.on_sample(state, event, sample, verdict)
        case End() as end:
            handlers.on_end(state, event, end)


def note_deniable_tools(state: State) -> None:
    if tools := questions.deniable_for_agent(state):
        state.session.deniable[state.agent_id] = tools
    else:
        state.session.deniable.pop(state.agent_id, None)


def _take_news(state: State, event: Event, verdict: Verdict) -> None:
    """Take in what the host has sent along, whatever the event is."""
    session = state.session
    if event.origin and event.origin != Origin.COMPACT:
        host_cost.begin_session(state.spender, event, first_met=not session.life.started_at)
    lifecycle.meet(session.life, event.origin, state.now)
    lifecycle.follow_gate(session.life, event)
    lifecycle.reopen_if_at_work(session.life, event)
    if lifecycle.take_model(state.agent.life, state.agent.savings.model or event.model):
        requests.note_model_switch(state.spender)
    readings.take_news(state.usage, event, state.now)
    _forget_past_pause(state, event)
    outbox.notify(session.outbox, *host_cost.take_models(state.spender, event))
    reservations.tidy(state.spender)
    if not isinstance(event.kind, BeforeRequest | Response):  # the gate reads no transcript
        reservations.give_up_on_transcript(state.spender)
    plan_use.take_recorded(state, event)
    missed = detectors.observe_missed(state.watch, event)
    handlers.warn(state, event, missed, verdict)


def _forget_past_pause(state: State, event: Event) -> None:
    usage = state.usage
    if not pause.has_passed(usage, event, state.now):
        return
    end = windows.end_of_pause(state.policy, state.ledger, usage.agent.pause_until, state.now)
    if end > state.now:
        pause.put_off(usage, end)
    else:
        pause.forget(usage)


def _prepare_next_call(state: State, event: Event, verdict: Verdict) -> None:
    """Note whether the agent's next call must be refused, and which tools could be denied."""
    session = state.session
    if isinstance(event.kind, Sample | BeforeRequest | Response) and not verdict.action:
        return
    stopped = verdict.action == Action.STOP
    if event.host.requests_after_stop:
        within_turn = isinstance(event.kind, BeforeCall | Step | BeforeRequest)
        if within_turn and stopped:
            stops.begin_halt(session.stops, state.agent.stops, event, verdict)
        elif not within_turn and event.origin != Origin.COMPACT:
            stops.end_halt(session.stops, state.agent.stops, event.agent)
    if isinstance(event.kind, AgentEnd) or (event.agent and stopped):
        session.deniable.pop(event.agent, None)
    else:
        note_deniable_tools(state)
