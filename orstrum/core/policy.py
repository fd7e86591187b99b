"""The shape of an effective policy. Only type checkers import this module."""

from __future__ import annotations

from typing import TypedDict


class Week(TypedDict):
    conserve_at: float
    wrap_up_at: float
    wrap_up_min_hours_to_reset: float
    pace: bool


class FiveHour(TypedDict):
    pause_at: float
    enforce: bool
    resume: bool


class Loop(TypedDict):
    failing_edits: int
    repeated_errors: int
    block_ignored: bool


class Tampering(TypedDict):
    enabled: bool


class Bloat(TypedDict):
    context_tokens: int
    tool_output_kb: int


class Usage(TypedDict):
    refresh_minutes: float


class Budget(TypedDict):
    week_usd: float | None
    five_hour_usd: float | None


class Ceilings(TypedDict):
    session_usd: float | None
    subagent_usd: float | None
    tool_usd: dict[str, float | str]
    alert_usd_per_minute: float | None
    retry_surcharge: float
    fail_closed: bool


class Scope(TypedDict):
    tools: list[str] | None
    paths: list[str] | None


class Prices(TypedDict):
    # A model's own rates in dollars per million tokens (input, output, and optionally
    # cache_read, cache_write, cache_write_1h), or the id of a listed model that it stands for.
    models: dict[str, dict[str, float] | str]
    tools: dict[str, float]


class Policy(TypedDict):
    version: int
    week: Week
    five_hour: FiveHour
    loop: Loop
    tampering: Tampering
    bloat: Bloat
    usage: Usage
    budget: Budget
    ceilings: Ceilings
    scope: Scope
    prices: Prices
