"""Reading the usage objects of model providers and frameworks.

A count whose name is not known is an error, since leaving it out could understate the cost.
"""

from collections.abc import Iterable, Mapping
from enum import Enum
from functools import cache
from typing import Any

from pydantic import BaseModel

from orstrum.core.model.request import Request, Tier
from orstrum.guard import count_names
from orstrum.guard.count_names import UNBILLED, Counts, Name
from orstrum.hosts.common import anthropic
from orstrum.hosts.common.fields import MAX_TOKENS, name

_MAIN_COUNTS = (
    "input_tokens",
    "prompt_tokens",
    "output_tokens",
    "prompt_token_count",
    "promptTokenCount",
    "inputTokens",
)
_SUMMED = ("input_tokens", "output_tokens")
_SETTINGS = ("service_tier", "speed", "inference_geo")


def requests(model: str, usage: object) -> list[Request]:
    """Each response, then each pass that is billed beside it. They have no cost yet."""
    fields = _fields(usage)
    if not isinstance(model, str):
        raise ValueError(f"model must be a name, such as response.model, not {type(model)}.")
    _require_counts(fields, type(usage).__name__)
    if parts := _parts(fields):
        return [each for part in parts for each in requests(model, with_settings(part, fields))]
    named: dict[Name, int] = {}
    _collect(fields, "", named)
    response = _request(name(model), named)
    response.tier = _tier(fields)
    response.fast = fields.get("speed") == "fast"
    response.us_only = fields.get("inference_geo") == "us"
    if not fields.get("iterations"):
        return [response]
    return [response, *_side_passes(response, fields)]


def with_settings(usage: object, *sources: Mapping[str, Any] | None) -> dict[str, Any]:
    """A usage with the settings that change its price, which a framework keeps beside it."""
    fields = dict(_fields(usage))
    for source in filter(None, sources):
        fields |= {key: source[key] for key in _SETTINGS if source.get(key)}
    return fields


def with_searches(usage: object, actions: Iterable[object]) -> dict[str, Any]:
    """A usage with the provider's own web searches, which a framework shows only as output.

    A search can go on to open a page, or to look within it, and those actions are free.
    """
    kinds = (_fields(action or {}).get("type", "search") for action in actions)
    return {**_fields(usage), "web_searches": sum(kind == "search" for kind in kinds)}


