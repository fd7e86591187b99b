"""Orstrum's ceilings for any Python agent loop."""

from __future__ import annotations

import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, SupportsFloat, cast

from orstrum.core.ceilings import reservations, tools
from orstrum.core.model.ceiling import Allowance, CeilingKey
from orstrum.core.model.policy import Policy
from orstrum.core.model.request import Request
from orstrum.core.model.reservation import Stage
from orstrum.core.model.units import nanos, to_usd
from orstrum.core.pricing import prices as price_list
from orstrum.errors import OrstrumError
from orstrum.hosts.common import anthropic, openai
from orstrum.hosts.contract import Json
from orstrum.policy.validate import validate

__all__ = ["Blocked", "Guard"]
MAX_USD = 1e9


class Blocked(NamedTuple):
    """What a "blocked" callback is given. `spent_usd` is real, whatever retries weigh."""

    agent: str
    tool: str
    key: str  # "tool_usd" or "agent_usd"
    ceiling_usd: float
    spent_usd: float
    estimate_usd: float
    retry: int  # which retry was refused, or 0 for a first call


class _Claim(NamedTuple):
    nanos: int
    at: float


class _Use:
    """One agent's use of one tool."""

    def __init__(self) -> None:
        self.spent = 0
        self.surcharges = 0
        self.last_cost = 0
        self.last_estimate = 0
        self.retries = 0
        self.retrying = False  # the next call to be recorded is a retry
        self.claims: dict[object, _Claim] = {}  # calls that were allowed and are not yet recorded


class Guard:
    """Ceilings in dollars on each agent, and on each tool within an agent. Thread-safe.

    `tool_usd` is one amount for every tool, or a mapping such as `{"search": 2, "mcp__*": "25%"}`.
    None lifts a ceiling. `retry_surcharge` defaults to the default preset's, and `prices` is the
    policy's section of that name.
    """

    def __init__(
        self,
        tool_usd: float | Mapping[str, float | str] | None = 2,
        agent_usd: float | None = 10,
        retry_surcharge: float | None = None,
        prices: Mapping[str, Any] | None = None,
    ) -> None:
        self._agent_ceiling = None if agent_usd is None else nanos(_amount("agent_usd", agent_usd))
        rules: dict[str, Any] = {}
        if retry_surcharge is not None:
            rules["retry_surcharge"] = _amount("retry_surcharge", retry_surcharge)
        if isinstance(tool_usd, Mapping):
            rules["tool_usd"] = dict(tool_usd)
        elif tool_usd is not None:
            rules["tool_usd"] = {"*": _amount("tool_usd", tool_usd)}
        self._policy = _validated({"ceilings": rules, "prices": dict(prices or {})})
        self._uses: defaultdict[str, defaultdict[str, _Use]] = defaultdict(
            lambda: defaultdict(_Use)
        )
        self._callbacks: list[Callable[[Blocked], object]] = []
        self._lock = threading.Lock()

    def can_call(self, agent: str, tool: str, estimate_usd: float) -> bool:
        """Whether a call fits under both ceilings.

        A yes holds the estimate against other threads and tasks until the call is recorded or
        released, or for 15 minutes. It is never held against the one that asked.
        """
        estimate = nanos(_amount("estimate_usd", estimate_usd))
        estimate += tools.fee(self._policy.prices, tool)
        with self._lock:
            self._uses[agent][tool].last_estimate = estimate
            blocked = self._claim(agent, tool, estimate, retry=0)
        return self._answer(blocked)

    def record(self, agent: str, tool: str, model: str, usage: object) -> float:
        """Add a response's cost, from an Anthropic or OpenAI usage object, and return it."""
        rates = self._policy.prices
        if price_list.basis(model or "", rates) == "assumed":
            raise ValueError(
                f"There is no price for the model {model!r}. Give it in dollars per million tokens:"
                f" Guard(prices={{'models': {{{model!r}: {{'input': 3, 'output': 15}}}}}})"
            )
        cost = tools.fee(self._policy.prices, tool)
        for request in _requests(model, usage):
            request.at = time.time()
            cost += price_list.cost(request, rates)
        with self._lock:
            use = self._uses[agent][tool]
            use.spent, use.last_cost = use.spent + cost, cost
            use.retries, use.retrying = use.retries if use.retrying else 0, False
            # Where this caller asked for nothing, the call was handed over by one that did.
            if use.claims.pop(_caller(), None) is None and use.claims:
                del use.claims[next(iter(use.claims))]
        return to_usd(cost)

    def should_retry(self, agent: str, tool: str) -> bool:
        """Whether a failed call may be made again. A yes counts as a retry, and holds its estimate.

        The k-th retry is expected to cost what the last call did, and weighs 1 + k × the surcharge.
        """
        with self._lock:
            use = self._uses[agent][tool]
            blocked = self._claim(agent, tool, use.last_cost or use.last_estimate, use.retries + 1)
        return self._answer(blocked)

    def release(self, agent: str, tool: str) -> None:
        """Give up what this thread or task holds for a call that it will not record."""
        with self._lock:
            self._uses[agent][tool].claims.pop(_caller(), None)

    def spent_usd(self, agent: str | None = None, tool: str | None = None) -> float:
        """The real spend, in all or of one agent, one tool, or one tool within one agent."""
        with self._lock:
            agents = [uses for name, uses in self._uses.items() if agent in (None, name)]
            uses = [use for each in agents for name, use in each.items() if tool in (None, name)]
            return to_usd(sum(use.spent for use in uses))

    def on(self, event: Literal["blocked"], callback: Callable[[Blocked], object]) -> None:
        """Have `callback` told of each refusal, in the thread that asked."""
        if event != "blocked":
            raise ValueError(f"There is no event {event!r}. The only one is 'blocked'.")
        if not callable(callback):
            raise TypeError(f"callback must be a function, not {callback!r}.")
        with self._lock:
            self._callbacks = [*self._callbacks, callback]

    def _claim(self, agent: str, tool: str, estimate: int, retry: int) -> Blocked | None:
        rules, caller, now = self._policy.ceilings, _caller(), time.monotonic()
        uses = self._uses[agent]
        use, extra = uses[tool], tools.surcharge(estimate, retry, rules.retry_surcharge)
        use.claims.pop(caller, None)
        for each in uses.values():
            each.claims = {
                who: c
                for who, c in each.claims.items()
                if now - c.at < reservations.LIFETIMES[Stage.IN_FLIGHT]
            }
        tool_ceiling = tools.tightest(rules.tool_usd, tool, self._agent_ceiling)
        for key, ceiling, covered in (
            ("tool_usd", tool_ceiling, [use]),
            ("agent_usd", self._agent_ceiling, [*uses.values()]),
        ):
            if ceiling is None:
                continue
            spent = sum(each.spent for each in covered)
            held = (c.nanos for each in covered for who, c in each.claims.items() if who != caller)
            weight = spent + (sum(each.surcharges for each in covered) if retry else 0)
            allowance = Allowance(CeilingKey.TOOL, ceiling, weight, sum(held), estimate + extra)
            if not allowance.fits():
                limit_usd, spent_usd = to_usd(ceiling), to_usd(spent)
                return Blocked(agent, tool, key, limit_usd, spent_usd, to_usd(estimate), retry)
        use.claims[caller] = _Claim(estimate, now)
        if retry:
            use.retries, use.retrying, use.surcharges = retry, True, use.surcharges + extra
        return None

    def _answer(self, blocked: Blocked | None) -> bool:
        """Outside the lock, so that a callback can ask the guard in its turn."""
        if blocked:
            for callback in self._callbacks:
                callback(blocked)
        return blocked is None


