"""A ledger in memory, for a session that is replayed."""

from array import array
from bisect import bisect_right
from collections import Counter, defaultdict

from orstrum.core.model.request import Request
from orstrum.store.ledger import shares
from orstrum.store.ledger_sums import RECENT_REQUESTS


class Tally:
    """It knows of one session, so that session stands for the account and the machine too."""

    def __init__(self) -> None:
        self._agents: dict[str, tuple[int, int]] = {}
        self._tools: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._recent: dict[str, list[Request]] = {}
        self._times = array("d", [0])
        self._totals = array("q", [0])  # the spend up to each of those times

    def add(self, request: Request) -> None:
        agent = request.agent
        spent, count = self._agents.get(agent, (0, 0))
        self._agents[agent] = spent + request.nanos, count + (not request.side)
        for tool, share in shares(request.nanos, [*request.calls.values()]):
            if tool:
                self._tools[agent][tool] += share
        if not request.side:
            self._recent[agent] = [*self.recent(agent), request][-RECENT_REQUESTS:]
        self._times.append(max(request.at, self._times[-1]))
        self._totals.append(self._totals[-1] + request.nanos)

    def agents(self) -> dict[str, tuple[int, int]]:
        return self._agents

    def tools(self, agent: str) -> dict[str, int]:
        return self._tools[agent]

    def recent(self, agent: str) -> list[Request]:
        return self._recent.get(agent, [])

    def session_since(self, start: float) -> int:
        return self._totals[-1] - self._totals[max(0, bisect_right(self._times, start) - 1)]

    plan_since = machine_since = session_since

    def machine_reaches(self, start: float, amount: int) -> float:
        before = self._totals[-1] - self.session_since(start)
        return self._times[min(bisect_right(self._totals, before + amount), len(self._times) - 1)]
