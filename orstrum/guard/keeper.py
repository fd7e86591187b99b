"""What a guard does with each call, whether its account is in memory or the machine's."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from orstrum.core.ceilings import tools
from orstrum.core.model.request import Request, shares
from orstrum.core.model.reservation import NO_TOOL, Ask, Claim
from orstrum.guard.accounts import Account, AwaitsTeam, Busy
from orstrum.guard.callers import Callers
from orstrum.guard.costs import Costs, attribute
from orstrum.guard.open_holds import OpenHolds
from orstrum.guard.pauses import Pauses
from orstrum.guard.refusals import Blocked, CeilingReached, error_for
from orstrum.guard.turnstile import Turnstile

UNNAMED = "unnamed"
DEFAULT_AGENT = "agent"  # all of a framework's agents that have no name
ANY_AGENT = ""
POLL_SECONDS = 0.05


class Hold:
    """Room for one call. Leaving its `with` block frees it, if the call was not recorded."""

    def __init__(self, keeper: "Keeper", claim: Claim, model: str = "") -> None:
        self.keeper = keeper
        self.claim = claim
        self.model = model  # that an adapter's request will ask for

    def __enter__(self) -> "Hold":
        self.keeper.holds.in_blocks.add(self.claim)
        return self

    def __exit__(self, *exception: object) -> None:
        self.keeper.holds.in_blocks.discard(self.claim)
        self.release()

    def release(self) -> None:
        self.keeper.release(self.claim)


class _Use(Struct):
    """One agent's use of one tool."""

    last_cost: int | None = None  # a call can be free
    last_ask: Ask | None = None  # of the last call that was no retry
    retries: int = 0  # since the last call that was no retry
    retrying: bool = False  # the next call to be recorded is a retry
    surcharges: int = 0  # what all retries so far have weighed beyond their cost


class _Exchange(Struct, frozen=True):
    asked_for: str  # a model, which may answer under another name
    response: Request


_MakeAsk = Callable[[_Use], Ask]


