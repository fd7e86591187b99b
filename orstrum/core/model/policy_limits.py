"""The policy's values that have parts: a tool's limit, allow-lists and a model's rates."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

from pydantic import (
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    RootModel,
    ValidationInfo,
    WrapValidator,
)

from orstrum.core.model import policy_values as values
from orstrum.core.model.policy_keys import Section

Pattern = TypeVar("Pattern", bound=str)


class ToolLimit(Section):
    """What one tool may cost an agent. Where both parts are given, both hold."""

    usd: values.Dollars | None = None
    """Dollars."""
    percent: values.Share | None = None
    """A share of the agent's ceiling."""

    def __bool__(self) -> bool:
        return self.usd is not None or self.percent is not None

    def with_also(self, other: ToolLimit) -> ToolLimit:
        usd = _lowest(self.usd, other.usd)
        if usd == 0:
            return ToolLimit(usd=0)
        return ToolLimit(usd=usd, percent=_lowest(self.percent, other.percent))


class AllowLists(RootModel[tuple[tuple[Pattern, ...], ...]], Generic[Pattern]):
    """One list of patterns from each layer that has one. A name must be on all of them."""

    model_config = ConfigDict(frozen=True)

    def allows(self, matches: Callable[[str], bool]) -> bool:
        return all(any(map(matches, patterns)) for patterns in self.root)

    def with_also(self, other: AllowLists[Pattern]) -> AllowLists[Pattern]:
        kept: list[tuple[Pattern, ...]] = []
        for patterns in (*self.root, *other.root):
            # A list adds nothing beside another that holds only patterns of its own.
            if not any(set(narrower) <= set(patterns) for narrower in kept):
                kept = [wider for wider in kept if not set(patterns) <= set(wider)]
                kept.append(patterns)
        return type(self)(tuple(kept))


class Rates(Section):
    """A model's prices, in dollars per million tokens."""

    input: values.Dollars
    """Uncached input."""
    output: values.Dollars
    """Output."""
    cache_read: values.Dollars | None = None
    """Input that is read from the cache."""
    cache_write: values.Dollars | None = None
    """Input that is cached for five minutes."""
    cache_write_1h: values.Dollars | None = None
    """Input that is cached for an hour."""


def _lowest(*amounts: float | None) -> float | None:
    return min((amount for amount in amounts if amount is not None), default=None)


def _read_tool_limit(value: object) -> object:
    if isinstance(value, ToolLimit | dict):
        return value
    if value is None:
        return ToolLimit()
    if isinstance(value, str) and "%" in value:
        share = values.share(value)
        return ToolLimit(percent=share) if share else ToolLimit(usd=0)
    return ToolLimit(usd=values.dollars(value))


def _write_tool_limit(limit: ToolLimit) -> Any:
    if limit.percent is None:
        return limit.usd
    if limit.usd is None:
        return f"{limit.percent}%"
    return {"usd": limit.usd, "percent": limit.percent}


def _read_lists(value: object) -> object:
    if value is None or isinstance(value, AllowLists):
        return value
    if isinstance(value, list) and value and all(isinstance(each, list) for each in value):
        return [values.patterns(each) for each in value]
    return [values.patterns(value)]


def _write_lists(allowed: AllowLists[str] | None) -> Any:
    if allowed is None:
        return None
    lists = [list(patterns) for patterns in allowed.root]
    return lists[0] if len(lists) == 1 else lists


def _read_price(value: object, _: object, info: ValidationInfo) -> Rates | str:
    """The context, if there is one, is a function that says whether a model has a list price."""
    if not isinstance(value, str):
        return Rates.model_validate(value)
    if info.context and not info.context(values.name(value)):
        raise ValueError(
            'is not in the price list. Name a listed model, such as "claude-sonnet-4-5", '
            'or give rates, as in {"input": 3, "output": 15}.'
        )
    return value


def _write_price(price: Rates | str) -> Any:
    return price if isinstance(price, str) else price.model_dump(exclude_none=True)


_READ_LISTS = BeforeValidator(_read_lists, list[str] | list[list[str]] | str | None)
_WRITE_LISTS = PlainSerializer(_write_lists, when_used="json")

AllowedTools = Annotated[AllowLists[values.ToolPattern] | None, _READ_LISTS, _WRITE_LISTS]
AllowedPaths = Annotated[AllowLists[values.PathPattern] | None, _READ_LISTS, _WRITE_LISTS]
ToolCeiling = Annotated[
    ToolLimit,
    BeforeValidator(_read_tool_limit, values.Dollars | values.PercentText | ToolLimit | None),
    PlainSerializer(_write_tool_limit, when_used="json"),
]
ModelPrice = Annotated[Rates | str, WrapValidator(_read_price), PlainSerializer(_write_price)]
