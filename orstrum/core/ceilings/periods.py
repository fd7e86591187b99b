"""The local calendar's day, week and month."""

from datetime import date, datetime, time, timedelta, tzinfo

from orstrum.core.model.ceiling import Period, PeriodKind


def containing(kind: PeriodKind, now: float, zone: tzinfo) -> Period:
    today = datetime.fromtimestamp(now, zone).date()
    tomorrow = today + timedelta(days=1)
    # Where the clocks go back across midnight, the old date returns, but the period has turned.
    if now >= _midnight(tomorrow, zone):
        today = tomorrow
    if kind == PeriodKind.DAY:
        first = today
        following = today + timedelta(days=1)
    elif kind == PeriodKind.WEEK:
        first = today - timedelta(days=today.weekday())
        following = first + timedelta(days=7)
    else:
        first = today.replace(day=1)
        following = (first + timedelta(days=31)).replace(day=1)
    return Period(kind, _midnight(first, zone), _midnight(following, zone))


def _midnight(day: date, zone: tzinfo) -> float:
    """A day's first moment, also where daylight saving skips or repeats its midnight."""
    return datetime.combine(day, time(), zone).timestamp()
