"""What an agent's next request will cost. Estimates decide; they are never recorded as spend."""

from __future__ import annotations

from orstrum.core import prices
from orstrum.core.requests import Request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.policy import Prices

CACHE_SECONDS = 5 * 60
LONG_CACHE_SECONDS = 60 * 60


def next_request(recent: list[Request], rates: Prices, now: float) -> int:
    """The last prompt again, with the usual output and the usual share of it newly cached."""
    if not recent:
        return 0
    last = recent[-1]
    writer = next((request for request in reversed(recent) if request.cache_write), last)
    long_share = writer.cache_write_1h / (writer.cache_write or 1)
    cached = last.cache_read + last.cache_write
    if now - last.at > (LONG_CACHE_SECONDS if long_share else CACHE_SECONDS):
        written = cached
    elif len(recent) > 1:
        written = min(last.cache_write, recent[-2].cache_write)  # one large write is read next
    else:
        written = last.cache_write if last.cache_read > last.cache_write else 0
    output = sum(request.output for request in recent) // len(recent)

    guess = Request(last.model, last.input, output, cached - written, written)
    guess.cache_write_1h = round(written * long_share)
    guess.fast, guess.us_only, guess.at = last.fast, last.us_only, now
    return prices.cost(guess, rates)
