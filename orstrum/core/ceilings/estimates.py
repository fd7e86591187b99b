"""What an agent's next request will cost. Estimates decide; they are never recorded as spend."""

from statistics import median_high, median_low

from msgspec import Struct
from msgspec.structs import replace

from orstrum.core.ceilings import reservations
from orstrum.core.ceilings.state import Spender
from orstrum.core.model.request import CACHE_SECONDS, LONG_CACHE_SECONDS, Request
from orstrum.core.model.reservation import Stage
from orstrum.core.model.traits import Traits
from orstrum.core.model.units import nanos
from orstrum.core.ports import RECENT_REQUESTS
from orstrum.core.pricing import prices as pricing

DEFAULT_NANOS = nanos(0.5)  # of a first request, where no other has ever been seen
COMPACTED_TOKENS = 30_000  # a system prompt and a summary
CHARACTERS_PER_TOKEN = 4
NOTICEABLE_TOKENS = 1000
FIRST_OUTPUT_TOKENS = 500


class Estimate(Struct, frozen=True):
    next_nanos: int
    usual_nanos: int = 0  # of a request with a warm cache; 0 until the agent has made one
    guessed: bool = False  # nothing is known, so this is the default
    borrowed: bool = False  # from other agents' first requests
    cold_nanos: int = 0  # the part of `next_nanos` that only fills a cold cache

    def after_stop(self, host: Traits) -> int:
        """What a host that cannot stop at once would still spend, by then with a warm cache."""
        return (self.next_nanos - self.cold_nanos) * host.requests_after_stop


def tokens_in(text: str) -> int:
    return len(text) // CHARACTERS_PER_TOKEN


def of_next_request(spender: Spender) -> Estimate:
    if recent := recent_requests(spender):
        return _from_recent(spender, recent)
    if spender.session.unmetered:
        return Estimate(0)
    first = of_first_request(spender, spender.model, for_subagent=bool(spender.agent_id))
    if spender.agent.history_tokens:
        # A request that carries a history costs no less than one that starts afresh.
        history = _cost_of_history(spender)
        return Estimate(history) if first.guessed or history > first.next_nanos else first
    if first.guessed and reservations.of_agent(spender, Stage.ANSWERED):
        # The line that shows the real cost is only late, and a guess must not end the turn.
        return Estimate(0, guessed=True)
    if first.guessed or spender.agent.added_tokens < NOTICEABLE_TOKENS:
        return first
    prompt = Request(spender.model, cache_write=spender.agent.added_tokens)
    return replace(first, next_nanos=first.next_nanos + _cost(spender, prompt))


def is_guess(spender: Spender) -> bool:
    """Whether the next request's estimate is the default. It never is after a first response."""
    return not recent_requests(spender) and of_next_request(spender).guessed


def of_first_request(spender: Spender, model: str, *, for_subagent: bool) -> Estimate:
    """Like other agents' recent first requests, at the prices of `model` if that is known."""
    # A transcript can show a response that still streams, without its output.
    streaming = reservations.agents_on_first_request(spender)
    costs = [
        _cost(spender, replace(request, model=model or request.model))
        for request in spender.ledger.first_requests(of_subagents=for_subagent)
        if (request.session, request.agent) not in streaming
    ]
    if not costs:
        entries = spender.book.entries()
        costs = [
            each.nanos for each in entries if each.stage == Stage.SETTLED and each.ordinal == 1
        ]
    if not costs and spender.team and spender.team.answer and spender.team.answer.first_request:
        costs = [spender.team.answer.first_request]
    if not costs:
        return Estimate(DEFAULT_NANOS, guessed=True)
    return Estimate(median_high(costs), borrowed=True)


def recent_requests(spender: Spender) -> list[Request]:
    """The agent's last few requests, oldest first, with those that the ledger still lacks."""
    settled = sorted(reservations.of_agent(spender, Stage.SETTLED), key=lambda each: each.ordinal)
    unrecorded = [entry.response for entry in settled if entry.response]
    recent = [*spender.ledger.recent(spender.agent_id, spender.session_id), *unrecorded]
    if not recent and spender.agent.last_response:
        # The session writes no transcript, or the subagent comes from before a clear.
        return [spender.agent.last_response]
    return recent[-RECENT_REQUESTS:]


