"""The many names that providers and frameworks have for the same few counts of tokens."""

import re
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct


class Counts(Struct):
    """What a usage says, whatever its library calls each count."""

    prompt: int = 0  # all input, cached or not
    input: int = 0  # the same, except beside Anthropic's names for the cache, which it leaves out
    tool_input: int = 0  # not part of the prompt's count
    cache_read: int = 0
    cache_write: int = 0
    cache_write_short: int = 0  # this and the next divide the writes by lifetime
    cache_write_long: int = 0
    output: int = 0
    reasoning: int = 0  # part of the output's count, unless the total shows otherwise
    thoughts: int = 0  # not part of the output's count
    total: int = 0
    web_searches: int = 0
    requests: int = 0  # a run's usage is the sum of this many


UNBILLED = "unbilled"  # part of another count and at its price, or free, or no count at all

_DETAILS = r"(prompt_tokens|input_tokens?)_details\."
_OUTPUT_DETAILS = r"(completion_tokens|output_tokens?|candidates_tokens|response_tokens)_details\."
_TIER = r"(priority_|flex_)?"  # LangChain puts the tier into its names
_LIFETIMES = rf"(cache_creation\.|{_DETAILS}(\w+\.)?)"
_READABLE = "(text|image|video|document)"  # audio, and images that are made, have other prices
_ANTHROPIC_CACHE = (  # beside these names, `input_tokens` leaves out the cache
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "cache_creation.",
    "cache_write_input_tokens",  # Bedrock's Converse API
)

# The names of each field of `Counts`. A name is the path to a count, with dots, in snake case.
_NAMES = {
    "prompt": ["prompt_tokens", "prompt_token_count"],
    "input": ["input_tokens"],
    "tool_input": ["tool_use_prompt_token_count"],
    "cache_read": [
        "cache_read_input_tokens",  # Anthropic and LiteLLM
        "cache_read_tokens",  # pydantic-ai
        "cached_content_token_count",  # Google
        "prompt_cache_hit_tokens",  # DeepSeek
        rf"{_DETAILS}(cached_tokens|{_TIER}cache_read)",  # OpenAI and LangChain
    ],
    "cache_write": [
        "cache_(creation|write)_input_tokens",
        "cache_write_tokens",
        rf"{_DETAILS}(cache_write_tokens|cache_creation_tokens|{_TIER}cache_creation)",
    ],
    "cache_write_short": [
        "cache_write_5m_tokens",
        rf"{_LIFETIMES}(ephemeral_(5m|30m)_input_tokens|ttl_30m_tokens)",
    ],
    "cache_write_long": [
        "cache_write_1h_tokens",
        "ephemeral_1h_input_tokens",
        rf"{_LIFETIMES}(ephemeral_(1h|12h)_input_tokens|ttl_12h_tokens)",
    ],
    "output": ["(output|completion)_tokens", "(candidates|response)_token_count"],
    "reasoning": [
        "output_reasoning_tokens",
        rf"{_OUTPUT_DETAILS}(reasoning_tokens|thinking_tokens|{_TIER}reasoning)",
    ],
    "thoughts": ["thoughts_token_count"],
    "total": ["total_tokens", "total_token_count"],
    "web_searches": ["web_searches", rf"(server_tool_use\.|{_DETAILS})web_search_requests"],
    "requests": ["requests"],
    UNBILLED: [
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
        "iterations|request_usage_entries",  # the counts again, pass by pass
        r".*(cost|_time|latency).*",
        "(.*[.])?_.*",  # private
    ],
}
_CACHED_NAMES = 512


class Name(NamedTuple):
    text: str
    meaning: str  # a field of `Counts`, or UNBILLED, or "" if the name is not known


@lru_cache(_CACHED_NAMES)
def look_up(path: str, field: str) -> Name:
    text = path + re.sub(r"(?<=[a-z])(?=[A-Z])", "_", field).lower()
    for meaning, patterns in _NAMES.items():
        if any(re.fullmatch(pattern, text) for pattern in patterns):
            return Name(text, meaning)
    return Name(text, "")


@lru_cache(_CACHED_NAMES)
def input_leaves_out_cache(names: tuple[Name, ...]) -> bool:
    """What `input_tokens` means in a usage with these counts."""
    of_cache = [name.text for name in names if name.meaning.startswith("cache_")]
    anthropics = [text for text in of_cache if text.startswith(_ANTHROPIC_CACHE)]
    if anthropics and anthropics != of_cache:
        raise ValueError(
            f"The usage mixes {', '.join(of_cache)}, so input_tokens may or may not include them."
            " Pass the usage as its library gives it."
        )
    return bool(anthropics)
