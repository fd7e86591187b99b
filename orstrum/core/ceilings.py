"""Whether spend fits under a ceiling. Hooks, `audit verify` and `Guard` all ask here."""

from __future__ import annotations

from orstrum.core.text import nanos

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from orstrum.core.policy import Policy
    from orstrum.core.shapes import Allowance

SESSION = "ceilings.session_usd"
SUBAGENT = "ceilings.subagent_usd"
TOOL = "ceilings.tool_usd"
BOTH = " & "  # joins a user's limit and a repository's, where neither is simply the tighter


def room(allowance: Allowance) -> int:
    return allowance["ceiling"] - allowance["spent"] - allowance["reserved"]


def fits(allowance: Allowance, requests: int = 1) -> bool:
    left = room(allowance)
    return left > 0 and requests * allowance["estimate"] <= left


def agents_limited(policy: Policy) -> bool:
    rules = policy["ceilings"]
    return (rules["session_usd"], rules["subagent_usd"]) != (None, None)


def any_set(policy: Policy) -> bool:
    return agents_limited(policy) or bool(policy["ceilings"]["tool_usd"])


def scoped(policy: Policy) -> bool:
    return any(patterns is not None for patterns in policy["scope"].values())


def fails_closed(policy: Policy) -> bool:
    """Whether a fault in Orstrum must end the turn, because a limit would otherwise lapse."""
    return policy["ceilings"]["fail_closed"] and (scoped(policy) or any_set(policy))


def tool_ceiling(
    limits: Mapping[str, float | str], tool: str, agent_ceiling: int | None
) -> int | None:
    """The tightest of the limits whose patterns match the tool, or are the pattern given."""
    names = (name for name in limits if name == tool or matches(tool, name))
    amounts = [amount(limits[name], agent_ceiling) for name in names]
    return min((each for each in amounts if each is not None), default=None)


def amount(limit: float | str, agent_ceiling: int | None) -> int | None:
    """A tool's limit in money. A share has none while the agent has no ceiling."""
    amounts = []
    for part in str(limit).split(BOTH):
        if not part.endswith("%"):
            amounts.append(nanos(float(part)))
        elif agent_ceiling is not None:
            amounts.append(round(agent_ceiling * float(part[:-1]) / 100))
    return min(amounts, default=None)


def surcharge(cost: int, retry: int, rate: float) -> int:
    """What the `retry`-th repeat of a failed call weighs beyond its cost."""
    return round(cost * retry * rate)


def matches(name: str, pattern: str) -> bool:
    # The usual patterns are a name or a prefix, and fnmatch would compile a regex for each.
    stem = pattern.removesuffix("*")
    if not any(wildcard in stem for wildcard in "*?["):
        return name == pattern if stem == pattern else name.startswith(stem)
    from fnmatch import fnmatchcase

    return fnmatchcase(name, pattern)
