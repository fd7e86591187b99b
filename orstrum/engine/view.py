"""How a session stands now, worked out without changing anything."""

from __future__ import annotations

from orstrum import hosts
from orstrum.core import announce, ceilings, modes, spending
from orstrum.core.events import Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.modes import Choice
    from orstrum.core.policy import Policy
    from orstrum.core.shapes import Situation
    from orstrum.core.state import State


def assess(policy: Policy, state: State, host: str, now: float) -> tuple[Situation, Choice]:
    """The main agent's situation and mode."""
    allowances = []
    if ceilings.any_set(policy):
        event = Event(hosts.events(host).TRAITS, "", "sample", "")
        state.session.runners.pop("", None)  # its own next request is the estimate
        allowances = spending.allowances(policy, state, event)
    situation = announce.assess(policy, state, allowances, now)
    return situation, modes.choose(policy, situation)
