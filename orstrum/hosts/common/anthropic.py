"""The `usage` object of Anthropic's Messages API, as requests."""

from typing import Any

from orstrum.core.model.request import Request, Tier
from orstrum.hosts.common.fields import name, tokens

Usage = dict[str, Any]

EXTRA_PASSES = ("advisor_message", "compaction")  # the totals never include these
FALLBACK = "fallback_message"  # the pass of a model that took over from one that declined


def requests(model: str, usage: Usage) -> list[Request]:
    """The response itself, then each pass that is billed beside it."""
    response = _request(model, usage)
    found = [response]
    passes = usage.get("iterations") or []
    for index, each in enumerate(passes):
        extra = _request(name(each.get("model")) or model, each)
        if each.get("type") in EXTRA_PASSES or _is_billed_attempt(passes, index, model):
            extra.side = True
            extra.us_only = response.us_only
            extra.tier = response.tier
            found.append(extra)
        else:
            response.context = extra.prompt
    return found


def _is_billed_attempt(passes: list[Usage], index: int, model: str) -> bool:
    """Whether a model declined after it had written something, and another then took over."""
    attempt = passes[index]
    fallbacks = [each for each in passes[index + 1 :] if each.get("type") == FALLBACK]
    if not fallbacks or not tokens(attempt.get("output_tokens")):
        return False
    return bool(attempt.get("model") != (fallbacks[-1].get("model") or model))


def _request(model: str, usage: Usage) -> Request:
    request = Request(
        model,
        tokens(usage.get("input_tokens")),
        tokens(usage.get("output_tokens")),
        tokens(usage.get("cache_read_input_tokens")),
        tokens(usage.get("cache_creation_input_tokens")),
    )
    request.fast = usage.get("speed") == "fast"
    request.us_only = usage.get("inference_geo") == "us"
    if request.cache_write:
        lifetimes = usage.get("cache_creation") or usage
        request.cache_write_1h = tokens(lifetimes.get("ephemeral_1h_input_tokens"))
    if server_tools := usage.get("server_tool_use"):
        request.web_searches = tokens(server_tools.get("web_search_requests"))
    if (tier := usage.get("service_tier")) not in (None, "standard"):
        request.tier = Tier.named(tier)
    return request
