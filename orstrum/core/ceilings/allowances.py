"""The ceilings that cover an agent, and how each of them stands."""

from collections.abc import Iterator

from msgspec.structs import replace

from orstrum.core.ceilings import periods, reservations, team
from orstrum.core.ceilings.estimates import Estimate
from orstrum.core.ceilings.state import Spender
from orstrum.core.model.ceiling import (
    MACHINE,
    Allowance,
    Ceiling,
    CeilingKey,
    Period,
    PeriodKind,
    Scope,
    ScopeKind,
)
from orstrum.core.model.policy import PolicyFile
from orstrum.core.model.reservation import Stage
from orstrum.core.model.team import Slice
from orstrum.core.model.units import DAY, NANOS_PER_POINT, nanos

PERIODS = {
    CeilingKey.DAY: PeriodKind.DAY,
    CeilingKey.WEEK: PeriodKind.WEEK,
    CeilingKey.MONTH: PeriodKind.MONTH,
    CeilingKey.PROJECT_DAY: PeriodKind.DAY,
    CeilingKey.PROJECT_WEEK: PeriodKind.WEEK,
    CeilingKey.PROJECT_MONTH: PeriodKind.MONTH,
}
# A clock that is set back must lose no spend, and a date far ahead must not block every period.
CLOCK_SLACK_SECONDS = DAY
# These cover a session together with the sessions that it starts.
OF_FAMILY = (CeilingKey.SESSION, CeilingKey.SESSION_WEEK)


def amounts(policy: PolicyFile) -> dict[CeilingKey, int]:
    """The ceilings on requests that a policy sets, in billionths of their unit."""
    rules = policy.ceilings
    as_written = {
        CeilingKey.SESSION: rules.session_usd,
        CeilingKey.SESSION_WEEK: rules.session_week_percent,
        CeilingKey.DAY: rules.day_usd,
        CeilingKey.WEEK: rules.week_usd,
        CeilingKey.MONTH: rules.month_usd,
        CeilingKey.PROJECT_DAY: rules.project.day_usd,
        CeilingKey.PROJECT_WEEK: rules.project.week_usd,
        CeilingKey.PROJECT_MONTH: rules.project.month_usd,
        CeilingKey.SUBAGENT: rules.subagent_usd,
        CeilingKey.OVERAGE: policy.overage.stop_usd,
    }
    return {key: nanos(amount) for key, amount in as_written.items() if amount is not None}


def set_by_system(spender: Spender) -> dict[CeilingKey, int]:
    """The ceilings that the system's policy itself states, which `allow` cannot raise."""
    system = spender.policy.system
    found = amounts(system)
    if "stop_usd" not in system.overage.model_fields_set:
        del found[CeilingKey.OVERAGE]
    return found


def ceilings(spender: Spender) -> Iterator[Ceiling]:
    """The ceilings that apply to the agent."""
    for ceiling in stated(spender):
        if _applies(spender, ceiling):
            yield ceiling


def _applies(spender: Spender, ceiling: Ceiling) -> bool:
    """The points that have been used still count while the week's figure is missing."""
    if not ceiling.key.in_points:
        return True
    plan = spender.plan()
    if plan.on_api:
        return False
    return plan.week_measured or spender.shares.of(ceiling.scope).points > 0


def stated(spender: Spender) -> Iterator[Ceiling]:
    """The ceilings that are set for the agent's session, its parents' included."""
    of_system = set_by_system(spender)
    own = amounts(spender.policy)
    stop_at = own.pop(CeilingKey.OVERAGE, None)
    # Until overage has been paid, the next request may be one that the provider will refuse.
    if stop_at is not None and (paid := spender.plan().overage):
        scope = Scope(ScopeKind.ACCOUNT, spender.plan().account, paid.window)
        rest = Period(PeriodKind.WINDOW, paid.since, paid.resets_at)
        yield Ceiling(CeilingKey.OVERAGE, scope, stop_at, rest, of_system.get(CeilingKey.OVERAGE))
    for key, amount in own.items():
        period = None
        if key in PERIODS:
            period = periods.containing(PERIODS[key], spender.now, spender.zone)
        yield Ceiling(key, _scope(spender, key), amount, period, of_system.get(key))
    yield from team.ceilings(spender)
    for run in spender.runs:
        if run.usd:
            yield Ceiling(CeilingKey.RUN, run.scope, nanos(run.usd))
        if run.week_percent:
            yield Ceiling(CeilingKey.RUN_WEEK, run.scope, nanos(run.week_percent))
    for parent in spender.parents:
        scope = Scope(ScopeKind.SESSION, parent.id)
        for key, amount in amounts(parent.policy).items():
            if key in OF_FAMILY:
                yield Ceiling(key, scope, amount, None, of_system.get(key))


