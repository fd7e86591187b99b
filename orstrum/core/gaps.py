"""What a policy asks for and will not get, for `status` and `doctor` to say."""

from __future__ import annotations

from orstrum.core import ceilings
from orstrum.core.text import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Traits
    from orstrum.core.policy import Policy


def of_policy(policy: Policy) -> list[str]:
    rules = policy["ceilings"]
    if (rules["session_usd"], rules["subagent_usd"]) != (None, None):
        return []
    return [
        f"ceilings.tool_usd gives {plain(tool)} a share, which limits nothing until"
        " ceilings.session_usd or ceilings.subagent_usd is set."
        for tool, limit in rules["tool_usd"].items()
        if ceilings.amount(limit, None) is None
    ]


def of_host(policy: Policy, host: Traits) -> list[str]:
    gaps = []
    if policy["five_hour"]["resume"] and not host.wakes:
        gaps.append("five_hour.resume has no effect: a session cannot be woken.")
    return [f"On {host.name}, {gap}" for gap in gaps]
