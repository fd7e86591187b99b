"""Where a guard keeps its spend and its holds."""

import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from datetime import timezone
from typing import Protocol

from msgspec import Struct

from orstrum.core.ceilings import allowances, check, estimates, holds, reservations, tools
from orstrum.core.ceilings.estimates import Estimate
from orstrum.core.ceilings.memory import MemoryBook, MemoryLedger, MemoryShares
from orstrum.core.ceilings.state import AgentSpend, SessionSpend, Spender
from orstrum.core.model.ceiling import Allowance, Ceiling, CeilingKey, Scope, ScopeKind
from orstrum.core.model.policy import Policy
from orstrum.core.model.request import Request
from orstrum.core.model.reservation import Ask, Claim
from orstrum.core.ports import Ledger
from orstrum.hosts.python.events import TRAITS

SESSION = "guard"
ARGUMENTS = {
    CeilingKey.TOOL: "tool_usd",
    CeilingKey.SUBAGENT: "agent_usd",
    CeilingKey.SESSION: "total_usd",
}


class Refusal(Struct, frozen=True):
    key: str  # the ceiling, by the name under which the user has set it
    message: str
    allowance: Allowance | None  # None where Orstrum could not work, and failed closed


class Busy(Exception):
    """A call would fit if the calls that are under way cost less than is held for them."""


class AwaitsTeam(Exception):
    """A team's server may grant a call after a pause, once it answers or a slice has come back."""

    def __init__(self, pause_seconds: float) -> None:
        self.pause_seconds = pause_seconds


class Account(Protocol):
    """A guard's spend and holds. The `Keeper` calls it from one thread at a time."""

    policy: Policy
    price_advice: str  # how to price a model, with a place for its name
    # One thread that works for the asynchronous adapters, in the order that they asked. An account
    # that never waits has none.
    worker: Executor | None

    def hold(self, ask: Ask, *, may_wait: bool, asked_at: float) -> Refusal | None:
        """Reserve a call if it fits. With `may_wait`, raise `Busy` if it may fit later.

        It can also raise `AwaitsTeam`, for a few seconds from `asked_at` on the monotonic clock.
        """

    def settle(self, claim: Claim, requests: Sequence[Request]) -> None:
        """End a hold, and in the same step add the priced requests that it was for, if any."""

    def first_estimate(self, model: str) -> Estimate:
        """What to expect of a tool, or else a model, that no agent of this guard has called yet."""

    def spent(self, agents: Iterable[str], tool: str | None) -> int:
        """These agents' spend in nanodollars, in all or on one tool."""

    def close(self) -> None: ...


def spent_in(ledger: Ledger, session: str, agents: Iterable[str], tool: str | None) -> int:
    if tool is None:
        return sum(ledger.spent(Scope(ScopeKind.SUBAGENT, session, each)) for each in agents)
    return sum(ledger.tools(each).get(tool, 0) for each in agents)


class _Terms(Struct, frozen=True):
    """What covers one tool of one agent. In memory it never changes, so it is worked out once."""

    tool_ceiling: Ceiling | None
    ceilings: Sequence[Ceiling]
    scopes: tuple[Scope, ...]


class MemoryAccount:
    """The account of a plain `Guard`. To the core it is one session, whose agents are subagents."""

    price_advice = "Guard(prices={{'models': {{{model!r}: {{'input': 3, 'output': 15}}}}}})"

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.worker: Executor | None = None
        self._ledger = MemoryLedger()
        self._book = MemoryBook()
        self._session = SessionSpend()
        self._agent = AgentSpend()
        self._shares = MemoryShares()
        self._terms: dict[tuple[str, str], _Terms] = {}

    def hold(self, ask: Ask, *, may_wait: bool, asked_at: float) -> Refusal | None:
        claim = ask.claim
        spender = self._spender(claim.agent, claim.caller)
        if self._book.entries():
            reservations.tidy(spender)
        terms = self._terms_of(spender, claim.tool)
        estimate = holds.estimate(ask)
        standing = [allowances.of_ceiling(spender, each, estimate) for each in terms.ceilings]
        misfit = holds.misfit(spender, ask, terms.tool_ceiling, standing)
        if misfit is None:
            holds.reserve(spender, ask, terms.scopes)
            return None
        if may_wait and misfit.may_fit_later():
            raise Busy
        holds.release(self._book, SESSION, claim)
        key = ARGUMENTS[misfit.key]
        message = (
            f"Orstrum {holds.refused(claim)} at {key}: {check.figures(misfit)}."
            f" To go on, give the Guard a higher {key}."
        )
        return Refusal(key, message, misfit)

    def settle(self, claim: Claim, requests: Sequence[Request]) -> None:
        for request in requests:
            self._ledger.add(request)
        holds.release(self._book, SESSION, claim)

    def first_estimate(self, model: str) -> Estimate:
        return estimates.of_first_request(self._spender("", 0), model, for_subagent=True)

    def spent(self, agents: Iterable[str], tool: str | None) -> int:
        return spent_in(self._ledger, SESSION, agents, tool)

    def close(self) -> None:
        """Memory needs no closing."""

    def _spender(self, agent: str, caller: int) -> Spender:
        return Spender(
            policy=self.policy,
            host=TRAITS,
            session_id=SESSION,
            agent_id=agent,
            session=self._session,
            agent=self._agent,
            model="",
            on_plan=False,
            project="",
            parents=(),
            ledger=self._ledger,
            book=self._book,
            now=time.monotonic(),  # no ceiling here has a period, so only durations matter
            zone=timezone.utc,
            caller=caller,
            shares=self._shares,
        )

    def _terms_of(self, spender: Spender, tool: str) -> _Terms:
        key = (spender.agent_id, tool)
        if key not in self._terms:
            tool_ceiling = tools.ceiling_of(spender, tool) if tool else None
            # The narrowest ceiling comes first, and so is the one that a refusal names.
            ceilings = list(allowances.ceilings(spender))[::-1]
            self._terms[key] = _Terms(tool_ceiling, ceilings, spender.scopes)
        return self._terms[key]
