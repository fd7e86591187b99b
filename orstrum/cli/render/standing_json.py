"""One session's standing, as `status --json` prints it."""

from typing import Any

from orstrum.cli import time_options
from orstrum.cli.render import standing_screen
from orstrum.core.model.ceiling import Allowance, CeilingKey
from orstrum.core.model.units import FIVE_HOURS, WEEK, to_usd
from orstrum.core.model.window import Window
from orstrum.core.usage.windows import forecast
from orstrum.queries.status import Standing

Json = dict[str, Any]


def of(standing: Standing) -> Json:
    session = standing.record.state
    stop = session.stops.current
    now = standing.inputs.now
    return {
        "line": standing_screen.budget_line(standing),
        "mode": standing.decision.mode,
        "source": standing.decision.source,
        "week": _window(standing.decision.week, WEEK, now),
        "five_hour": _window(standing.decision.five_hour, FIVE_HOURS, now),
        "session": standing.record.id or None,
        "stopped": bool(stop),
        "stop_reason": stop.reason if stop else None,
        "off": session.life.off,
        "ceilings": _ceilings(standing),
        "policy": standing.policy.as_json(),
        "policy_sources": standing.pin.sources,
        "errors": standing.pin.errors,
        "notes": standing.notes,
    }


def _ceilings(standing: Standing) -> list[Json]:
    entries = [_ceiling(allowance) for allowance in standing.inputs.allowances]
    if standing.subagent_ceiling:
        usd = to_usd(standing.subagent_ceiling)
        entries.append({"key": CeilingKey.SUBAGENT, "ceiling_usd": usd, "spent_usd": None})
    for tool, allowance in standing.tools.items():
        entries.append({**_ceiling(allowance), "tool": tool})
    if standing.record.state.spend.unmetered:
        for entry in entries:
            entry["spent_usd"] = None
    return entries


def _ceiling(allowance: Allowance) -> Json:
    unit = "percent" if allowance.key.in_points else "usd"  # both are kept in billionths
    entry = {
        "key": allowance.key,
        f"ceiling_{unit}": to_usd(allowance.ceiling),
        f"spent_{unit}": to_usd(allowance.spent),
    }
    if allowance.period:
        entry["ends_at"] = time_options.iso(allowance.period.ends_at)
    return entry


def _window(window: Window | None, seconds: float, now: float) -> Json | None:
    if window is None:
        return None
    expected = forecast(window, seconds, now)
    return {
        "percent": window.percent,
        "resets_at": time_options.iso(window.resets_at),
        "source": window.source,
        "measured_at": time_options.iso(window.at),
        "model": window.model or None,
        "forecast_percent": round(expected.percent_at_reset) if expected else None,
        "forecast_full_at": time_options.iso(expected.full_at) if expected else None,
    }
