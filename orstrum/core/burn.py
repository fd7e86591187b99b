"""The alert on how fast a session spends."""

from __future__ import annotations

from orstrum.core.ceilings import SESSION
from orstrum.core.model.call import Finding
from orstrum.core.model.text import dollars, nanos

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.shapes import Allowance
    from orstrum.core.state import State

MINUTES = 5


def check(
    threshold: float, state: State, allowances: list[Allowance], now: float
) -> Finding | None:
    session = state.session
    # Spend from before the clock was set back lies in the future, and is not recent.
    ahead = state.ledger.session_since(now + 60)
    rate = (state.ledger.session_since(now - MINUTES * 60) - ahead) // MINUTES
    # An episode ends well under the threshold, so a rate that hovers there is warned of once.
    warned = session.burning
    session.burning = rate > nanos(threshold) / (2 if warned else 1)
    if warned or not session.burning:
        return None
    text = (
        f"Orstrum: this session is spending {dollars(rate)} a minute, over the alert at"
        f" {dollars(nanos(threshold))}"
    )
    for allowance in allowances:
        if allowance["key"] == SESSION:
            minutes = max(1, round((allowance["ceiling"] - allowance["spent"]) / rate))
            text += f", and would reach its ceiling in about {minutes} min"
    text += ". Check that the work needs this pace, and cut parallel agents and re-reads if not."
    key = "ceilings.alert_usd_per_minute"
    return Finding("burn_rate", "warn", text, reason=text, key=key, figures={"per_minute": rate})
