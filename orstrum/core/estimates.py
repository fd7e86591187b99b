"""What an agent's requests will cost. Estimates decide; they are never recorded as spend."""

from __future__ import annotations

from orstrum.core.model.request import Request
from orstrum.core.pricing import prices

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.model.policy import Prices
    from orstrum.core.state import Agent, Session

CACHE_SECONDS = 5 * 60
LONG_CACHE_SECONDS = 60 * 60
COMPACTED_TOKENS = 30_000  # a system prompt and a summary


def update(agent: Agent, recent: list[Request], rates: Prices, now: float) -> None:
    """Estimate the next request, and the usual one after it, from the last prompt."""
    last = recent[-1]
    writer = next((request for request in reversed(recent) if request.cache_write), last)
    long_share = writer.cache_write_1h / (writer.cache_write or 1)
    lifetime = LONG_CACHE_SECONDS if long_share else CACHE_SECONDS
    fresh = last.input
    if any(request.cache_read for request in recent):
        # Some providers show a miss as plain input, which the next request reads from the cache.
        fresh = min(fresh, _median([request.input for request in recent]))
    cached = last.prompt - fresh
    compacted = last.at < agent.compacted_at
    if compacted:
        fresh, cached = min(fresh, COMPACTED_TOKENS), min(cached, COMPACTED_TOKENS)
    switched = last.at < agent.switched_at and prices.basis(agent.model, rates) != "assumed"
    switched = switched and not same_model(last.model, agent.model)

    def cost(output: int, written: int) -> int:
        guess = Request(agent.model if switched else last.model, fresh, output)
        guess.cache_read, guess.cache_write = cached - written, written
        guess.cache_write_1h = round(written * long_share)
        guess.fast, guess.us_only, guess.at = last.fast, last.us_only, now
        guess.tier = last.tier
        return prices.cost(guess, rates)

    outputs = [request.output for request in recent]
    written = min(cached, _usual_write(recent, lifetime))
    cold = compacted or switched or now - last.at > lifetime
    agent.estimate_nanos = cost(sum(outputs) // len(outputs), cached if cold else written)
    agent.usual_nanos = cost(_median(outputs), written)


def first_request(session: Session, model: str, rates: Prices) -> int:
    """Of a subagent: like the session's seed, at the prices of the model that it asks for."""
    if not (model and session.seed_model):
        return session.seed_nanos
    theirs, seeds = (
        prices.cost(Request(m, 10_000, 500), rates) for m in (model, session.seed_model)
    )
    return session.seed_nanos * theirs // seeds if seeds else theirs


def same_model(one: str, other: str) -> bool:
    return one == other or prices.normalise(one) == prices.normalise(other)


def _median(counts: list[int]) -> int:
    return sorted(counts)[(len(counts) - 1) // 2]


def _usual_write(recent: list[Request], lifetime: float) -> int:
    """What a request adds to a warm cache. A write that filled a cold one says nothing of it."""
    last = recent[-1]
    if len(recent) == 1:
        return last.cache_write if last.cache_read > last.cache_write else 0
    before = recent[-2]
    written = min(last.cache_write, before.cache_write)
    if last.at - before.at > lifetime or last.model != before.model:
        return min(written, max(0, last.prompt - before.prompt))
    return written
