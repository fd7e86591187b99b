"""From limits and ceilings to a mode."""

from __future__ import annotations

from orstrum.core.ceilings import room
from orstrum.core.usage.readings import HOUR, WEEK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.model.policy import Policy, Week
    from orstrum.core.shapes import Allowance, Mode, Situation, Window

MODES = ("normal", "conserve", "wrap_up", "pause")
PACE_POINTS = 5
CHECKPOINT_REQUESTS = 3
REOPENING_REQUESTS = 7


class Choice:
    """A mode, the policy key that set it, and the two windows that bind."""

    __slots__ = ("mode", "key", "week", "five_hour")

    def __init__(self, mode: Mode, key: str, week: Window | None, five_hour: Window | None) -> None:
        self.mode = mode
        self.key = key
        self.week = week
        self.five_hour = five_hour

    @property
    def window(self) -> Window | None:
        """The window that decided the mode, and otherwise the week, or all there is."""
        return self.five_hour if self.mode == "pause" else self.week or self.five_hour

    @property
    def source(self) -> str:
        return self.window["source"] if self.window else "unmeasured"


def choose(policy: Policy, situation: Situation) -> Choice:
    rules, now = policy.week, situation["now"]
    week = max(
        situation["weeks"],
        key=lambda window: (MODES.index(_week_mode(rules, window, now)[0]), window["percent"]),
        default=None,
    )
    five_hour = max(situation["five_hours"], key=lambda window: window["percent"], default=None)
    if five_hour and five_hour["percent"] >= policy.five_hour.pause_at:
        return Choice("pause", "five_hour.pause_at", week, five_hour)

    calls: list[tuple[Mode, str]] = [("normal", "")]
    if week:
        calls.append(_week_mode(rules, week, now))
    for allowance in situation["allowances"]:
        calls.append((ceiling_mode(rules, allowance, situation), allowance["key"]))
    mode, key = max(calls, key=lambda call: MODES.index(call[0]))
    return Choice(mode, key, week, five_hour)


def ceiling_mode(rules: Week, allowance: Allowance, situation: Situation) -> Mode:
    left = room(allowance) - allowance["estimate"]
    # Estimates move from step to step, so wrap_up ends only with plenty of room.
    requests = REOPENING_REQUESTS if situation["closing"] else CHECKPOINT_REQUESTS
    if left < requests * situation["usual"]:
        return "wrap_up"
    return share_mode(rules, allowance)


def share_mode(rules: Week, allowance: Allowance) -> Mode:
    ceiling, spent = allowance["ceiling"], allowance["spent"]
    if 100 * spent >= ceiling * rules.wrap_up_at:
        return "wrap_up"
    return "conserve" if 100 * spent >= ceiling * rules.conserve_at else "normal"


def _week_mode(rules: Week, window: Window, now: float) -> tuple[Mode, str]:
    percent, resets_at = window["percent"], window["resets_at"]
    # Close to the reset, what is left would only expire unused.
    far = resets_at is None or resets_at - now > rules.wrap_up_min_hours_to_reset * HOUR
    if percent >= rules.wrap_up_at and far:
        return "wrap_up", "week.wrap_up_at"
    if rules.pace and resets_at is not None:
        passed = max(0, 100 - 100 * (resets_at - now) / WEEK)
        return ("conserve", "week.pace") if percent > passed + PACE_POINTS else ("normal", "")
    return ("conserve", "week.conserve_at") if percent >= rules.conserve_at else ("normal", "")