def _cost_of_history(spender: Spender) -> int:
    """A fork's or a resumed session's first request carries what has been said so far."""
    agent = spender.agent
    request = Request(spender.model, output=FIRST_OUTPUT_TOKENS, cache_write=agent.added_tokens)
    if agent.history_is_cached:
        request.cache_read = agent.history_tokens
    else:
        request.cache_write += agent.history_tokens
    return _cost(spender, request)


def _from_recent(spender: Spender, recent: list[Request]) -> Estimate:
    last = recent[-1]
    usual = _usual_request(spender, recent)
    outputs = [request.output for request in recent]
    following = _with_news(usual, recent, spender.agent.added_tokens)
    following.output = sum(outputs) // len(outputs)

    def cost(request: Request) -> int:
        request.cache_write_1h = round(request.cache_write * _long_lived_share(recent))
        return _cost(spender, request)

    warm = Estimate(cost(following), cost(usual))
    expired = spender.now - last.at > _cache_lifetime(recent)
    if not (expired or last.at < spender.agent.compacted_at or usual.model != last.model):
        return warm
    following.cache_write += following.cache_read
    following.cache_read = 0
    cold = cost(following)
    return replace(warm, next_nanos=cold, cold_nanos=cold - warm.next_nanos)


def _usual_request(spender: Spender, recent: list[Request]) -> Request:
    """The last prompt again, with a warm cache and the median output."""
    last = recent[-1]
    uncached = last.input
    if any(request.cache_read for request in recent):
        # Some providers show a miss as plain input, which the next request reads from the cache.
        uncached = min(uncached, median_low(request.input for request in recent))
    cached = last.prompt - uncached
    if kept := _kept_tokens(spender, last):
        uncached = min(uncached, kept)
        cached = min(cached, kept)
    written = min(cached, _usual_write(recent))
    return Request(
        model=spender.model if _has_switched(spender, last) else last.model,
        input=uncached,
        output=median_low(request.output for request in recent),
        cache_read=cached - written,
        cache_write=written,
        fast=last.fast,
        us_only=last.us_only,
        tier=last.tier,
    )


def _kept_tokens(spender: Spender, last: Request) -> int:
    """The most that a compaction or a rewind has left of the last prompt, or 0 for all of it."""
    if last.at < spender.agent.compacted_at:
        return COMPACTED_TOKENS
    return spender.agent.context_tokens if last.at < spender.agent.context_at else 0


def _with_news(usual: Request, recent: list[Request], added_tokens: int) -> Request:
    """The usual request, with what has been added to the conversation since the last one."""
    request = usual.copy()
    news = added_tokens
    if len(recent) > 1 and recent[-1].prompt > recent[-2].prompt:
        news += recent[-1].output  # this agent's prompts keep its earlier answers
    if news < NOTICEABLE_TOKENS:
        return request
    if any(each.cache_write for each in recent):
        request.cache_write = max(request.cache_write, news)
    elif request.cache_read:
        request.input = max(request.input, news)
    else:
        request.input += news
    return request


def _has_switched(spender: Spender, last: Request) -> bool:
    if last.at >= spender.agent.switched_at:
        return False
    if pricing.basis(spender.model, spender.policy.prices) == "assumed":
        return False  # the name may be an alias of the same model
    return pricing.normalise(last.model) != pricing.normalise(spender.model)


def _usual_write(recent: list[Request]) -> int:
    """What a request adds to a warm cache. A write that filled a cold one says nothing of that."""
    last = recent[-1]
    if len(recent) == 1:
        return 0
    before = recent[-2]
    written = min(last.cache_write, before.cache_write)
    if last.at - before.at > _cache_lifetime(recent) or last.model != before.model:
        return min(written, max(0, last.prompt - before.prompt))
    return written


def _long_lived_share(recent: list[Request]) -> float:
    """How much of the agent's last cache write was kept for an hour."""
    for request in reversed(recent):
        if request.cache_write:
            return request.cache_write_1h / request.cache_write
    return 0


def _cache_lifetime(recent: list[Request]) -> int:
    return LONG_CACHE_SECONDS if _long_lived_share(recent) else CACHE_SECONDS


def _cost(spender: Spender, request: Request) -> int:
    request.at = spender.now
    return pricing.cost(request, spender.policy.prices)
