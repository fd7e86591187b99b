"""The keys of a policy file: what each accepts and what it means. Defaults are in presets/.

These are pydantic's core schemas. Model classes would triple the time of a session start that
validates a policy, and take it past 30 MB.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic_core import CoreSchema, core_schema
from pydantic_core.core_schema import TypedDictField, TypedDictSchema

from orstrum.policy import values


def _read(reader: Callable[[Any], object], *forms: CoreSchema) -> CoreSchema:
    """A value that `reader` reads, and the forms of it that editors should accept."""
    accepted = core_schema.union_schema([*forms])
    return core_schema.no_info_plain_validator_function(reader, json_schema_input_schema=accepted)


def _range(low: float, high: float = values.MAX_NUMBER) -> CoreSchema:
    return core_schema.float_schema(ge=low, le=high)


def _whole(low: int) -> CoreSchema:
    integer = core_schema.int_schema(ge=low, le=values.MAX_NUMBER)
    return _read(partial(values.whole, low=low), integer, _DIGITS)


def _patterns(item: CoreSchema) -> CoreSchema:
    many = core_schema.list_schema(item, max_length=values.MAX_PATTERNS)
    return core_schema.no_info_before_validator_function(
        values.patterns,
        core_schema.nullable_schema(many),
        json_schema_input_schema=core_schema.union_schema([many, _STRING, _NULL]),
    )


def _rates_or_model(value: object, as_rates: Callable[[object], object]) -> object:
    return values.listed_model(value) if isinstance(value, str) else as_rates(value)


def _key(schema: CoreSchema, description: str, *, required: bool = False) -> TypedDictField:
    metadata = {"description": description}
    return core_schema.typed_dict_field(schema, required=required, metadata=metadata)


def _section(**keys: TypedDictField) -> TypedDictSchema:
    return core_schema.typed_dict_schema(keys, extra_behavior="forbid")


_NULL = core_schema.none_schema()
_STRING = core_schema.str_schema(min_length=1)
_DIGITS = core_schema.str_schema(pattern=values.NUMBER_TEXT)
_USD = core_schema.str_schema(pattern=values.DOLLAR_TEXT)
_SHARE = core_schema.str_schema(pattern=values.PERCENT_TEXT)

SWITCH = core_schema.bool_schema()
NUMBER = _read(values.number, _range(0), _DIGITS)
COUNT, SIZE = _whole(2), _whole(1)
PERCENT = _read(values.percent, _range(1, 100), core_schema.literal_schema([0]), _SHARE)
# At 0 a pause would never end.
PAUSE_PERCENT = _read(partial(values.percent, low=1), _range(1, 100), _SHARE)
DOLLARS = _read(values.dollars, _range(0), _USD)
LIMIT = _read(values.limit, _range(values.MIN_LIMIT), _USD, _NULL)
TOOL_LIMIT = _read(values.tool_limit, _range(0), _USD, _SHARE, _NULL)
MODEL_ID = _read(values.name, _STRING)
TOOL = _read(values.tool, _STRING)
PATH = _read(values.pattern, _STRING)
VERSION = _read(values.version, core_schema.literal_schema([values.VERSION, str(values.VERSION)]))

WEEK = _section(
    conserve_at=_key(PERCENT, "Percent of the week's allowance at which conserve begins."),
    wrap_up_at=_key(PERCENT, "Percent of the week's allowance at which wrap_up begins."),
    wrap_up_min_hours_to_reset=_key(NUMBER, "No wrap_up within this many hours of the reset."),
    pace=_key(SWITCH, "Conserve while use runs ahead of the calendar, instead of at conserve_at."),
)
FIVE_HOUR = _section(
    pause_at=_key(PAUSE_PERCENT, "Percent of the 5-hour window at which pause begins."),
    enforce=_key(
        SWITCH, "End the turn of an agent still working five steps into a measured pause."
    ),
    resume=_key(SWITCH, "Wake a session that stopped in pause when the window resets."),
)
LOOP = _section(
    failing_edits=_key(COUNT, "Failed edits or fruitless fixes in a row before a warning."),
    repeated_errors=_key(COUNT, "Repeats of one error or one result before a warning."),
    block_ignored=_key(SWITCH, "Deny the repeated call when the agent ignores a loop warning."),
)
TAMPERING = _section(
    enabled=_key(SWITCH, "Warn when a test or check is weakened, or a commit hook is bypassed."),
)
BLOAT = _section(
    context_tokens=_key(SIZE, "Warn when the context passes this many tokens."),
    tool_output_kb=_key(SIZE, "Warn when one tool's output passes this many kilobytes."),
)
USAGE = _section(
    refresh_minutes=_key(NUMBER, "Minutes between asking the host for plan usage; 0 never asks."),
)
BUDGET = _section(
    week_usd=_key(LIMIT, "Dollars that count as 100% of the last 7 days, for API billing."),
    five_hour_usd=_key(LIMIT, "Dollars that count as 100% of the last 5 hours, for API billing."),
)
CEILINGS = _section(
    session_usd=_key(LIMIT, "Dollars that a session and its subagents may spend."),
    subagent_usd=_key(LIMIT, "Dollars that each subagent may spend."),
    tool_usd=_key(
        core_schema.dict_schema(TOOL, TOOL_LIMIT),
        'Dollars, or a share of the agent\'s ceiling such as "25%", by tool name or pattern.',
    ),
    alert_usd_per_minute=_key(LIMIT, "Warn when the last five minutes cost this much a minute."),
    retry_surcharge=_key(NUMBER, "Extra weight of each further retry against a tool's ceiling."),
    fail_closed=_key(SWITCH, "End the turn if Orstrum fails while a ceiling or scope is set."),
)
SCOPE = _section(
    tools=_key(
        _patterns(TOOL), "Patterns for the only tools that the agent may use; null allows all."
    ),
    paths=_key(
        _patterns(PATH), "Patterns for the only paths that file tools may touch; null allows all."
    ),
)
RATES = _section(
    input=_key(DOLLARS, "Dollars per million uncached input tokens.", required=True),
    output=_key(DOLLARS, "Dollars per million output tokens.", required=True),
    cache_read=_key(DOLLARS, "Dollars per million tokens read from the cache."),
    cache_write=_key(DOLLARS, "Dollars per million tokens cached for five minutes."),
    cache_write_1h=_key(DOLLARS, "Dollars per million tokens cached for an hour."),
)
MODEL_PRICE = core_schema.no_info_wrap_validator_function(
    _rates_or_model, RATES, json_schema_input_schema=core_schema.union_schema([RATES, _STRING])
)
PRICES = _section(
    models=_key(
        core_schema.dict_schema(MODEL_ID, MODEL_PRICE),
        "By model id: its rates, or the listed model that it stands for.",
    ),
    tools=_key(
        core_schema.dict_schema(TOOL, DOLLARS), "Dollars per call, by tool name or pattern."
    ),
)

SCHEMA_KEY = "$schema"
SECTIONS = {
    "week": _key(WEEK, "When the weekly allowance changes the mode."),
    "five_hour": _key(FIVE_HOUR, "When the 5-hour window pauses the work."),
    "loop": _key(LOOP, "When repetition counts as a loop."),
    "tampering": _key(TAMPERING, "The watch over tests and checks."),
    "bloat": _key(BLOAT, "When a context or an output counts as too large."),
    "usage": _key(USAGE, "How plan usage is refreshed."),
    "budget": _key(BUDGET, "Your own allowance, where no plan sets one."),
    "ceilings": _key(CEILINGS, "Hard limits on spend, checked before each request."),
    "scope": _key(SCOPE, "Allow-lists of tools and paths."),
    "prices": _key(PRICES, "Your own prices. A repository's policy cannot set them."),
}
POLICY_FILE = _section(
    **{SCHEMA_KEY: _key(core_schema.str_schema(), "Where editors find this schema.")},
    version=_key(VERSION, "The version of the policy format."),
    **SECTIONS,
)