def limit(spender: Spender, ceiling: Ceiling) -> int:
    """A ceiling's amount, with what `allow` has added."""
    if ceiling.key.is_team:
        return ceiling.nanos
    raised = ceiling.nanos + spender.book.raised(ceiling)
    return raised if ceiling.at_most is None else min(raised, ceiling.at_most)


def parent_of(spender: Spender, ceiling: Ceiling) -> str:
    """The session whose ceiling this is, or "" if it is not a parent's."""
    scope = ceiling.scope
    if scope.kind == ScopeKind.SESSION and scope.owner != spender.session_id:
        return scope.owner
    return ""


def _run_of(ceiling: Ceiling) -> str:
    return ceiling.scope.owner if ceiling.scope.kind == ScopeKind.RUN else ""


def find(spender: Spender, key: str, parent: str = "", run: str = "") -> Ceiling | None:
    """A ceiling that applies to the agent. The arguments are those of `Allowance.identity`."""
    ceiling = find_stated(spender, key, parent, run)
    return ceiling if ceiling and _applies(spender, ceiling) else None


def find_stated(spender: Spender, key: str, parent: str = "", run: str = "") -> Ceiling | None:
    """A ceiling in points binds a session's children even where the session is on an API key."""
    for ceiling in stated(spender):
        if (ceiling.key, parent_of(spender, ceiling), _run_of(ceiling)) == (key, parent, run):
            return ceiling
    return None


def of_next_request(spender: Spender, estimate: Estimate) -> list[Allowance]:
    """The agent's next request, set against each ceiling that covers it."""
    return [
        of_ceiling(spender, ceiling, estimate)
        for ceiling in ceilings(spender)
        if spender.agent_id or ceiling.key != CeilingKey.SUBAGENT
    ]


def _scope(spender: Spender, key: CeilingKey) -> Scope:
    match key:
        case CeilingKey.SESSION | CeilingKey.SESSION_WEEK:
            return Scope(ScopeKind.SESSION, spender.session_id)
        case CeilingKey.SUBAGENT:
            return Scope(ScopeKind.SUBAGENT, spender.session_id)  # each of them, one by one
        case CeilingKey.DAY | CeilingKey.WEEK | CeilingKey.MONTH:
            return MACHINE
    return Scope(ScopeKind.PROJECT, spender.project)


def of_ceiling(spender: Spender, ceiling: Ceiling, estimate: Estimate) -> Allowance:
    """The agent's next request, set against one ceiling."""
    if ceiling.key == CeilingKey.OVERAGE:
        # Whether a request is paid shows only once it has succeeded, so nothing is counted ahead.
        overage = spender.plan().overage
        paid = overage.nanos if overage else 0
        return Allowance(ceiling.key, limit(spender, ceiling), paid, 0, 0, period=ceiling.period)
    if spender.team and ceiling.key.is_team:
        own = of_slice(spender, spender.team, estimate)
        return team.against_budget(spender, spender.team, ceiling.key, own)
    in_money = _in_money(spender, ceiling, estimate)
    return _in_points(spender, ceiling, in_money) if ceiling.key.in_points else in_money


def of_slice(spender: Spender, slice: Slice, estimate: Estimate) -> Allowance:
    """The agent's next request, set against its session's slice of the team's budgets."""
    return _in_money(spender, team.slice_as_ceiling(spender, slice), estimate)