class Keeper:
    """Estimates each call, counts retries, and lets one thread at a time into the account.

    A claim names a hold by its agent, its tool and its caller. All amounts are in nanodollars.
    """

    def __init__(self, account: Account) -> None:
        self.callbacks: list[Callable[[Blocked], object]] = []
        self.holds = OpenHolds()
        self._account = account
        self._costs = Costs(account.policy.prices, account.price_advice)
        self._callers = Callers(self._release_all)
        self._turnstile = Turnstile()
        self._uses: defaultdict[tuple[str, str], _Use] = defaultdict(_Use)  # by agent and tool
        self._last_costs: dict[str, int] = {}  # by tool, of any agent
        self._last_exchanges: dict[str, _Exchange] = {}  # by agent, where an adapter has seen one
        self._surcharges: Counter[str] = Counter()  # by agent

    @property
    def worker(self) -> Executor | None:
        return self._account.worker

    def prepare_for_forks(self) -> None:
        """Have a fork wait for other threads' calls, or the child would inherit a held lock."""
        for lock in (self._turnstile.lock, self._callers.lock):
            os.register_at_fork(
                before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
            )

    def claim(self, agent: str, tool: str) -> Claim:
        """A claim in the name of the running task or thread."""
        return Claim(_name(agent), _name(tool), self._callers.current())

    def claim_request(self, agent: str) -> Claim:
        """A model request's claim is its own, since a framework can move it between tasks."""
        return Claim(_name(agent), NO_TOOL, self._callers.new())

    def admit(self, claim: Claim, estimate: int | None = None) -> Pauses:
        """Hold room for a call, or raise `CeilingReached`."""
        return self._admit(claim, partial(self._first_try, claim, given=estimate), time.monotonic())

    def admit_request(self, claim: Claim, model: str, wait_seconds: float) -> Pauses:
        """The same for a request to a model, which waits that long for others' holds to end."""
        make_ask = partial(self._request, claim, self._costs.known(model))
        return self._admit(claim, make_ask, time.monotonic(), wait_seconds)

    def admit_retry(self, claim: Claim) -> Pauses:
        if claim not in self.holds:  # otherwise the retry's hold replaces it in one step
            self.give_up(claim)
        yield from self._admit(claim, partial(self._retry, claim), time.monotonic())

    @contextmanager
    def announcing(self) -> Iterator[None]:
        """Tell the callbacks of a refusal. The lock is free by then, so they can use the guard."""
        try:
            yield
        except CeilingReached as refusal:
            for callback in list(self.callbacks):
                callback(refusal.blocked)
            raise

    def use_tool(self, agent: str, tool: str) -> Pauses:
        """Let a tool run, and add its fixed price. The response that called it is recorded."""
        claim = Claim(_name(agent), _name(tool), self._callers.new())
        return self._use_tool(claim, time.monotonic())

    def _use_tool(self, claim: Claim, asked_at: float) -> Pauses:
        fees = self._costs.fees(claim.tool)
        if not (fees or self._account.policy.ceilings.tool_usd):
            return
        fee = self._costs.fee(claim.tool)
        yield from self._admit(
            claim, lambda use: Ask(claim, fee, next_share=use.last_cost or 0), asked_at
        )
        attribute(fees, claim.agent, [claim.tool])
        self._turnstile.soon(lambda: self._end(claim, fees))

    def record_call(self, claim: Claim, model: str, counts: object) -> int:
        """Record a response that has served one tool, with that tool's fixed price."""
        requests = self._costs.of_usage(model, counts) + self._costs.fees(claim.tool)
        cost = attribute(requests, claim.agent, [claim.tool])

        def record() -> None:
            self._end(self.holds.to_record(claim), requests)
            self._learn(claim.agent, claim.tool, cost)

        self._turnstile.soon(record)
        return cost

    def record_request(self, hold: Hold, model: str, counts: object, called: Iterable[str]) -> int:
        """Record a response whose cost the tools that it has called share evenly."""
        claim = hold.claim
        if isinstance(called, str):  # one name, and not a name for each letter
            called = [called]
        called = [_name(tool) for tool in called]
        requests = self._costs.of_usage(model, counts)
        cost = attribute(requests, claim.agent, called)
        exchange = _Exchange(self._costs.known(hold.model) or requests[0].model, requests[0])

        def record() -> None:
            self._end(claim, requests)
            for tool, share in shares(cost, called):
                self._learn(claim.agent, tool, share)
            self._learn(claim.agent, NO_TOOL, cost)  # the estimate for the next request
            self._last_exchanges[claim.agent] = exchange
            self._last_exchanges[ANY_AGENT] = exchange

        self._turnstile.soon(record)
        return cost

    def release(self, claim: Claim) -> None:
        self._turnstile.soon(lambda: self._free(claim))

    def give_up(self, claim: Claim) -> None:
        """Release the caller's hold, or one that was taken for it in a borrowed thread."""
        self._turnstile.soon(lambda: self._free(self.holds.to_give_up(claim)))

    def spent(self, agent: str | None, tool: str | None) -> int:
        if agent is not None:
            agent = _name(agent)
        if tool is not None:
            tool = _name(tool)
        with self._turnstile.lock:
            agents = {name for name, _ in list(self._uses) if agent in (None, name)}
            return self._account.spent(agents, tool)

    def close(self) -> None:
        def close() -> None:
            self.holds.clear()
            self._account.close()

        self._turnstile.soon(close)

    def _admit(
        self, claim: Claim, make_ask: _MakeAsk, asked_at: float, wait_seconds: float = 0
    ) -> Pauses:
        """`asked_at` is the caller's time, since this begins only when the worker gets to it."""
        deadline = asked_at + wait_seconds
        may_wait = True  # no refusal is final until the failed tasks have given up their holds
        while True:
            try:
                self._hold(claim, make_ask, may_wait=may_wait, asked_at=asked_at)
                return
            except AwaitsTeam as wait:
                pause = wait.pause_seconds
            except Busy:
                asked_at = time.monotonic()  # the wait for holds is no part of that for the team
                may_wait = asked_at < deadline
                pause = POLL_SECONDS if may_wait else 0
            # Some of the holds in the way may belong to tasks that have just failed.
            self._callers.report_failures()
            if pause:
                yield pause

    def _hold(self, claim: Claim, make_ask: _MakeAsk, *, may_wait: bool, asked_at: float) -> None:
        def hold() -> None:
            use = self._uses[claim.agent, claim.tool]
            ask = make_ask(use)
            refusal = self._account.hold(ask, may_wait=may_wait, asked_at=asked_at)
            self.holds.answer(claim, is_granted=refusal is None)
            if refusal:
                raise error_for(ask, refusal)
            if ask.retry:
                use.retries = ask.retry
                use.retrying = True
                use.surcharges = ask.tool_surcharge
                self._surcharges[claim.agent] = ask.agent_surcharge

        self._turnstile.now(hold)

    def _request(self, claim: Claim, model: str, use: _Use) -> Ask:
        """What a request has cost on one model says little of its cost on another."""
        last = self._last_exchanges.get(claim.agent) or self._last_exchanges.get(ANY_AGENT)
        if last is None or model in ("", last.asked_for):
            return self._first_try(claim, use, None, model)
        cost = self._costs.on_other_model(last.response, model)
        if last.response.agent == claim.agent != DEFAULT_AGENT:  # its conversation goes on there
            return Ask(claim, cost, borrowed=True)
        return Ask(claim, cost, borrowed=True, doubtful=max(0, cost - last.response.nanos))

    def _first_try(self, claim: Claim, use: _Use, given: int | None, model: str = "") -> Ask:
        """Ask for the caller's estimate, or else for the best one that the guard has."""
        if given is not None:
            ask = Ask(claim, given + self._costs.fee(claim.tool))
        elif use.last_cost is not None:
            ask = Ask(claim, use.last_cost)
        elif claim.tool in self._last_costs:
            ask = Ask(claim, self._last_costs[claim.tool], borrowed=True)
        else:
            first = self._account.first_estimate(model)
            cost = first.next_nanos + self._costs.fee(claim.tool)
            ask = Ask(claim, cost, guessed=first.guessed, borrowed=first.borrowed)
        use.last_ask = ask
        return ask

    def _retry(self, claim: Claim, use: _Use) -> Ask:
        if use.last_cost:
            ask = Ask(claim, use.last_cost)
        else:
            ask = use.last_ask or self._first_try(claim, use, None)
        # The guard's own guess must not refuse a first retry, so its surcharges begin one later.
        rank = use.retries if ask.guessed or ask.borrowed else use.retries + 1
        extra = tools.surcharge(ask.nanos, rank, self._account.policy.ceilings.retry_surcharge)
        return replace(
            ask,
            claim=claim,
            retry=use.retries + 1,
            tool_surcharge=use.surcharges + extra,
            agent_surcharge=self._surcharges[claim.agent] + extra,
        )

    def _end(self, claim: Claim, requests: Sequence[Request]) -> None:
        self.holds.discard(claim)
        self._account.settle(claim, requests)

    def _free(self, *claims: Claim) -> None:
        for claim in claims:
            if claim in self.holds:
                self._end(claim, ())

    def _learn(self, agent: str, tool: str, cost: int) -> None:
        """Take a recorded cost as the next estimate."""
        use = self._uses[agent, tool]
        use.last_cost = cost
        if not use.retrying:
            use.retries = 0
        use.retrying = False
        self._last_costs[tool] = cost

    def _release_all(self, caller: int) -> None:
        self._turnstile.soon(lambda: self._free(*self.holds.of_caller(caller)))


def _name(given: object) -> str:
    """An agent's or a tool's name, fit to be stored. Programs also number their agents.

    To the core, an empty name means no agent or no tool.
    """
    name = given if isinstance(given, str) else str(given)
    if not name.isascii():  # an undecodable file's name, for one, holds what SQLite refuses
        name = name.encode(errors="backslashreplace").decode()
    return name or UNNAMED
