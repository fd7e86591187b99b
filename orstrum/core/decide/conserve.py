"""When the savings apply, and what the request gate is told to do about them."""

from msgspec.structs import replace

from orstrum.core import lifecycle, outbox, savings
from orstrum.core.ceilings import estimates
from orstrum.core.decide import questions
from orstrum.core.model.ceiling import CeilingKey
from orstrum.core.model.event import BeforeRequest, Event
from orstrum.core.model.request import Request
from orstrum.core.model.verdict import Verdict
from orstrum.core.model.window import Mode
from orstrum.core.state import State
from orstrum.core.usage import modes, windows


def follow_mode(state: State, event: Event, verdict: Verdict) -> None:
    """Begin or lift the savings. Only a request gate can apply them."""
    if not event.gated:
        return
    rules = state.policy.conserve
    session = state.session.savings
    if state.session.life.off or not rules.is_set:
        _lift(state, verdict)
        return
    mode = _mode_for_savings(state)
    is_wanted = mode != Mode.NORMAL
    savings.note_need(session, event.agent, is_wanted=is_wanted)
    if is_wanted:
        notice = savings.begin(rules, session, mode, verdict)
        outbox.notify(state.session.outbox, notice)
    elif not session.wanted_by:
        _lift(state, verdict)
    _ask_for_compaction(state, verdict)


def before_request(state: State, event: Event, request: BeforeRequest, verdict: Verdict) -> None:
    follow_mode(state, event, verdict)
    agent = state.agent.savings
    is_active = savings.hold_for(state.session.savings, event.agent)
    if is_active and _is_new_subagent(state, event) and not _subagent_model_is_used_up(state):
        savings.choose_model(state.policy, agent, event.model, verdict)
    savings.drop_dearer_model(agent, event.model, state.policy.prices)
    agent.met = True
    verdict.model = agent.model
    lifecycle.take_model(state.agent.life, agent.model)
    cap = state.policy.conserve.effort if is_active else None
    savings.cap_effort(cap, agent, request.effort, verdict)


def after_response(state: State, event: Event, usage: Request | None, verdict: Verdict) -> None:
    follow_mode(state, event, verdict)
    session = state.session.savings
    if usage is None:
        return
    tokens = (usage.context or usage.prompt) + usage.output
    savings.keep_within_window(state.agent.savings, tokens, verdict)
    if savings.hold_for(session, event.agent):
        limit = state.policy.conserve.compact_tokens
        savings.watch_context(limit, session, event.agent, tokens, verdict)
        _ask_for_compaction(state, verdict)


def _lift(state: State, verdict: Verdict) -> None:
    savings.lift(state.session.savings, verdict)
    outbox.withdraw(state.session.outbox, savings.BEGIN)


def _mode_for_savings(state: State) -> Mode:
    """A subagent's own ceiling says nothing of the budget, so it is left out."""
    inputs = questions.mode_inputs(state)
    shared = [each for each in inputs.allowances if each.key != CeilingKey.SUBAGENT]
    return modes.choose(state.policy, replace(inputs, allowances=shared)).mode


def _is_new_subagent(state: State, event: Event) -> bool:
    """A fork, or one that has worked before, would lose its cache on another model."""
    if not event.agent or state.agent.savings.met or event.earlier_sessions:
        return False
    return not (state.agent.spend.history_tokens or estimates.recent_requests(state.spender))


def _subagent_model_is_used_up(state: State) -> bool:
    """The provider would refuse a subagent on that model, or bill it as overage."""
    model = state.policy.conserve.subagent_model or ""
    plan = windows.of_plan(state.policy, state.usage, state.ledger, state.now)
    full = (each for each in plan.values() if each.model and each.percent >= 100)
    return any(windows.covers(each.model, model) for each in full)


def _ask_for_compaction(state: State, verdict: Verdict) -> None:
    session = state.session.savings
    is_due = session.large and savings.hold_for(session, state.agent_id)
    verdict.compact_tokens = state.policy.conserve.compact_tokens if is_due else None
