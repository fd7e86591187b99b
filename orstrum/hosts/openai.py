"""The `usage` object of OpenAI's Chat Completions and Responses APIs, as a request."""

from __future__ import annotations

from orstrum.core.requests import Request
from orstrum.hosts.fields import name, tokens

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.hosts.contract import Json


def is_usage(usage: Json) -> bool:
    """Without its details, a Responses usage reads the same as Anthropic's."""
    return any(usage.get(key) is not None for key in ("prompt_tokens", "input_tokens_details"))


def request(model: str, usage: Json) -> Request:
    """The input count includes the cached tokens, and the output count the reasoning."""
    chat = usage.get("prompt_tokens") is not None
    prompt, output = ("prompt", "completion") if chat else ("input", "output")
    details = usage.get(f"{prompt}_tokens_details") or {}
    read, written = tokens(details.get("cached_tokens")), tokens(details.get("cache_write_tokens"))
    fresh = max(0, tokens(usage.get(f"{prompt}_tokens")) - read - written)
    return Request(model, fresh, tokens(usage.get(f"{output}_tokens")), read, written)


def from_counts(
    model: object, prompt: object, output: object, cache_read: object, cache_write: object = 0
) -> Request:
    """A request from counts in which the prompt's includes its cached parts, as OpenAI's does."""
    details = {"cached_tokens": cache_read, "cache_write_tokens": cache_write}
    usage = {"input_tokens": prompt, "output_tokens": output, "input_tokens_details": details}
    return request(name(model) or "unknown", usage)
