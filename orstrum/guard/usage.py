"""Reading the usage objects of model providers and frameworks.

They name the same few counts in many ways. Each name has one meaning, in `_NAMES`, and a count
under any other name is an error, since leaving it out could understate the cost.
"""

import re
from collections.abc import Iterator, Mapping
from enum import Enum, IntEnum, auto
from functools import lru_cache
from numbers import Real
from typing import Any

from orstrum.core.model.request import Request, Tier
from orstrum.hosts.common import anthropic
from orstrum.hosts.common.fields import MAX_TOKENS, name


class Count(IntEnum):
    PROMPT = auto()  # all input, cached or not
    INPUT = auto()  # the same, except beside Anthropic's names for the cache, which it leaves out
    TOOL_INPUT = auto()  # not part of the prompt's count
    CACHE_READ = auto()
    CACHE_WRITE = auto()
    SHORT_WRITE = auto()  # this and the next divide the cache writes by lifetime
    LONG_WRITE = auto()
    OUTPUT = auto()
    REASONING = auto()  # part of the output's count, unless the total shows otherwise
    THOUGHTS = auto()  # not part of the output's count
    TOTAL = auto()
    WEB_SEARCHES = auto()
    REQUESTS = auto()  # a run's usage is the sum of this many
    PRICED_ELSEWHERE = auto()  # part of another count and at its price, or free, or no count


_DETAILS = r"(prompt_tokens|input_tokens?)_details\."
_OUTPUT_DETAILS = r"(completion_tokens|output_tokens?|candidates_tokens|response_tokens)_details\."
_TIER = r"(priority_|flex_)?"  # LangChain puts the tier into its names
_LIFETIMES = rf"(cache_creation\.|{_DETAILS}(\w+\.)?)"
_READABLE = "(text|image|video|document)"  # audio, and images that are made, have other prices
_ANTHROPIC_CACHE = ("cache_read_input_tokens", "cache_creation_input_tokens", "cache_creation.")

# A name is the path to a count, with dots, in snake case.
_NAMES = {
    Count.PROMPT: ["prompt_tokens", "prompt_token_count"],
    Count.INPUT: ["input_tokens"],
    Count.TOOL_INPUT: ["tool_use_prompt_token_count"],
    Count.CACHE_READ: [
        "cache_read_input_tokens",  # Anthropic and LiteLLM
        "cache_read_tokens",  # pydantic-ai
        "cached_content_token_count",  # Google
        "prompt_cache_hit_tokens",  # DeepSeek
        rf"{_DETAILS}(cached_tokens|{_TIER}cache_read)",  # OpenAI and LangChain
    ],
    Count.CACHE_WRITE: [
        "cache_creation_input_tokens",
        "cache_write_tokens",
        rf"{_DETAILS}(cache_write_tokens|cache_creation_tokens|{_TIER}cache_creation)",
    ],
    Count.SHORT_WRITE: [
        "cache_write_5m_tokens",
        rf"{_LIFETIMES}(ephemeral_(5m|30m)_input_tokens|ttl_30m_tokens)",
    ],
    Count.LONG_WRITE: [
        "cache_write_1h_tokens",
        "ephemeral_1h_input_tokens",
        rf"{_LIFETIMES}(ephemeral_(1h|12h)_input_tokens|ttl_12h_tokens)",
    ],
    Count.OUTPUT: ["(output|completion)_tokens", "(candidates|response)_token_count"],
    Count.REASONING: [
        "output_reasoning_tokens",
        rf"{_OUTPUT_DETAILS}(reasoning_tokens|thinking_tokens|{_TIER}reasoning)",
    ],
    Count.THOUGHTS: ["thoughts_token_count"],
    Count.TOTAL: ["total_tokens", "total_token_count"],
    Count.WEB_SEARCHES: ["web_searches", rf"(server_tool_use\.|{_DETAILS})web_search_requests"],
    Count.REQUESTS: ["requests"],
    Count.PRICED_ELSEWHERE: [
        "prompt_cache_miss_tokens",
        rf"{_DETAILS}({_READABLE}|tool_use|initial_prompt)_tokens",
        rf"{_DETAILS}cached_tokens_details\.{_READABLE}_tokens",
        rf"{_OUTPUT_DETAILS}(text|(accepted|rejected)_prediction)_tokens",
        rf"(cache|tool_use_prompt)_tokens_details\.{_READABLE}_tokens",
        r"(input|output)_token_details\.(priority|flex)",
        rf"(input|cache)_{_READABLE}_(tool_|read_)?tokens|input_tool_tokens",
        "output_text_(reasoning_)?tokens",
        r"server_tool_use\.(web_fetch|tool_search)_requests",
        r"details\.(?!advisor).*",  # pydantic-ai's copy of what the provider said
        "tool_calls",
        r".*(cost|_time|latency).*",
    ],
}
_MAIN_COUNTS = re.compile(r"(input|output|prompt)_tokens|prompt_token_count|promptTokenCount")
_SETTINGS = ("service_tier", "speed", "inference_geo")
_NOT_COUNTS = ("iterations", "request_usage_entries")  # these repeat the counts, pass by pass
_CACHED_NAMES = 512


def requests(model: str, usage: object) -> list[Request]:
    """The response, then each pass that is billed beside it. They have no cost yet."""
    fields = _fields(usage)
    if not any(fields[key] is not None for key in fields if _is_main_count(key)):
        raise ValueError(
            f"This {type(usage).__name__} holds no token counts. Pass response.usage, or"
            " response.usage_metadata for Google and LangChain."
        )
    named = dict(_counts_in(fields, ""))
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


