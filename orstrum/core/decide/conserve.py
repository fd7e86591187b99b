"""When the savings apply, and what the request gate is told to do about them."""

from orstrum.core import lifecycle, outbox, savings
from orstrum.core.ceilings import estimates
from orstrum.core.decide import questions
from orstrum.core.model.ceiling import CeilingKey
from orstrum.core.model.event import BeforeRequest, Event
from orstrum.core.model.request import Request
from orstrum.core.model.verdict import Verdict
from orstrum.core.model.window import Mode
from orstrum.core.state import State


def follow_mode(state: State, event: Event, verdict: Verdict) -> None:
    """Begin or lift the savings. Only a request gate can apply them."""
    if not event.gated:
        return
    rules = state.policy.conserve
    session = state.session.savings
    if state.session.life.off or not rules.is_set:
        savings.lift(session, verdict)
        return
    decision = questions.mode(state)
    if decision.mode != Mode.NORMAL and decision.key != CeilingKey.SUBAGENT:
        notice = savings.begin(rules, session, decision.mode, verdict)
        outbox.notify(state.session.outbox, notice)
    elif not event.agent:  # a subagent may be on a model that the binding limit does not cover
        savings.lift(session, verdict)
    _ask_for_compaction(state, verdict)


def before_request(state: State, event: Event, request: BeforeRequest, verdict: Verdict) -> None:
    follow_mode(state, event, verdict)
    agent = state.agent.savings
    is_active = state.session.savings.active
    if is_active and _is_new_subagent(state, event):
        savings.choose_model(state.policy, agent, event.model, verdict)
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
    if session.active:
        limit = state.policy.conserve.compact_tokens
        savings.watch_context(limit, session, event.agent, tokens, verdict)
        _ask_for_compaction(state, verdict)


def _is_new_subagent(state: State, event: Event) -> bool:
    """A fork, or one that has worked before, would lose its cache on another model."""
    if not event.agent or state.agent.savings.met or event.earlier_sessions:
        return False
    return not (state.agent.spend.history_tokens or estimates.recent_requests(state.spender))


def _ask_for_compaction(state: State, verdict: Verdict) -> None:
    is_due = bool(state.session.savings.large)
    verdict.compact_tokens = state.policy.conserve.compact_tokens if is_due else None
