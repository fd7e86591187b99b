"""The points of the plan's week that each session has used."""

from collections.abc import Sequence

from orstrum.core.model.ceiling import Scope
from orstrum.core.model.window import Share
from orstrum.store.database import Database
from orstrum.store.ledger_sums import FAMILY


class StoredShares:
    def __init__(self, db: Database, session: str, account: str) -> None:
        self._db = db
        self._session = session
        self._account = account

    def of(self, scope: Scope) -> Share:
        query = (
            f"{FAMILY} SELECT total(points), total(unshared) FROM week_shares"
            " WHERE session IN family"
        )
        points, unshared = self._db.execute(query, {"owner": scope.owner}).fetchone()
        return Share(points, int(unshared))

    def draw(self, nanos: int) -> None:
        self._db.execute(
            "INSERT INTO week_shares VALUES (?, ?, 0, ?)"
            " ON CONFLICT (session) DO UPDATE SET unshared = unshared + excluded.unshared",
            (self._session, self._account, nanos),
        )

    def unshared(self) -> int:
        query = "SELECT total(unshared) FROM week_shares WHERE account = ? AND unshared"
        return int(self._db.execute(query, (self._account,)).fetchone()[0])

    def share_out(self, points: float) -> None:
        self._db.execute(
            "UPDATE week_shares SET points = points + 1.0 * :points * unshared / :whole,"
            " unshared = 0 WHERE account = :account AND unshared",
            {"points": points, "whole": self.unshared(), "account": self._account},
        )


def points(db: Database, sessions: Sequence[str]) -> float | None:
    """What these sessions have used together, or None if no week was measured while they ran."""
    query = "SELECT points FROM week_shares WHERE session = ?"
    rows = [row for session in sessions for row in db.execute(query, (session,))]
    return sum(each for (each,) in rows) if rows else None
