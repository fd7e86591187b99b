"""What an agent and its user are told before the agent goes on."""

from orstrum.core import detectors, lifecycle, outbox, savings
from orstrum.core.ceilings import check, requests, reservations
from orstrum.core.decide import admission, questions
from orstrum.core.model.event import Event, Step
from orstrum.core.model.verdict import Verdict, Wait
from orstrum.core.state import State
from orstrum.core.usage import announce, modes, pause


def before_next_request(state: State, event: Event, verdict: Verdict) -> None:
    """An agent is about to make a request: stop it, or tell it what it needs to know."""
    if event.gated:
        admission.lift_outdated_stop(state, event)  # the request gate checks the ceilings
    else:
        admission.admit(state, event, verdict, may_wait=True)
    if verdict.action and _waits_out_overage(state, event):
        verdict.action = None
        verdict.wait = Wait.WINDOW
        return
    if verdict.action:
        return
    advise(state, event, verdict)
    if event.agent and (recall := check.recall(state.spender, questions.next_request(state))):
        outbox.warn(state.session.outbox, event, recall, verdict)
    if verdict.action or verdict.wait == Wait.WINDOW:
        reservations.release(state.spender)
    elif event.can_message:
        outbox.deliver_letters(state.session.outbox, event, verdict)


def advise(state: State, event: Event, verdict: Verdict) -> None:
    """Announce the mode, and hold the agent to a pause."""
    policy = state.policy
    usage = state.usage
    inputs = questions.mode_inputs(state)
    announce.remember_wrap_up(policy, usage, inputs)
    if state.session.life.off:
        return
    if event.can_message:
        if requests.discover_compaction(state.spender):
            after_compaction(state, event)
        announce.announce(
            policy,
            usage,
            event,
            inputs,
            verdict,
            unmetered=state.session.spend.unmetered,
            other_processes=lifecycle.other_processes(state.session.life, event),
        )
        announce.suggest_a_limit(usage, event, inputs, verdict)
    decision = modes.choose(policy, inputs)
    pause.count_step(usage, event, decision)
    if isinstance(event.kind, Step) and pause.has_overstayed(policy, usage, event, decision):
        # A host gives up on a subagent that waits, and then nobody would be woken.
        if event.host.wakes and not event.agent and questions.may_be_woken(state, event):
            verdict.wait = Wait.WINDOW
        else:
            verdict.wait = None
            admission.block(state, event, pause.stop(decision, event, state.now), verdict)


def deliver_notices(state: State, event: Event, verdict: Verdict) -> None:
    if event.can_message and not event.agent and verdict.wait != Wait.WINDOW:
        outbox.deliver_notices(state.session.outbox, verdict)


def after_compaction(state: State, event: Event) -> None:
    """The agent no longer has what it has read, or what it was told."""
    detectors.note_compaction(state.watch)
    savings.forget_context(state.session.savings, event.agent)
    announce.note_compaction(state.usage)


def _waits_out_overage(state: State, event: Event) -> bool:
    """A turn that a hook has stopped cannot be woken, so the main agent waits inside its step."""
    can_wait = isinstance(event.kind, Step) and event.host.wakes and not event.agent
    return can_wait and questions.overage_ends_soon(state)
