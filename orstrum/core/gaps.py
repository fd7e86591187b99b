"""What a policy asks for and will not get, so that the user can be told."""

from collections.abc import Iterator

from orstrum.core import ceilings
from orstrum.core.events import Event, Traits
from orstrum.core.model.policy import Policy
from orstrum.core.model.text import plain
from orstrum.core.state import State

# What becomes of each ceiling on a host that reports spend only when a turn ends.
PER_TURN = {
    "session_usd": "is checked between turns, so the last turn can overshoot it.",
    "subagent_usd": "has no effect: spend is not shown by agent.",
    "tool_usd": "counts only prices.tools: spend is not shown by tool.",
    "alert_usd_per_minute": "sees a turn's spend only once it has ended.",
}
UNMEASURED = "Orstrum cannot see what this session spends, so its ceilings cannot be enforced."
NO_TRANSCRIPT = "It writes no transcript. Run it with session history on."
NO_COUNTS = "The host has reported no token counts for it."
PATIENT_STEPS = 5  # A host that writes a transcript at all has done so by this step.


def of_policy(policy: Policy) -> list[str]:
    if ceilings.agents_limited(policy):
        return []
    return [
        f"ceilings.tool_usd gives {plain(tool)} a share, which limits nothing until"
        " ceilings.session_usd or ceilings.subagent_usd is set."
        for tool, limit in policy.ceilings.tool_usd.items()
        if ceilings.amount(limit, None) is None
    ]


def of_host(policy: Policy, host: Traits) -> list[str]:
    gaps = [*_in_pauses(policy, host), *_in_ceilings(policy, host)]
    if host.unmetered and _limits_spend(policy):
        gaps.append(f"{host.unmetered} show no tokens, so no ceiling or budget counts their spend.")
    return [f"On {host.name}, {gap}" for gap in gaps]


def notice_unmeasured(policy: Policy, state: State, event: Event) -> None:
    """Mark a session whose spend cannot be seen, so that it is never shown as zero.

    If a limit depends on that spend, the user is told once.
    """
    session = state.session
    cause = event.unmeasured
    if not cause and _works_without_record(state, event):
        if session.host_nanos:
            session.unmetered = False
            _notice_only_a_total(policy, state, event)
            return
        cause = NO_COUNTS if event.host.spend_per_turn else NO_TRANSCRIPT
    session.unmetered = bool(cause)

    # In the middle of a turn, the counts of a host that reports by the turn may yet come.
    may_come = event.host.spend_per_turn and event.kind != "turn_end"
    if cause and _limits_spend(policy) and not (may_come or session.told_unmeasured):
        session.told_unmeasured = True
        session.notices.append(f"{UNMEASURED} {cause}")


def _works_without_record(state: State, event: Event) -> bool:
    """Whether the session has plainly made requests, of which the ledger holds none."""
    steps = state.agent.steps
    if state.session.unmetered:
        suspect = True
    elif event.host.spend_per_turn:
        suspect = steps > 0 or state.session.prompts > 0
    else:
        suspect = 1 < steps <= PATIENT_STEPS  # The first response can reach the disk late.
    return suspect and not state.ledger.agents()


def _notice_only_a_total(policy: Policy, state: State, event: Event) -> None:
    """The host's own total serves the ceilings of agents, but not the rules that need detail."""
    keys = [key for key in ("tool_usd", "alert_usd_per_minute") if getattr(policy.ceilings, key)]
    if keys and event.kind == "step" and state.agent.steps == PATIENT_STEPS:
        limits = " and ".join(keys)
        state.session.notices.append(
            f"Orstrum sees only this session's total, so {limits} cannot be enforced."
            f" {NO_TRANSCRIPT}"
        )


def _limits_spend(policy: Policy) -> bool:
    alerts = policy.ceilings.alert_usd_per_minute is not None
    return ceilings.any_set(policy) or policy.budget.is_set or alerts


def _in_pauses(policy: Policy, host: Traits) -> Iterator[str]:
    rules = policy.five_hour
    if rules.resume and not host.wakes:
        yield "five_hour.resume has no effect: a session cannot be woken."
    if rules.enforce and not (host.sources or policy.budget.five_hour_usd):
        yield "five_hour.enforce has no effect without budget.five_hour_usd: no window is shown."


def _in_ceilings(policy: Policy, host: Traits) -> Iterator[str]:
    rules = policy.ceilings
    if host.spend_per_turn:
        for key, gap in PER_TURN.items():
            if getattr(rules, key):
                yield f"ceilings.{key} {gap}"
    elif host.unstoppable and (rules.session_usd or rules.subagent_usd):
        yield f"{host.unstoppable} that keeps trying after a stop is denied, but still spends."
