"""Sharing each rise of the plan's week among the account's sessions, by what they have spent."""

from orstrum.core.model.request import Request
from orstrum.core.model.window import Reading
from orstrum.core.ports import Shares
from orstrum.core.usage import readings, windows
from orstrum.core.usage.state import AccountUsage, Usage

ROUNDING_POINTS = 1  # the provider's figures are mostly whole numbers
REMEMBERED_POINTS = 20  # the price of a point changes, so older rises count for less


def measured_week(usage: Usage, now: float) -> Reading | None:
    """The week's figure, if it came with a response. One of unknown age cannot date a rise."""
    week = readings.believed(usage, now).get("week")
    return week if week and week.live else None


def take_response(usage: Usage, shares: Shares, response: Request, now: float) -> None:
    # Fast mode and overage are paid for in money, and use no points.
    full = (readings.model_of(window) for window in usage.agent.full_since)
    in_overage = any(windows.covers(label, response.model) for label in full)
    is_paid = response.fast or not response.plan or in_overage
    if measured_week(usage, now) and not is_paid:
        shares.draw(response.nanos)


def share_rise(usage: Usage, shares: Shares, now: float) -> None:
    """Give out what the week has risen by since the reading that was last shared."""
    account = usage.account
    last = account.shared_week
    week = measured_week(usage, now)
    if week is None or week == last:
        return
    unshared = shares.unshared()
    rise = _rise(last, week)
    if rise is None or last is None or week.at - last.at > readings.FRESH_SECONDS:
        # The points of this gap may have gone to another device, so only their price can tell.
        points = unshared * points_per_nano(account)
        shares.share_out(points if rise is None else min(points, rise))
    elif rise and not unshared:
        return  # the response that raised it has not been counted yet
    elif rise:
        shares.share_out(rise)
        _learn_price(account, rise, unshared)
    account.shared_week = week


def points_per_nano(account: AccountUsage) -> float:
    """The least that spend is known to use of the week, or 0 while nothing is known."""
    if not account.nanos_for_points:
        return 0
    return max(0, account.points_priced - ROUNDING_POINTS) / account.nanos_for_points


def _rise(last: Reading | None, week: Reading) -> float | None:
    """None where the two readings cannot be compared."""
    if last is None or not readings.same_window(last, week) or week.percent < last.percent:
        return None
    return week.percent - last.percent


def _learn_price(account: AccountUsage, points: float, nanos: int) -> None:
    kept = REMEMBERED_POINTS / max(REMEMBERED_POINTS, account.points_priced)
    account.points_priced = kept * account.points_priced + points
    account.nanos_for_points = round(kept * account.nanos_for_points) + nanos
