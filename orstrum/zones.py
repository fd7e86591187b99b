"""The local time zone, in which days begin and clock times are given."""

import os
from datetime import timezone, tzinfo

from dateutil import tz


def named(variable: str | None) -> tzinfo:
    """The zone that a value of TZ gives: a name, a file or a POSIX rule. None is the system's."""
    if variable is None:
        return tz.gettz("/etc/localtime") or timezone.utc
    return (variable and tz.gettz(variable)) or timezone.utc


def local() -> tzinfo:
    return named(os.environ.get("TZ"))
