"""The `usage` object of OpenAI's Chat Completions and Responses APIs, as a request."""

from orstrum.core.model.request import Request, Tier
from orstrum.hosts.common.fields import name, tokens
from orstrum.hosts.contract import Json


def is_usage(usage: Json) -> bool:
    """Without its details, a Responses usage reads the same as Anthropic's."""
    return any(usage.get(key) is not None for key in ("prompt_tokens", "input_tokens_details"))


def request(model: str, usage: Json) -> Request:
    """The input count includes the cached tokens, and the output count the reasoning."""
    if usage.get("prompt_tokens") is None:
        prompt, output = "input_tokens", "output_tokens"
    else:
        prompt, output = "prompt_tokens", "completion_tokens"
    details = usage.get(f"{prompt}_details") or {}
    found = from_counts(
        model,
        usage.get(prompt),
        usage.get(output),
        details.get("cached_tokens"),
        details.get("cache_write_tokens"),
    )
    found.cache_write_1h = long_lived_writes(details)
    found.tier = Tier.named(usage.get("service_tier"))
    return found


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
