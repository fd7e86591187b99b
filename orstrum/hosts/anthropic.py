"""The `usage` object of Anthropic's Messages API, as requests."""

from __future__ import annotations

from orstrum.core.requests import Request
from orstrum.hosts.fields import name, tokens

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.hosts.contract import Json

# Passes that are billed beyond the totals. The other kinds only repeat them.
EXTRA_PASSES = ("advisor_message", "compaction")


def requests(model: str, usage: Json) -> list[Request]:
    """The response itself, then each pass that is billed beside it."""
    found = [_request(model, usage)]
    for each in usage.get("iterations") or ():
        extra = _request(name(each.get("model")) or model, each)
        if each.get("type") in EXTRA_PASSES:
            extra.side, extra.us_only = True, found[0].us_only
            found.append(extra)
        else:
            found[0].context = extra.prompt
    return found


def _request(model: str, usage: Json) -> Request:
    get = usage.get
    request = Request(
        model,
        tokens(get("input_tokens")),
        tokens(get("output_tokens")),
        tokens(get("cache_read_input_tokens")),
        tokens(get("cache_creation_input_tokens")),
    )
    if request.cache_write:
        request.cache_write_1h = tokens(
            (get("cache_creation") or usage).get("ephemeral_1h_input_tokens")
        )
    if server_tools := get("server_tool_use"):
        request.web_searches = tokens(server_tools.get("web_search_requests"))
    request.fast, request.us_only = get("speed") == "fast", get("inference_geo") == "us"
    return request
