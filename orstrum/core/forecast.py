"""Where a window is heading, if use goes on at its average pace so far."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.shapes import Window

MIN_SHARE_PASSED = 0.05  # before that, one burst would set the pace


def forecast(window: Window, length: float, now: float) -> tuple[float, float | None] | None:
    """The percentage at the reset, and the time at which it reaches 100 if that comes first."""
    resets_at, percent = window["resets_at"], window["percent"]
    if resets_at is None or window["source"] == "metered" or not 0 < percent < 100:
        return None
    passed = length - (resets_at - now)
    if passed < length * MIN_SHARE_PASSED:
        return None
    at_reset = percent * length / passed
    return at_reset, now + passed * (100 - percent) / percent if at_reset > 100 else None
