"""What a policy asks for and will not get, for `status` and `doctor` to say."""

from __future__ import annotations

from orstrum.core import ceilings
from orstrum.core.text import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from orstrum.core.events import Traits
    from orstrum.core.model.policy import Policy

PER_TURN = {
    "session_usd": "is checked between turns, so the last turn can overshoot it.",
    "subagent_usd": "has no effect: spend is not shown by agent.",
    "tool_usd": "counts only prices.tools: spend is not shown by tool.",
    "alert_usd_per_minute": "sees a turn's spend only once it has ended.",
}


def of_policy(policy: Policy) -> list[str]:
    rules = policy.ceilings
    if ceilings.agents_limited(policy):
        return []
    return [
        f"ceilings.tool_usd gives {plain(tool)} a share, which limits nothing until"
        " ceilings.session_usd or ceilings.subagent_usd is set."
        for tool, limit in rules.tool_usd.items()
        if ceilings.amount(limit, None) is None
    ]


def of_host(policy: Policy, host: Traits) -> list[str]:
    gaps = [*_in_pauses(policy, host), *_in_ceilings(policy, host)]
    if host.unmetered and (ceilings.any_set(policy) or policy.budget.is_set):
        gaps.append(f"{host.unmetered} show no tokens, so no ceiling or budget counts their spend.")
    return [f"On {host.name}, {gap}" for gap in gaps]


def _in_pauses(policy: Policy, host: Traits) -> Iterator[str]:
    rules = policy.five_hour
    if rules.resume and not host.wakes:
        yield "five_hour.resume has no effect: a session cannot be woken."
    if rules.enforce and not (host.sources or policy.budget.five_hour_usd):
        yield "five_hour.enforce has no effect without budget.five_hour_usd: no window is shown."


def _in_ceilings(policy: Policy, host: Traits) -> Iterator[str]:
    rules = policy.ceilings
    if host.spend_per_turn:
        yield from (f"ceilings.{key} {gap}" for key, gap in PER_TURN.items() if getattr(rules, key))
    elif host.unstoppable and (rules.session_usd or rules.subagent_usd):
        yield f"{host.unstoppable} that keeps trying after a stop is denied, but still spends."
