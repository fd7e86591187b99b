"""The sums that the rules ask of the ledger. None reads more as history grows."""

from __future__ import annotations

from orstrum.core.usage.readings import HOUR
from orstrum.store import ledger

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.model.request import Request
    from orstrum.store.database import Database

RECENT_REQUESTS = 5
BY_AGENT = "FROM agents JOIN tool_spend ON agent = id WHERE session = ?"
# CROSS JOIN makes SQLite start from the index on time.
BY_TIME = "FROM requests CROSS JOIN agents ON agents.id = agent"


class Spend:
    """The ledger as one session sees it. It keeps its answers, so make one per event."""

    def __init__(self, db: Database, session: str, account: str) -> None:
        self.db, self.session, self.account = db, session, account
        self._agents: dict[str, tuple[int, int]] | None = None
        self._recent: dict[str, list[Request]] = {}

    def agents(self) -> dict[str, tuple[int, int]]:
        if self._agents is None:
            query = f"SELECT name, sum(nanos), sum(requests) {BY_AGENT} GROUP BY name"
            self._agents = {row[0]: row[1:] for row in self.db.execute(query, (self.session,))}
        return self._agents

    def tools(self, agent: str) -> dict[str, int]:
        query = f"SELECT tool, nanos {BY_AGENT} AND name = ? AND tool != ''"
        return dict(self.db.execute(query, (self.session, agent)))

    def recent(self, agent: str) -> list[Request]:
        if agent not in self._recent:
            self._recent[agent] = ledger.recent(self.db, self.session, agent, RECENT_REQUESTS)
        return self._recent[agent]

    def session_since(self, start: float) -> int:
        return self._sum(
            f"SELECT sum(nanos) {BY_TIME} WHERE at > ? AND session = ?", start, self.session
        )

    def plan_since(self, start: float) -> int:
        hour = start // HOUR + 1
        return self._sum(
            f"SELECT sum(nanos) {BY_TIME} CROSS JOIN sessions ON sessions.id = session"
            " WHERE at > ? AND at < ? AND plan AND account = ?",
            *(start, hour * HOUR, self.account),
        ) + self._sum(
            "SELECT sum(plan_nanos) FROM hourly_spend WHERE hour >= ? AND account = ?",
            *(hour, self.account),
        )

    def machine_since(self, start: float) -> int:
        hour = start // HOUR + 1
        return self._sum(
            "SELECT sum(nanos) FROM requests WHERE at > ? AND at < ?", start, hour * HOUR
        ) + self._sum("SELECT sum(nanos) FROM hourly_spend WHERE hour >= ?", hour)

    def machine_reaches(self, start: float, amount: int) -> float:
        reached = start
        query = "SELECT at, nanos FROM requests WHERE at > ? ORDER BY at"
        for at, nanos in self.db.execute(query, (start,)):
            reached, amount = at, amount - nanos
            if amount < 0:
                break
        return reached

    def _sum(self, query: str, *values: object) -> int:
        return self.db.execute(query, values).fetchone()[0] or 0
