"""Finding the requests that were recorded at another price than today's, and correcting them."""

from __future__ import annotations

from orstrum.core import prices
from orstrum.store import ledger
from orstrum.store.database import storable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Note
    from orstrum.core.policy import Prices
    from orstrum.store.database import Database

AT_PRICE = "FROM pricings JOIN agents ON agents.id = agent WHERE model = ? AND price = ?"


def outdated_sessions(db: Database, rates: Prices) -> list[str]:
    found = (db.execute(f"SELECT session {AT_PRICE}", pair) for pair in _outdated(db, rates))
    return sorted({session for rows in found for (session,) in rows})


def reprice(db: Database, session: str, rates: Prices) -> list[Note]:
    writer = ledger.Writer(db, rates, "", "")
    for model, price in _outdated(db, rates):
        query = f"SELECT agent {AT_PRICE} AND session = ?"
        for (agent,) in db.execute(query, (model, price, storable(session))).fetchall():
            delete = "DELETE FROM pricings WHERE model = ? AND price = ? AND agent = ?"
            db.execute(delete, (model, price, agent))
            keys = "SELECT key FROM requests WHERE agent = ? AND model = ?"
            writer.rewrite([key for (key,) in db.execute(keys, (agent, model))])
    return writer.notes("repriced")


def _outdated(db: Database, rates: Prices) -> list[tuple[str, str]]:
    """A price that was once known stands, rather than give way to an assumed one."""
    return [
        (model, price)
        for model, price in db.execute("SELECT DISTINCT model, price FROM pricings")
        if prices.source(model, rates) not in (price, "assumed")
    ]
