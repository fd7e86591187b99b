"""Which of the usage figures that sessions report is the one to believe."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Report
    from orstrum.core.shapes import Reading
    from orstrum.core.state import Account, Session

HOUR = 3600
DAY = 24 * HOUR
FIVE_HOURS = 5 * HOUR
WEEK = 7 * DAY

FRESH_SECONDS = 15 * 60
WOBBLE_SECONDS = 120  # one window's reset time varies by this much between responses
REORDERING_POINTS = 2  # parallel responses arrive out of order, so a drop this small is not one
MAX_PERCENT = 110  # a window can run a little past its limit; more is some other quantity
PAIR_POINTS = 5  # figures are mostly whole numbers, so a smaller rise says little about price


def length(name: str) -> int:
    return FIVE_HOURS if name == "five_hour" else WEEK


def reading(
    name: str, percent: object, resets_at: float | None, at: float, *, live: bool = True
) -> Reading | None:
    """A host's figures for one window, or None if they cannot be true."""
    if isinstance(percent, bool) or not isinstance(percent, int | float):
        return None
    if not 0 <= percent <= MAX_PERCENT:
        return None
    if resets_at is not None and resets_at > at + length(name) + DAY:
        if name == "five_hour":
            return None  # it would hold a pause for days
        resets_at = None
    return {"percent": round(percent, 6), "resets_at": resets_at, "at": at, "live": live}


def expired(name: str, old: Reading, now: float) -> bool:
    return now >= (old["resets_at"] or old["at"] + length(name))


def fresh(old: Reading, now: float) -> bool:
    return old["live"] and -WOBBLE_SECONDS <= now - old["at"] <= FRESH_SECONDS


def same_window(one: Reading, other: Reading) -> bool:
    if one["resets_at"] is None or other["resets_at"] is None:
        return True
    return abs(one["resets_at"] - other["resets_at"]) <= WOBBLE_SECONDS


def take(account: Account, session: Session, report: Report, now: float) -> None:
    """Keep what is news in a session's report."""
    last = session.stamps.get(report.source)
    if report.stamp == last:
        return
    session.stamps[report.source] = report.stamp
    # The first that is seen of an undated source may be an idle session's repeat.
    proven = report.dated or last is not None
    for name, new in report.readings.items():
        session.billing = "plan"
        session.sampled = session.sampled or (report.dated and not report.refusal)
        if report.refusal or not _doubted(account, name, new):
            offer(account, name, new, now, proven=proven)
            if proven:
                session.readings[name] = new


def offer(account: Account, name: str, new: Reading, now: float, *, proven: bool = False) -> None:
    """Make `new` the account's reading, unless the one that it has is the better."""
    old = account.readings.get(name)
    if expired(name, new, now):
        return
    if old and old["live"] and not expired(name, old, now):
        # A reading from the future is from before the clock was set back, and has no age.
        if new["at"] < old["at"] <= now + WOBBLE_SECONDS:
            return
        drop = old["percent"] - new["percent"]
        if not same_window(old, new):
            if not proven and (new["resets_at"] or 0) < (old["resets_at"] or 0):
                return
            account.pairs.pop(name, None)  # another login, whose points cost something else
        elif not proven and drop >= 0:
            return
        else:
            new = new.copy()
            new["resets_at"] = new["resets_at"] or old["resets_at"]
            if 0 < drop <= REORDERING_POINTS:
                new["percent"] = old["percent"]
    account.readings[name] = new
    if new["live"]:
        _learn(account, name, new)
    if name == "week":
        _note_peak(account, new)


def believed(account: Account, session: Session, now: float) -> dict[str, Reading]:
    """The readings that hold for this session."""
    if session.billing == "api":
        return {}
    readings = dict(account.readings)
    for name, own in session.readings.items():
        # Two windows at once are two logins in one config directory.
        other_login = not same_window(own, readings.get(name, own))
        if other_login and fresh(own, now) and not expired(name, own, now):
            readings[name] = own
    return {name: old for name, old in readings.items() if not expired(name, old, now)}


def _doubted(account: Account, name: str, new: Reading) -> bool:
    """A window that is full the moment it opens may show the old one's figure: wait for two."""
    resets_at = new["resets_at"]
    if new["percent"] < 100 or resets_at is None:
        return False
    if resets_at - new["at"] < length(name) - 5 * 60:
        return False
    doubted = account.doubted_resets.get(name)
    account.doubted_resets[name] = resets_at
    return doubted is None or abs(doubted - resets_at) > WOBBLE_SECONDS


def _note_peak(account: Account, new: Reading) -> None:
    hour = int(new["at"] // HOUR)
    if str(hour) not in account.peaks:
        oldest = hour - (WEEK + DAY) // HOUR
        account.peaks = {key: peak for key, peak in account.peaks.items() if int(key) > oldest}
    account.peaks[str(hour)] = max(new["percent"], account.peaks.get(str(hour), 0))


def _learn(account: Account, name: str, new: Reading) -> None:
    anchor = account.anchors.get(name)
    if anchor and same_window(anchor, new) and new["percent"] >= anchor["percent"]:
        points = new["percent"] - anchor["percent"]
        if points < PAIR_POINTS:
            return
        account.pairs[name] = {"since": anchor["at"], "until": new["at"], "points": points}
    account.anchors[name] = new
