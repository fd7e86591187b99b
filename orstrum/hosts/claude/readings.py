"""Claude Code's four ways of stating usage, as readings."""

from collections.abc import Iterable

from orstrum.core.model.window import Reading, UsageReport
from orstrum.core.usage.readings import reading as valid_reading
from orstrum.hosts.common.fields import epoch, name, table, tables, text
from orstrum.hosts.contract import Json

QUERY_VARIABLE = "ORSTRUM_USAGE_QUERY"  # marks a host that is only asked for usage
WINDOWS = {
    "five_hour": "five_hour",
    "session": "five_hour",
    "seven_day": "week",
    "weekly_all": "week",
    "seven_day_opus": "week:Opus",
    "seven_day_sonnet": "week:Sonnet",
}


def from_bridge(limits: object, headers: Json, at: float) -> UsageReport:
    rows = [
        (WINDOWS.get(text(row.get("kind"))), row.get("percentUsed"), row.get("resetsAt"))
        for row in tables(limits)
    ]
    return UsageReport("bridge", str(at), _readings(rows, at), overage_in_use=_in_overage(headers))


def from_status_line(payload: Json, at: float) -> UsageReport:
    rows = [
        (WINDOWS.get(kind), table(row).get("used_percentage"), table(row).get("resets_at"))
        for kind, row in table(payload.get("rate_limits")).items()
    ]
    # A redraw repeats the last response's figures, and only a new response adds to this time.
    api_ms = table(payload.get("cost")).get("total_api_duration_ms")
    return UsageReport("statusline", str(api_ms)[:20], _readings(rows, at), dated=False)


def from_refusal(quota: Json, at: float) -> UsageReport:
    window = WINDOWS.get(text(quota.get("rateLimitType")))
    full = quota.get("status") == "rejected" and epoch(quota.get("resetsAt"))
    return UsageReport(
        "refusal", str(at), _readings([(window, 100, full)] if full else [], at), refusal=True
    )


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


def _in_overage(headers: Json) -> bool | None:
    """What a response's rate-limit headers show. On a Team plan, the bridge cannot see them."""
    if in_use := text(headers.get("overage-in-use")):
        return in_use == "true"
    status = text(headers.get("status"))
    if status != "rejected":
        return False if status else None
    overage = text(headers.get("overage-status"))
    return overage.startswith("allowed") if overage else None


def _scoped(model: Json) -> str | None:
    label = name(model.get("display_name"))
    return f"week:{label}" if label else None


def _readings(
    rows: Iterable[tuple[str | None, object, object]], at: float, *, live: bool = True
) -> dict[str, Reading]:
    return {
        window: reading
        for window, percent, resets_at in rows
        if window and (reading := valid_reading(window, percent, epoch(resets_at), at, live=live))
    }
