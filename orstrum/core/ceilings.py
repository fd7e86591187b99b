"""Whether spend fits under a ceiling. Hooks, `audit verify` and `Guard` all ask here."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase

from orstrum.core.model.policy import Policy, PolicyFile
from orstrum.core.model.policy_limits import ToolLimit
from orstrum.core.model.text import nanos
from orstrum.core.shapes import Allowance

SESSION = "ceilings.session_usd"
SUBAGENT = "ceilings.subagent_usd"
TOOL = "ceilings.tool_usd"


def room(allowance: Allowance) -> int:
    return allowance["ceiling"] - allowance["spent"] - allowance["reserved"]


def fits(allowance: Allowance, requests: int = 1) -> bool:
    left = room(allowance)
    return left > 0 and requests * allowance["estimate"] <= left


def agents_limited(policy: Policy) -> bool:
    return policy.ceilings.session_usd is not None or policy.ceilings.subagent_usd is not None


def any_set(policy: Policy) -> bool:
    return agents_limited(policy) or bool(policy.ceilings.tool_usd)


def scoped(policy: Policy) -> bool:
    return policy.scope.tools is not None or policy.scope.paths is not None


def fails_closed(policy: Policy) -> bool:
    """Whether a fault in Orstrum must end the turn, because a limit would otherwise lapse."""
    return policy.ceilings.fail_closed and (scoped(policy) or any_set(policy))


def capped(ceiling: int, system_ceiling: int | None) -> int:
    """`allow` raises a ceiling only as far as the system's policy lets it."""
    return ceiling if system_ceiling is None else min(ceiling, system_ceiling)


def of_agents(policy: PolicyFile, key: str) -> int | None:
    """The session's or the subagents' ceiling, as the policy states it."""
    usd = policy.ceilings.session_usd if key == SESSION else policy.ceilings.subagent_usd
    return None if usd is None else nanos(usd)


def tool_ceiling(
    limits: Mapping[str, ToolLimit], tool: str, agent_ceiling: int | None
) -> int | None:
    """The tightest of the limits whose patterns match the tool, or are the pattern given."""
    names = (name for name in limits if name == tool or matches(tool, name))
    amounts = [amount(limits[name], agent_ceiling) for name in names]
    return min((each for each in amounts if each is not None), default=None)


def amount(limit: ToolLimit, agent_ceiling: int | None) -> int | None:
    """A tool's limit in money. A share has none while the agent has no ceiling."""
    amounts = []
    if limit.usd is not None:
        amounts.append(nanos(limit.usd))
    if limit.percent is not None and agent_ceiling is not None:
        amounts.append(round(agent_ceiling * limit.percent / 100))
    return min(amounts, default=None)


def surcharge(cost: int, retry: int, rate: float) -> int:
    """What the `retry`-th repeat of a failed call weighs beyond its cost."""
    return round(cost * retry * rate)


def matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern)
