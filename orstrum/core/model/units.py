"""Times are epoch seconds. Money is whole billionths of a dollar, so that no sum drifts."""

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
FIVE_HOURS = 5 * HOUR
WEEK = 7 * DAY

NANOS_PER_USD = 10**9
NANOS_PER_POINT = NANOS_PER_USD  # so an amount that the user types reads the same in either unit


def nanos(usd: float) -> int:
    return round(usd * NANOS_PER_USD)


def to_usd(amount: int) -> float:
    return amount / NANOS_PER_USD