def _parts(fields: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The requests that a usage sums up, if it lists them all. A long prompt has its own price."""
    listed = fields.get("request_usage_entries")
    if not (listed and isinstance(listed, list)):
        return []
    parts = [_fields(each) for each in listed]
    for key in _SUMMED:
        counts = [part.get(key) for part in parts]
        if not all(isinstance(count, int) for count in counts):
            return []
        if sum(filter(None, counts)) != fields.get(key):
            return []
    return [part for part in parts if any(part[key] for key in _SUMMED)]


def _require_counts(fields: Mapping[str, Any], kind: str) -> None:
    if fields.get("output_tokens") and fields.get("input_tokens", 0) is None:
        raise ValueError(
            f"This {kind} counts the output but not the input, as one event of a stream does."
            " Pass the usage of the stream's final message."
        )
    for key in _MAIN_COUNTS:
        if fields.get(key) is not None:
            return
    raise ValueError(
        f"This {kind} holds no token counts. Pass response.usage, or response.usage_metadata for"
        " Google and LangChain. Of a stream, pass the usage that comes at its end."
    )


def _request(model: str, named: Mapping[Name, int]) -> Request:
    counts = _by_meaning(named)
    written = max(counts.cache_write, counts.cache_write_short + counts.cache_write_long)
    cached = counts.cache_read + written
    fresh = _fresh_input(tuple(named), counts, cached) + counts.tool_input
    output = counts.output + counts.thoughts

    unexplained = counts.total - (fresh + cached + output)
    if unexplained > 0:
        if unexplained != counts.reasoning:  # xAI counts its reasoning apart
            raise ValueError(f"The usage's total has {unexplained} tokens that no count explains.")
        output += unexplained

    request = Request(model, fresh, output, counts.cache_read, written, counts.cache_write_long)
    request.web_searches = counts.web_searches
    if counts.requests > 1:  # a sum of short prompts is not one long prompt
        request.context = request.prompt // counts.requests
    return request


def _fresh_input(names: tuple[Name, ...], counts: Counts, cached: int) -> int:
    """The input that was neither read from the cache nor written to it."""
    prompt = counts.prompt or counts.input
    if counts.input not in (0, prompt):
        raise ValueError("The usage gives two different counts of its input.")
    if not counts.prompt and count_names.input_leaves_out_cache(names):
        return prompt
    if cached > prompt:
        raise ValueError(
            f"The usage has {cached} cached tokens, in an input of {prompt} that should include"
            " them. Pass the usage as its library gives it."
        )
    return prompt - cached


def _by_meaning(named: Mapping[Name, int]) -> Counts:
    """Sort the counts by meaning. Two names for the same count must agree."""
    found: dict[str, int] = {}
    for (_, meaning), count in named.items():
        if found.setdefault(meaning, count) != count:
            twins = " and ".join(each.text for each in named if each.meaning == meaning)
            raise ValueError(f"In the usage, {twins} should be equal, and are not.")
    return Counts(**found)


def _collect(fields: Mapping[str, Any], path: str, named: dict[Name, int]) -> None:
    """Add each count above zero that bears on the price."""
    for field, value in fields.items():
        if not value:
            continue
        found = count_names.look_up(path, field)
        if found.meaning == UNBILLED:
            continue
        if found.meaning:
            named[found] = _whole(found, value)
        elif isinstance(value, (str, bool, Enum)) and "token" not in field.lower():
            continue  # a setting
        elif isinstance(value, str) or hasattr(type(value), "__float__"):
            raise ValueError(f"Orstrum cannot price {found.text} in this usage, so it prices none.")
        elif isinstance(value, list):
            for each in value:
                _collect(_by_modality(_fields(each)), f"{found.text}.", named)
        else:
            _collect(_fields(value), f"{found.text}.", named)


def _whole(found: Name, value: Any) -> int:
    try:
        if 0 <= float(value) <= MAX_TOKENS:
            return int(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"A token count must be from 0 to a billion, and {found.text} is {value!r}.")


def _by_modality(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """Google lists its details as pairs of a modality and a count."""
    if "modality" not in fields:
        return fields
    modality = _text(fields["modality"]).lower()
    return {f"{modality}_tokens": fields.get("token_count") or fields.get("tokenCount")}


def _tier(fields: Mapping[str, Any]) -> Tier:
    stated = fields.get("service_tier") or fields.get("serviceTier")
    stated = stated or fields.get("traffic_type") or fields.get("trafficType")
    if stated:
        return _tier_named(stated)
    for key in fields.get("input_token_details") or ():
        if key in ("priority", "flex"):
            return Tier.named(key)
    return Tier.STANDARD


@cache
def _tier_named(stated: object) -> Tier:
    return Tier.named(_text(stated).lower().removeprefix("on_demand_"))


def _side_passes(response: Request, fields: Mapping[str, Any]) -> list[Request]:
    """The passes that Anthropic bills beside a response, such as an advisor's or a compaction."""
    passes = [_plain(each) for each in fields["iterations"]]
    if fields.get("prompt_tokens"):  # LiteLLM's totals hold every pass but an advisor's
        passes = [each for each in passes if each.get("type") == "advisor_message"]
    usage = anthropic.usage_of({**_plain(fields), "iterations": passes})
    main, *sides = anthropic.requests(response.model, usage)
    response.context = main.context
    return sides


def _fields(source: object) -> Mapping[str, Any]:
    """A mapping as it is, and an object's attributes."""
    if isinstance(source, dict):
        return source
    if isinstance(source, BaseModel):  # it keeps apart the fields that are newer than its class
        return vars(source) | (source.model_extra or {})
    if isinstance(source, Mapping):
        return source
    if stored := getattr(source, "__dict__", None):
        return dict(stored)
    values = ((key, getattr(source, key)) for key in dir(source) if not key.startswith("_"))
    return {key: value for key, value in values if not callable(value)}


def _plain(value: Any) -> Any:
    """An object as JSON would hold it, in dicts and lists."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return {key: _plain(each) for key, each in _fields(value).items() if key[:1] != "_"}


def _text(value: object) -> str:
    return str(value.value if isinstance(value, Enum) else value)
