"""Following an agent's requests, as far as its host shows them.

A host with a request gate says when each request begins and ends. On any other host, that is
inferred from the hooks around the agent's calls.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from orstrum.core.ceilings import closing, estimates, reservations
from orstrum.core.ceilings.state import AgentSpend, Spender
from orstrum.core.model.call import Call
from orstrum.core.model.event import Event, Origin, Prompt, Start, TurnEnd
from orstrum.core.model.request import Request
from orstrum.core.model.reservation import Stage
from orstrum.core.pricing import prices as pricing

COMPACTED_SHARE = 0.6  # Gemini CLI keeps 30% of a conversation, beside the summary


def begin_session(spender: Spender, event: Event, start: Start) -> None:
    reservations.begin_session(spender)
    if start.origin == Origin.RESUME:
        note_main_agent(spender, in_turn=False)  # it may have been killed in mid-turn
    spender.agent.history_tokens = event.context_tokens
    spender.agent.history_is_cached = start.cache_warm


def note_compaction(spender: Spender) -> None:
    spender.agent.compacted_at = spender.now
    spender.agent.forget_added_tokens()


def discover_compaction(spender: Spender) -> bool:
    """Where no hook tells of a compaction, a far shorter prompt shows it. True once for each."""
    if not spender.host.hides_compaction:
        return False
    recent = estimates.recent_requests(spender)
    if len(recent) < 2:
        return False
    before, last = recent[-2:]
    has_shrunk = last.model == before.model and last.prompt < before.prompt * COMPACTED_SHARE
    if not has_shrunk or spender.agent.compacted_at >= last.at:
        return False
    spender.agent.compacted_at = last.at
    return True


def note_model_switch(spender: Spender) -> None:
    spender.agent.switched_at = spender.now


def follow_subagent(spender: Spender, earlier_sessions: Sequence[str]) -> None:
    """A subagent that has outlived a clear brings its spend and its request under way along."""
    if not earlier_sessions:
        return
    spender.agent.earlier_nanos = 0
    for session in earlier_sessions:
        before = replace(spender, session_id=session)
        reservations.carry_over(before, spender)
        spender.agent.earlier_nanos += spender.ledger.spent(before.own_scope)
        spender.agent.earlier_nanos += reservations.settled_nanos(spender, before.own_scope)
        if earlier := estimates.recent_requests(before):
            spender.agent.last_response = earlier[-1]


def begin_fork(spender: Spender) -> None:
    main = replace(spender, agent_id="", agent=AgentSpend())
    if of_main := estimates.recent_requests(main):
        spender.agent.history_tokens = of_main[-1].prompt + of_main[-1].output
        spender.agent.history_is_cached = True


def take_response(spender: Spender, response: Request | None) -> None:
    if response is None:
        reservations.release(spender)
        return
    response = response.copy()
    response.at = spender.now
    if recent := spender.ledger.recent(spender.agent_id):
        # The gate does not show these settings, and they rarely change.
        response.fast = recent[-1].fast
        response.tier = recent[-1].tier
        response.us_only = recent[-1].us_only
    response.nanos = pricing.cost(response, spender.policy.prices)
    reservations.settle(spender, response)
    spender.agent.last_response = response
    spender.agent.forget_added_tokens()


def give_up(spender: Spender, request_id: str) -> None:
    """The host has dropped a request, which only an interruption makes it do."""
    spender.agent.given_up = request_id
    note_main_agent(spender, in_turn=False)


def take_prompt(spender: Spender, event: Event, prompt: Prompt) -> None:
    spender.agent.context_tokens = event.context_tokens
    if event.context_is_fresh:  # as after a rewind to the very first message
        spender.agent.context_tokens = estimates.COMPACTED_TOKENS
    spender.agent.context_at = spender.now
    tokens = estimates.tokens_in(prompt.text)
    if event.gated:
        spender.agent.prompt_tokens += tokens  # a prompt stays even if the gate stops its request
    else:
        spender.agent.prompt_tokens = tokens  # the host has discarded a prompt that a hook refused
        _release_before_prompt(spender, event, prompt)
    note_main_agent(spender, in_turn=True)


def _release_before_prompt(spender: Spender, event: Event, prompt: Prompt) -> None:
    reservations.release(spender)
    reservations.forget_lost_responses(spender)
    ended = {prompt.task}
    if event.by_user:
        # A user who speaks in mid-turn has interrupted the subagents that the turn was waiting for.
        ended.update(spender.session.foreground)
        closing.forget_subagents(spender)
    reservations.release_subagents(spender, ended)


def take_step(spender: Spender, event: Event, calls: Sequence[Call]) -> None:
    agent = spender.agent
    if not event.gated:
        agent.forget_added_tokens()
        begin_subagent(spender)  # not every host says that a subagent starts
        reservations.answer_step(spender, calls, estimates.of_next_request(spender).next_nanos)
        reservations.break_promises(spender, calls)
    if any(call.kind == "handback" for call in calls):
        closing.forget(spender)  # not every host says that a subagent ends
    if any(call.tool in spender.host.ending_tools for call in calls):
        closing.forget_subagents(spender)
    note_main_agent(spender, in_turn=True)
    # Such a host never shows a request, and so not how much of a result it has passed on.
    if not spender.host.spend_per_turn:
        agent.result_tokens += sum(estimates.tokens_in(call.output) for call in calls)


def begin_subagent(spender: Spender) -> int:
    """Take over what was promised for a new subagent's first request, and return that or 0."""
    if not spender.agent_id or spender.agent.begun:
        return 0
    spender.agent.begun = True
    return reservations.take_promise(spender)


def note_subagent_start(spender: Spender) -> None:
    """A subagent counts as in the foreground until the main agent is seen to go on without it."""
    if spender.session.in_turn:
        spender.session.foreground.append(spender.agent_id)


def end_agent(spender: Spender, event: Event) -> None:
    closing.forget(spender)
    if event.gated:
        reservations.release(spender)
    else:
        reservations.answer_last(spender)
        spender.agent.forget_added_tokens()


def end_turn(spender: Spender, event: Event, turn: TurnEnd) -> None:
    end_agent(spender, event)
    if turn.running is not None and not event.gated:
        # A subagent that the host no longer lists will never get its response.
        at_work = {entry.agent for entry in reservations.of_session(spender, Stage.IN_FLIGHT)}
        reservations.release_subagents(spender, at_work - set(turn.running))
    note_main_agent(spender, in_turn=False)


def cost_of_step(spender: Spender) -> int:
    """What the agent's last response has cost, or is expected to have."""
    if answered := reservations.of_agent(spender, Stage.ANSWERED):
        return max(answered, key=lambda entry: entry.ordinal).nanos
    recent = estimates.recent_requests(spender)
    return recent[-1].nanos if recent else 0


def note_main_agent(spender: Spender, *, in_turn: bool) -> None:
    if not spender.agent_id:
        spender.session.foreground = []
        spender.session.in_turn = in_turn