def _caller() -> object:
    """The running asyncio task, or else the thread. A thread's number is reused, so not that."""
    try:
        return sys.modules["asyncio"].current_task() or threading.current_thread()
    except (KeyError, AttributeError, RuntimeError):  # not imported, not yet in full, or no loop
        return threading.current_thread()


def _amount(name: str, value: float) -> float:
    if not (isinstance(value, SupportsFloat) and 0 <= float(value) <= MAX_USD):
        raise ValueError(f"{name} must be a finite number from 0 to a billion, not {value!r}.")
    return float(value)


def _validated(sections: dict[str, Any]) -> Policy:
    try:
        return Policy.model_validate(validate(sections).model_dump())
    except OrstrumError as error:
        raise ValueError(str(error)) from None


class _Fields:
    """An SDK's object or a mapping, read as the JSON that it stands for."""

    def __init__(self, source: object) -> None:
        self.source = source

    def get(self, key: str) -> object:
        source = self.source
        value = source.get(key) if isinstance(source, Mapping) else getattr(source, key, None)
        if isinstance(value, list):
            return [_Fields(item) for item in value]
        return value if value is None or isinstance(value, str | int | float) else _Fields(value)


def _requests(model: str, usage: object) -> list[Request]:
    fields = cast("Json", _Fields(usage))
    if all(fields.get(key) is None for key in ("input_tokens", "output_tokens", "prompt_tokens")):
        raise ValueError(f"This {type(usage).__name__} holds no token counts. Pass response.usage.")
    try:
        if openai.is_usage(fields):
            return [openai.request(model, fields)]
        return anthropic.requests(model, fields)
    except (ValueError, TypeError, OverflowError):
        raise ValueError("Each token count in usage must be from 0 to a billion.") from None
