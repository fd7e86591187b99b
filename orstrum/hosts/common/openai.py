"""Token counts in OpenAI's convention, as a request."""

from orstrum.core.model.request import Request
from orstrum.hosts.common.fields import name, tokens
from orstrum.hosts.contract import Json


def from_counts(
    model: object, prompt: object, output: object, cache_read: object, cache_write: object = 0
) -> Request:
    """A request from counts in which the prompt's includes its cached parts, as OpenAI's does."""
    read = tokens(cache_read)
    written = tokens(cache_write)
    fresh = max(0, tokens(prompt) - read - written)
    return Request(name(model) or "unknown", fresh, tokens(output), read, written)


def long_lived_writes(counts: Json) -> int:
    """The cache writes that are kept for 12 hours, beside the count of all writes or below it."""
    lifetimes = counts.get("cache_write_tokens_details") or counts
    return tokens(lifetimes.get("ttl_12h_tokens"))