def _in_points(spender: Spender, ceiling: Ceiling, in_money: Allowance) -> Allowance:
    """Turn an allowance into points of the plan's week, at the rate that has been measured."""
    rate = spender.plan().points_per_nano * NANOS_PER_POINT
    share = spender.shares.of(ceiling.scope)
    # Had the unshared spend used more than a point, the week's figure would have risen.
    unshared = min(share.unshared_nanos * rate, NANOS_PER_POINT)
    return replace(
        in_money,
        spent=round(share.points * NANOS_PER_POINT + unshared),
        reserved=round(in_money.reserved * rate),
        estimate=round(in_money.estimate * rate),
        pending=round(in_money.pending * rate),
        guessed=True,  # another device may have set the rate, and only a request can correct it
        rate=rate,
    )


def _in_money(spender: Spender, ceiling: Ceiling, estimate: Estimate) -> Allowance:
    """Add up what the ledger and the book hold against a ceiling."""
    for_subagent = ceiling.key == CeilingKey.SUBAGENT
    scope = spender.own_scope if for_subagent else ceiling.scope
    spent = _recorded(spender, ceiling, scope)
    reserved = 0
    pending = 0
    for entry in reservations.within(spender, scope):
        is_of_agent = (entry.session, entry.agent) == (spender.session_id, spender.agent_id)
        is_own = is_of_agent and entry.caller == spender.caller
        if entry.stage == Stage.SETTLED:
            if entry.at >= ceiling.since:
                spent += entry.nanos
        elif is_of_agent and entry.stage == Stage.CLOSING:
            continue  # it is counted below, at the newer estimate
        elif is_own and entry.stage == Stage.ANSWERED and entry.guessed:
            reserved += estimate.next_nanos  # this may know more by now than the guess did
        elif not (is_own and entry.stage == Stage.IN_FLIGHT):  # the estimate covers that entry
            reserved += entry.nanos
            if not is_own and reservations.settles_soon(entry, spender.now):
                pending += entry.nanos
    if for_subagent:
        spent += spender.agent.earlier_nanos
        # What only the host has seen may be a response that is still held at its estimate.
        unrecorded = _only_seen_by_host(spender, spent)
        spent += unrecorded
        reserved = max(0, reserved - unrecorded)
    # An estimate taken from other agents may be far too high, and only a request can correct it.
    # So it counts as a guess under an unused ceiling, where a guess refuses no request.
    guessed = estimate.guessed or (estimate.borrowed and not (spent or reserved))
    if not guessed:
        reserved += estimate.after_stop(spender.host)
    return Allowance(
        key=ceiling.key,
        ceiling=limit(spender, ceiling),
        spent=spent,
        reserved=reserved,
        estimate=estimate.next_nanos,
        pending=pending,
        guessed=guessed,
        period=ceiling.period,
        parent=parent_of(spender, ceiling),
        run=_run_of(ceiling),
    )


def _recorded(spender: Spender, ceiling: Ceiling, scope: Scope) -> int:
    """What the ledger holds against a ceiling, less spend that is dated far after its period."""
    if spender.team and ceiling.key.is_team:
        spent = team.recorded(spender, spender.team)
    else:
        spent = spender.ledger.spent(scope, ceiling.since)
    if ceiling.period and spent:
        spent -= _dated_far_after(spender, ceiling.key, ceiling.period, scope)
    return spent


def _dated_far_after(spender: Spender, key: CeilingKey, period: Period, scope: Scope) -> int:
    """Spend from the period that was under way when the clock was set back still counts."""
    ledger = spender.ledger
    horizon = period.ends_at + CLOCK_SLACK_SECONDS
    later = ledger.spent(scope, horizon)
    if later and key in PERIODS and (left_at := ledger.set_back_from(period)):
        left = periods.containing(period.kind, left_at, spender.zone)
        later -= ledger.spent(scope, max(left.starts_at, horizon))
        later += ledger.spent(scope, max(left.ends_at, horizon))
    return later


def _only_seen_by_host(spender: Spender, spent: int) -> int:
    """By how much the host's own figure for a subagent exceeds what Orstrum has counted."""
    if spender.session.user_priced:
        return 0
    return max(0, spender.agent.host_nanos - spent)
