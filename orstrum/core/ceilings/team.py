"""A team's budgets as ceilings.

The server counts a session's whole slice against each budget. So a request that fits in the slice
needs no call, and the levels that came with the slice serve the line and the mode.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from orstrum.core.ceilings.state import Spender
from orstrum.core.model.ceiling import Allowance, Ceiling, CeilingKey, Scope, ScopeKind
from orstrum.core.model.team import Level, Slice
from orstrum.core.model.text import plain


def levels(spender: Spender) -> dict[CeilingKey, Level]:
    """The budgets that cover the session. Nothing is known of a period that has just begun."""
    if spender.team is None or spender.team.answer is None:
        return {}
    given = spender.team.answer.levels
    return {level.key: level for level in given if spender.now < level.period.ends_at}


def ceilings(spender: Spender) -> Iterator[Ceiling]:
    for level in levels(spender).values():
        yield Ceiling(level.key, _scope(spender), level.cap, level.period)


def slice_as_ceiling(spender: Spender, slice: Slice) -> Ceiling:
    """A slice stands for every budget at once, so any team's key will do for it."""
    return Ceiling(CeilingKey.TEAM_DAY, _scope(spender), slice.limit)


def recorded(spender: Spender, slice: Slice) -> int:
    """What the ledger holds of the session's own spend since it joined the team."""
    return spender.ledger.recorded() + spender.ledger.surplus() - slice.earlier


def against_budget(spender: Spender, slice: Slice, key: CeilingKey, own: Allowance) -> Allowance:
    """Add the rest of the team to `own`, which sets a request against the slice."""
    level = levels(spender)[key]
    return replace(
        own,
        key=key,
        ceiling=level.cap,
        spent=level.spent + max(0, own.spent - slice.counted),
        reserved=level.held + own.reserved,
        period=level.period,
    )


def others_may_make_room(spender: Spender, misfit: Allowance) -> bool:
    """Whether a request would fit if the other live sessions gave their slices back."""
    level = levels(spender)[misfit.key]
    return replace(misfit, pending=level.held - level.unconfirmed).may_fit_later()


def whom_to_ask(spender: Spender) -> str:
    answer = spender.team.answer if spender.team else None
    who = plain(answer.contact, 200) if answer else "one"
    return f"Only an administrator can raise the team's budget: ask {who}."


def _scope(spender: Spender) -> Scope:
    return Scope(ScopeKind.TEAM, spender.session_id)