def _request(model: str, named: Mapping[str, int]) -> Request:
    counts = _by_meaning(named)
    read = counts.get(Count.CACHE_READ, 0)
    long_lived = counts.get(Count.LONG_WRITE, 0)
    by_lifetime = counts.get(Count.SHORT_WRITE, 0) + long_lived
    written = max(counts.get(Count.CACHE_WRITE, 0), by_lifetime)
    fresh = _fresh_input(named, counts, read + written) + counts.get(Count.TOOL_INPUT, 0)
    output = counts.get(Count.OUTPUT, 0) + counts.get(Count.THOUGHTS, 0)

    unexplained = counts.get(Count.TOTAL, 0) - (fresh + read + written + output)
    if unexplained > 0:
        if unexplained != counts.get(Count.REASONING):  # xAI counts its reasoning apart
            raise ValueError(f"The usage's total has {unexplained} tokens that no count explains.")
        output += unexplained

    request = Request(model, fresh, output, read, written, long_lived)
    request.web_searches = counts.get(Count.WEB_SEARCHES, 0)
    if counts.get(Count.REQUESTS, 0) > 1:  # a sum of short prompts is not one long prompt
        request.context = request.prompt // counts[Count.REQUESTS]
    return request


def _fresh_input(named: Mapping[str, int], counts: Mapping[Count, int], cached: int) -> int:
    """The input that was neither read from the cache nor written to it."""
    prompt = counts.get(Count.PROMPT) or counts.get(Count.INPUT, 0)
    if Count.PROMPT in counts and counts.get(Count.INPUT, prompt) != prompt:
        raise ValueError("The usage gives two different counts of its input.")
    if not cached:
        return prompt
    if Count.PROMPT not in counts:
        of_cache = [key for key in named if Count.CACHE_READ <= _meaning(key) <= Count.LONG_WRITE]
        anthropics = [key for key in of_cache if key.startswith(_ANTHROPIC_CACHE)]
        if anthropics == of_cache:
            return prompt
        if anthropics:
            raise ValueError(
                f"The usage mixes {', '.join(of_cache)}, so input_tokens may or may not include"
                " them. Pass the usage as its library gives it."
            )
    if cached > prompt:
        raise ValueError(
            f"The usage has {cached} cached tokens, in an input of {prompt} that should include"
            " them. Pass the usage as its library gives it."
        )
    return prompt - cached


def _by_meaning(named: Mapping[str, int]) -> dict[Count, int]:
    counts: dict[Count, int] = {}
    for key, count in named.items():
        meaning = _meaning(key)
        if counts.setdefault(meaning, count) != count:
            twins = [each for each in named if _meaning(each) == meaning]
            raise ValueError(f"In the usage, {' and '.join(twins)} should be equal, and are not.")
    return counts


@lru_cache(_CACHED_NAMES)
def _meaning(key: str) -> Count:
    for meaning, patterns in _NAMES.items():
        if any(re.fullmatch(pattern, key) for pattern in patterns):
            return meaning
    raise ValueError(f"Orstrum cannot price the count {key} in this usage, so it prices none.")


def _counts_in(fields: Mapping[str, Any], path: str) -> Iterator[tuple[str, int]]:
    """Each count above zero that bears on the price, with its name."""
    for field, value in fields.items():
        if not value or field in _NOT_COUNTS:
            continue
        key = _key(path, field)
        if isinstance(value, (int, str, Real, Enum)) or hasattr(value, "__float__"):
            if _is_count(key, value):
                yield key, _whole(key, value)
        elif isinstance(value, list):
            for each in map(_fields, value):
                yield from _counts_in(_by_modality(each), f"{key}.")
        else:
            yield from _counts_in(_fields(value), f"{key}.")


def _is_count(key: str, value: object) -> bool:
    if isinstance(value, (bool, Enum)) or (isinstance(value, str) and not value.isdigit()):
        return "token" in key  # a setting, unless it stands where a count should
    return _meaning(key) != Count.PRICED_ELSEWHERE


def _whole(key: str, value: Any) -> int:
    try:
        if 0 <= float(value) <= MAX_TOKENS:
            return int(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"Each token count must be from 0 to a billion, and {key} is {value!r}.")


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
        return Tier.named(_text(stated).lower().removeprefix("on_demand_"))
    for key in fields.get("input_token_details") or ():
        if key in ("priority", "flex"):
            return Tier.named(key)
    return Tier.STANDARD


def _side_passes(response: Request, fields: Mapping[str, Any]) -> list[Request]:
    passes = [_plain(each) for each in fields["iterations"]]
    if fields.get("prompt_tokens"):  # LiteLLM's totals hold every pass but an advisor's
        passes = [each for each in passes if each.get("type") == "advisor_message"]
    main, *sides = anthropic.requests(response.model, {**_plain(fields), "iterations": passes})
    response.context = main.context
    return sides


def _fields(source: object) -> Mapping[str, Any]:
    """A mapping as it is, and an object's public attributes."""
    if isinstance(source, (dict, Mapping)):
        return source
    stored = getattr(source, "__dict__", None) or {}
    fields = {key: value for key, value in stored.items() if not key.startswith("_")}
    if fields:
        # pydantic keeps apart the fields that are newer than the model's class.
        return fields | (getattr(source, "__pydantic_extra__", None) or {})
    values = ((key, getattr(source, key)) for key in dir(source) if not key.startswith("_"))
    return {key: value for key, value in values if not callable(value)}


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return {key: _plain(each) for key, each in _fields(value).items()}


def _text(value: object) -> str:
    return str(value.value if isinstance(value, Enum) else value)


@lru_cache(_CACHED_NAMES)
def _key(path: str, field: str) -> str:
    return path + re.sub(r"(?<=[a-z])(?=[A-Z])", "_", field).lower()


@lru_cache(_CACHED_NAMES)
def _is_main_count(field: str) -> bool:
    return bool(_MAIN_COUNTS.fullmatch(field))
