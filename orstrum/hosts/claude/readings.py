"""Claude Code's four ways of stating usage, as readings."""

from __future__ import annotations

from orstrum.core.events import Report
from orstrum.core.usage import readings as samples
from orstrum.hosts.common.fields import epoch, name, table, tables, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from orstrum.core.shapes import Reading
    from orstrum.hosts.contract import Json

WINDOWS = {
    "five_hour": "five_hour",
    "session": "five_hour",
    "seven_day": "week",
    "weekly_all": "week",
    "seven_day_opus": "week:Opus",
    "seven_day_sonnet": "week:Sonnet",
}


def from_bridge(limits: object, at: float) -> Report:
    rows = [
        (WINDOWS.get(text(row.get("kind"))), row.get("percentUsed"), row.get("resetsAt"))
        for row in tables(limits)
    ]
    return Report("bridge", str(at), _readings(rows, at))


def from_status_line(payload: Json, at: float) -> Report:
    rows = [
        (WINDOWS.get(kind), table(row).get("used_percentage"), table(row).get("resets_at"))
        for kind, row in table(payload.get("rate_limits")).items()
    ]
    readings = _readings(rows, at)
    # A redraw repeats the last response's figures. Only a new response changes one of these.
    api_ms = table(payload.get("cost")).get("total_api_duration_ms")
    figures = [(each["percent"], each["resets_at"]) for each in readings.values()]
    report = Report("statusline", f"{str(api_ms)[:20]} {figures}", readings)
    report.dated = False
    return report


def from_refusal(quota: Json, at: float) -> Report:
    window = WINDOWS.get(text(quota.get("rateLimitType")))
    full = quota.get("status") == "rejected" and epoch(quota.get("resetsAt"))
    report = Report("refusal", str(at), _readings([(window, 100, full)] if full else [], at))
    report.refusal = True
    return report


def from_answer(limits: Json, now: float) -> dict[str, Reading]:
    """The `rate_limits` of the program's answer to `get_usage`, which does not say its age."""
    rows = []
    for row in tables(limits.get("limits")):
        model = table(table(row.get("scope")).get("model"))
        window = WINDOWS.get(text(row.get("kind"))) or _scoped(model)
        rows.append((window, row.get("percent"), row.get("resets_at")))
    named = [(WINDOWS.get(kind), table(row)) for kind, row in limits.items()]
    named += [(_scoped(row), row) for row in tables(limits.get("model_scoped"))]
    rows += [(window, row.get("utilization"), row.get("resets_at")) for window, row in named]
    return _readings(rows, now, live=False)


def _scoped(model: Json) -> str | None:
    label = name(model.get("display_name"))
    return f"week:{label}" if label else None


def _readings(
    rows: Iterable[tuple[str | None, object, object]], at: float, *, live: bool = True
) -> dict[str, Reading]:
    return {
        window: reading
        for window, percent, resets_at in rows
        if window and (reading := samples.reading(window, percent, epoch(resets_at), at, live=live))
    }
