"""The ceilings that cover an agent, and how each of them stands."""

from collections.abc import Iterator

from orstrum.core.ceilings import periods, reservations
from orstrum.core.ceilings.estimates import Estimate
from orstrum.core.ceilings.state import Spender
from orstrum.core.model.ceiling import (
    MACHINE,
    Allowance,
    Ceiling,
    CeilingKey,
    PeriodKind,
    Scope,
    ScopeKind,
)
from orstrum.core.model.policy import PolicyFile
from orstrum.core.model.reservation import Stage
from orstrum.core.model.units import nanos

PERIODS = {
    CeilingKey.DAY: PeriodKind.DAY,
    CeilingKey.WEEK: PeriodKind.WEEK,
    CeilingKey.MONTH: PeriodKind.MONTH,
    CeilingKey.PROJECT_DAY: PeriodKind.DAY,
    CeilingKey.PROJECT_WEEK: PeriodKind.WEEK,
    CeilingKey.PROJECT_MONTH: PeriodKind.MONTH,
}


def amounts(policy: PolicyFile) -> dict[CeilingKey, int]:
    """The ceilings on requests that a policy sets, in nanodollars."""
    rules = policy.ceilings
    in_dollars = {
        CeilingKey.SESSION: rules.session_usd,
        CeilingKey.DAY: rules.day_usd,
        CeilingKey.WEEK: rules.week_usd,
        CeilingKey.MONTH: rules.month_usd,
        CeilingKey.PROJECT_DAY: rules.project.day_usd,
        CeilingKey.PROJECT_WEEK: rules.project.week_usd,
        CeilingKey.PROJECT_MONTH: rules.project.month_usd,
        CeilingKey.SUBAGENT: rules.subagent_usd,
    }
    return {key: nanos(usd) for key, usd in in_dollars.items() if usd is not None}


def ceilings(spender: Spender) -> Iterator[Ceiling]:
    """The ceilings that the agent's session answers to, its parents' included."""
    of_system = amounts(spender.policy.system)
    for key, amount in amounts(spender.policy).items():
        period = None
        if key in PERIODS:
            period = periods.containing(PERIODS[key], spender.now, spender.zone)
        yield Ceiling(key, _scope(spender, key), amount, period, of_system.get(key))
    for parent in spender.parents:
        if (usd := parent.policy.ceilings.session_usd) is not None:
            scope = Scope(ScopeKind.SESSION, parent.id)
            at_most = of_system.get(CeilingKey.SESSION)
            yield Ceiling(CeilingKey.SESSION, scope, nanos(usd), None, at_most)


def limit(spender: Spender, ceiling: Ceiling) -> int:
    """A ceiling's amount, with what `allow` has added."""
    raised = ceiling.nanos + spender.book.raised(ceiling)
    return raised if ceiling.at_most is None else min(raised, ceiling.at_most)


def parent_of(spender: Spender, ceiling: Ceiling) -> str:
    """The session whose ceiling this is, or "" if it is not a parent's."""
    scope = ceiling.scope
    if scope.kind == ScopeKind.SESSION and scope.owner != spender.session_id:
        return scope.owner
    return ""


def find(spender: Spender, key: str, parent: str = "") -> Ceiling | None:
    matching = (c for c in ceilings(spender) if (c.key, parent_of(spender, c)) == (key, parent))
    return next(matching, None)


def of_next_request(spender: Spender, estimate: Estimate) -> list[Allowance]:
    """The agent's next request, set against each ceiling that covers it."""
    return [
        of_ceiling(spender, ceiling, estimate)
        for ceiling in ceilings(spender)
        if spender.agent_id or ceiling.key != CeilingKey.SUBAGENT
    ]


def _scope(spender: Spender, key: CeilingKey) -> Scope:
    match key:
        case CeilingKey.SESSION:
            return Scope(ScopeKind.SESSION, spender.session_id)
        case CeilingKey.SUBAGENT:
            return Scope(ScopeKind.SUBAGENT, spender.session_id)  # each of them, one by one
        case CeilingKey.DAY | CeilingKey.WEEK | CeilingKey.MONTH:
            return MACHINE
    return Scope(ScopeKind.PROJECT, spender.project)


def of_ceiling(spender: Spender, ceiling: Ceiling, estimate: Estimate) -> Allowance:
    """The agent's next request, set against one ceiling."""
    for_subagent = ceiling.key == CeilingKey.SUBAGENT
    scope = spender.own_scope if for_subagent else ceiling.scope
    spent = spender.ledger.spent(scope, ceiling.since)
    reserved = 0
    pending = 0
    for entry in reservations.within(spender, scope):
        holder = (entry.session, entry.agent, entry.caller)
        is_own = holder == (spender.session_id, spender.agent_id, spender.caller)
        if entry.stage == Stage.SETTLED:
            spent += entry.nanos if entry.at >= ceiling.since else 0
        elif not (is_own and entry.stage == Stage.IN_FLIGHT):  # the estimate stands for that one
            reserved += entry.nanos
            if not is_own and reservations.settles_soon(entry, spender.now):
                pending += entry.nanos
    if for_subagent:
        spent += spender.agent.earlier_nanos
        # The host's figure overlaps the ledger's, so the higher one stands.
        beyond_ledger = 0 if spender.session.user_priced else spender.agent.host_nanos - spent
        spent += max(0, beyond_ledger)
        reserved = max(0, reserved - max(0, beyond_ledger))
    if not estimate.guessed:
        reserved += estimate.next_nanos * spender.host.requests_after_stop
    return Allowance(
        key=ceiling.key,
        ceiling=limit(spender, ceiling),
        spent=spent,
        reserved=reserved,
        estimate=estimate.next_nanos,
        pending=pending,
        guessed=estimate.guessed,
        period=ceiling.period,
        parent=parent_of(spender, ceiling),
    )
