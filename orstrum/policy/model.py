"""The keys of a policy file: what each accepts and what it means. Defaults are in presets/."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)
from pydantic_core import CoreSchema, core_schema

from orstrum.policy import values
from orstrum.policy.presets import preset


class _Read:
    """Marks a type with the function that reads it, and the forms that editors should accept."""

    def __init__(self, reader: Callable[[Any], object], *forms: dict[str, Any]) -> None:
        self.reader = reader
        self.schema = forms[0] if len(forms) == 1 else {"anyOf": list(forms)}

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self.reader)

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        return dict(self.schema)


def _range(low: float, high: float = values.MAX_NUMBER, kind: str = "number") -> dict[str, Any]:
    return {"type": kind, "minimum": low, "maximum": high}


def _text(pattern: str) -> dict[str, Any]:
    return {"type": "string", "pattern": pattern}


def _whole(low: int) -> _Read:
    reader = partial(values.whole, low=low)
    return _Read(reader, _range(low, kind="integer"), _text(values.NUMBER_TEXT))


def _rates_or_model(value: object, as_rates: ValidatorFunctionWrapHandler) -> object:
    if isinstance(value, str):
        return values.listed_model(value)
    return as_rates(value).model_dump(exclude_unset=True)


_NULL = {"type": "null"}
_STRING = {"type": "string", "minLength": 1}
_LIST = {"type": "array", "items": _STRING, "maxItems": values.MAX_PATTERNS}
_PATTERNS = WithJsonSchema({"anyOf": [_LIST, _STRING, _NULL]})
_USD = _text(values.DOLLAR_TEXT)
_SHARE = _text(values.PERCENT_TEXT)

Number = Annotated[float, _Read(values.number, _range(0), _text(values.NUMBER_TEXT))]
Count = Annotated[int, _whole(2)]
Size = Annotated[int, _whole(1)]
Percent = Annotated[float, _Read(values.percent, _range(1, 100), {"const": 0}, _SHARE)]
# At 0 a pause would never end.
PausePercent = Annotated[float, _Read(partial(values.percent, low=1), _range(1, 100), _SHARE)]
Dollars = Annotated[float, _Read(values.dollars, _range(0), _USD)]
Limit = Annotated[float | None, _Read(values.limit, _range(values.MIN_LIMIT), _USD, _NULL)]
ToolLimit = Annotated[float | str | None, _Read(values.tool_limit, _range(0), _USD, _SHARE, _NULL)]
ModelId = Annotated[str, _Read(values.name, _STRING)]
Tool = Annotated[str, _Read(values.tool, _STRING)]
Path = Annotated[str, _Read(values.pattern, _STRING)]
Tools = Annotated[list[Tool] | None, BeforeValidator(values.patterns), _PATTERNS]
Paths = Annotated[list[Path] | None, BeforeValidator(values.patterns), _PATTERNS]
Version = Annotated[int, _Read(values.version, {"enum": [values.VERSION, str(values.VERSION)]})]


def _key(description: str, alias: str | None = None) -> Any:
    """A key that a layer may leave out."""
    return Field(default_factory=lambda: None, description=description, alias=alias)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Week(Section):
    conserve_at: Percent = _key("Percent of the week's allowance at which conserve begins.")
    wrap_up_at: Percent = _key("Percent of the week's allowance at which wrap_up begins.")
    wrap_up_min_hours_to_reset: Number = _key("No wrap_up within this many hours of the reset.")
    pace: bool = _key("Conserve while use runs ahead of the calendar, instead of at conserve_at.")


class FiveHour(Section):
    pause_at: PausePercent = _key("Percent of the 5-hour window at which pause begins.")
    enforce: bool = _key("End the turn of an agent still working five steps into a measured pause.")
    resume: bool = _key("Wake a session that stopped in pause when the window resets.")


class Loop(Section):
    failing_edits: Count = _key("Failed edits or fruitless fixes in a row before a warning.")
    repeated_errors: Count = _key("Repeats of one error or one result before a warning.")
    block_ignored: bool = _key("Deny the repeated call when the agent ignores a loop warning.")


class Tampering(Section):
    enabled: bool = _key("Warn when a test or check is weakened, or a commit hook is bypassed.")


class Bloat(Section):
    context_tokens: Size = _key("Warn when the context passes this many tokens.")
    tool_output_kb: Size = _key("Warn when one tool's output passes this many kilobytes.")


class Usage(Section):
    refresh_minutes: Number = _key("Minutes between asking the host for plan usage; 0 never asks.")


class Budget(Section):
    week_usd: Limit = _key("Dollars that count as 100% of the last 7 days, for API billing.")
    five_hour_usd: Limit = _key("Dollars that count as 100% of the last 5 hours, for API billing.")


class Ceilings(Section):
    session_usd: Limit = _key("Dollars that a session and its subagents may spend.")
    subagent_usd: Limit = _key("Dollars that each subagent may spend.")
    tool_usd: dict[Tool, ToolLimit] = _key(
        'Dollars, or a share of the agent\'s ceiling such as "25%", by tool name or pattern.'
    )
    alert_usd_per_minute: Limit = _key("Warn when the last five minutes cost this much a minute.")
    retry_surcharge: Number = _key("Extra weight of each further retry against a tool's ceiling.")
    fail_closed: bool = _key("End the turn if Orstrum fails while a ceiling or scope is set.")


class Scope(Section):
    tools: Tools = _key("Patterns for the only tools that the agent may use; null allows all.")
    paths: Paths = _key("Patterns for the only paths that file tools may touch; null allows all.")


class Rates(Section):
    input: Dollars = Field(description="Dollars per million uncached input tokens.")
    output: Dollars = Field(description="Dollars per million output tokens.")
    cache_read: Dollars = _key("Dollars per million tokens read from the cache.")
    cache_write: Dollars = _key("Dollars per million tokens cached for five minutes.")
    cache_write_1h: Dollars = _key("Dollars per million tokens cached for an hour.")


class Prices(Section):
    models: dict[ModelId, Annotated[Rates, WrapValidator(_rates_or_model)]] = _key(
        "By model id: its rates, or the listed model that it stands for."
    )
    tools: dict[Tool, Dollars] = _key("Dollars per call, by tool name or pattern.")


class PolicyFile(Section):
    """An Orstrum policy. Every key is optional."""

    schema_path: str = _key("Where editors find this schema.", alias="$schema")
    version: Version = _key("The version of the policy format.")
    week: Week = _key("When the weekly allowance changes the mode.")
    five_hour: FiveHour = _key("When the 5-hour window pauses the work.")
    loop: Loop = _key("When repetition counts as a loop.")
    tampering: Tampering = _key("The watch over tests and checks.")
    bloat: Bloat = _key("When a context or an output counts as too large.")
    usage: Usage = _key("How plan usage is refreshed.")
    budget: Budget = _key("Your own allowance, where no plan sets one.")
    ceilings: Ceilings = _key("Hard limits on spend, checked before each request.")
    scope: Scope = _key("Allow-lists of tools and paths.")
    prices: Prices = _key("Your own prices. A repository's policy cannot set them.")


def json_schema() -> dict[str, Any]:
    schema = PolicyFile.model_json_schema()
    models = schema["$defs"]["Prices"]["properties"]["models"]
    models["additionalProperties"] = {"anyOf": [models["additionalProperties"], _STRING]}
    for section, defaults in preset("default").items():
        if isinstance(defaults, dict):
            definition = schema["properties"][section]["$ref"].rpartition("/")[2]
            for key, default in defaults.items():
                schema["$defs"][definition]["properties"][key]["default"] = default
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
