"""Spend over time, beside the limits that apply to it."""

import math
from datetime import date, datetime, time

from msgspec import Struct
from msgspec.structs import replace

from orstrum.core.model.ceiling import CALENDAR, PeriodKind
from orstrum.core.model.policy import Policy
from orstrum.core.model.units import HOUR, WEEK, nanos
from orstrum.queries.report import Summary, by_period, days_between
from orstrum.store import report_sums
from orstrum.store.report_sums import Totals
from orstrum.store.selection import Selection

MOST_BARS = 92


class Gauge(Struct, frozen=True):
    """A weekly limit, and the percentage of it that was used by each of the last seven days."""

    percents: dict[date, float | None]
    account: str = ""  # of a subscription
    budget_nanos: int = 0  # of a budget


class Series(Struct, frozen=True):
    """The spend of each day, week or month, by its first day. Quiet ones are there too."""

    kind: PeriodKind
    nanos: dict[date, int]
    ceiling_nanos: int = 0
    ceiling_key: str = ""


def gauges(summary: Summary, policy: Policy) -> list[Gauge]:
    """Each subscription, then the budget. They cover every session of the last seven days."""
    start = summary.now - WEEK
    if summary.selection.until <= start:
        return []
    week = days_between(date.fromtimestamp(start), date.fromtimestamp(summary.now))
    found = []
    for account, peaks in report_sums.week_peaks(summary.db).items():
        percents: dict[date, float | None] = dict.fromkeys(week)
        for hour, peak in peaks.items():
            day = date.fromtimestamp(min((hour + 0.5) * HOUR, summary.now))
            if day in percents:
                percents[day] = max(peak, percents[day] or 0)
        if any(percent is not None for percent in percents.values()):
            found.append(Gauge(percents, account=account))
    if budget := nanos(policy.budget.week_usd or 0):
        days = report_sums.by_day(summary.db, Selection(since=start))
        spent = 0
        percents = {}
        for day in week:
            spent += days.get(day, Totals()).nanos
            percents[day] = 100 * spent / budget
        found.append(Gauge(percents, budget_nanos=budget))
    return found


def series(summary: Summary, policy: Policy) -> list[Series]:
    """One for the finest part of the calendar that is readable, and one for each ceiling."""
    if not summary.days:
        return []
    selection = summary.selection
    first = min(summary.days)
    if selection.since:
        first = date.fromtimestamp(selection.since)
    spreads = {kind: _spread(summary.days, kind, first, summary.last_day) for kind in CALENDAR}
    readable = (kind for kind in CALENDAR if len(spreads[kind]) <= MOST_BARS)
    finest = next(readable, PeriodKind.MONTH)

    ceilings = policy.ceilings.project if selection.project else policy.ceilings
    section = "ceilings.project" if selection.project else "ceilings"
    found = []
    for kind in CALENDAR:
        usd = getattr(ceilings, f"{kind}_usd")
        if usd is not None and not selection.host:  # a ceiling covers all hosts together
            whole = _whole_periods(summary, kind, first)
            found.append(Series(kind, whole, nanos(usd), f"{section}.{kind}_usd"))
        elif kind is finest:
            found.append(Series(kind, spreads[kind]))
    return found


def _whole_periods(summary: Summary, kind: PeriodKind, first: date) -> dict[date, int]:
    """A ceiling counts from the start of its day, week or month, which a report need not."""
    start = datetime.combine(kind.first_day(first), time()).timestamp()
    days = report_sums.by_day(summary.db, replace(summary.selection, since=start, until=math.inf))
    return _spread(days, kind, first, summary.last_day)


def _spread(days: dict[date, Totals], kind: PeriodKind, first: date, last: date) -> dict[date, int]:
    spent = by_period(days, kind)
    firsts = (kind.first_day(day) for day in days_between(first, last))
    return {each: spent.get(each, Totals()).nanos for each in firsts}
