from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from orstrum.core.ceilings import periods
from orstrum.core.model.ceiling import PeriodKind

HOUR = 3600


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("zone", "kind", "starts", "hours"),
    [
        ("Asia/Kathmandu", "day", "2027-01-05T00:00+05:45", 24),
        ("America/New_York", "day", "2027-03-14T00:00-05:00", 23),
        ("America/New_York", "day", "2027-11-07T00:00-04:00", 25),
        ("Australia/Lord_Howe", "day", "2027-04-04T00:00+11:00", 24.5),
        ("America/Havana", "day", "2027-03-14T01:00-04:00", 23),  # midnight is skipped
        ("America/Havana", "day", "2027-11-07T00:00-04:00", 25),  # midnight comes twice
        ("America/Santiago", "day", "2027-04-03T00:00-03:00", 25),  # back from midnight to 23:00
        ("America/St_Johns", "day", "2010-11-07T00:00-02:30", 25),  # back from 00:01 to 23:01
        ("Pacific/Apia", "day", "2011-12-29T00:00-10:00", 24),  # the next date is skipped
        ("Europe/Berlin", "week", "2027-03-22T00:00+01:00", 7 * 24 - 1),
        ("Europe/Berlin", "week", "2026-12-28T00:00+01:00", 7 * 24),
        ("Europe/Berlin", "month", "2027-10-01T00:00+02:00", 31 * 24 + 1),
        ("Asia/Kolkata", "month", "2028-02-01T00:00+05:30", 29 * 24),
        ("Asia/Kolkata", "month", "2026-12-01T00:00+05:30", 31 * 24),
    ],
)
def test_a_period_runs_from_one_local_midnight_to_the_next(zone, kind, starts, hours):
    def containing(now):
        return periods.containing(PeriodKind(kind), now, ZoneInfo(zone))

    start = at(starts)
    end = start + hours * HOUR
    for now in (*range(int(start), int(end), HOUR // 2), end - 0.001):
        assert (containing(now).starts_at, containing(now).ends_at) == (start, end)
    assert containing(start - 0.001).ends_at == start
    assert containing(end).starts_at == end
