"""Paid overage: what requests cost that succeed although one of the plan's limits is used up."""

from msgspec.structs import replace

from orstrum.core.model.request import Request
from orstrum.core.model.window import Overage, Reading
from orstrum.core.usage import readings, windows
from orstrum.core.usage.state import Usage

FULL_PERCENT = 100


def begin_request(usage: Usage, now: float) -> None:
    """Note the windows that are known to be full as the agent's next request begins."""
    earlier = usage.agent.full_since
    usage.agent.full_since = {
        window: earlier.get(window, now)
        for window, reading in _full_windows(usage, now).items()
        if usage.session.overage_in_use or _is_measured(reading, now)
    }


def take_response(usage: Usage, response: Request, now: float) -> None:
    """Count a response in each window that was full before its request, and still is."""
    if usage.session.overage_in_use is False:
        return
    for window, reading in _full_windows(usage, now).items():
        full_since = usage.agent.full_since.get(window)
        if full_since is None or response.at < full_since:
            continue
        if not windows.covers(readings.model_of(window), response.model):
            continue
        # The account's reading stays at its peak through a small drop, but the session's does not.
        own = usage.session.readings.get(window)
        if own and own.at >= full_since and own.percent < FULL_PERCENT:
            continue
        so_far = _counted(usage, window, reading) or Overage(window, now, reading.resets_at or 0)
        usage.account.overage[window] = replace(so_far, nanos=so_far.nanos + response.nanos)


def for_model(usage: Usage, model: str, now: float) -> Overage | None:
    """What has been paid in the full window that holds this model back the longest."""
    if not usage.account.overage:
        return None
    paid = [
        counted
        for window, reading in _full_windows(usage, now).items()
        if windows.covers(readings.model_of(window), model)
        and (counted := _counted(usage, window, reading))
        and counted.nanos
    ]
    return max(paid, key=lambda each: (each.resets_at, each.nanos), default=None)


def _full_windows(usage: Usage, now: float) -> dict[str, Reading]:
    """A window with no known reset is left out, since a stop in it would have no end."""
    return {
        window: reading
        for window, reading in readings.believed(usage, now).items()
        if reading.percent >= FULL_PERCENT and reading.resets_at
    }


def _is_measured(reading: Reading, now: float) -> bool:
    """A refusal shows that there is no overage. A success after it may be another login's."""
    return readings.is_fresh(reading, now) and not reading.refused


def _counted(usage: Usage, window: str, reading: Reading) -> Overage | None:
    counted = usage.account.overage.get(window)
    if counted and readings.same_window(reading, replace(reading, resets_at=counted.resets_at)):
        return counted
    return None
