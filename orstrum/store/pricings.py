"""Finding the requests that were recorded at another price than today's, and correcting them."""

from __future__ import annotations

from orstrum.core import prices
from orstrum.store import ledger
from orstrum.store.database import storable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Note
    from orstrum.core.model.policy import Prices
    from orstrum.store.database import Database

    Pricing = tuple[str, str]  # a model, and the source of a price at which it was recorded

AT_PRICE = "model = ? AND price = ?"


def outdated(db: Database, rates: Prices) -> list[Pricing]:
    """A price that was once known stands, rather than give way to an assumed one."""
    return [
        (model, price)
        for model, price in db.execute("SELECT DISTINCT model, price FROM pricings")
        if prices.source(model, rates) not in (price, "assumed")
    ]


def sessions_at(db: Database, pricings: list[Pricing]) -> list[str]:
    query = f"SELECT session FROM pricings JOIN agents ON id = agent WHERE {AT_PRICE}"
    return sorted({session for each in pricings for (session,) in db.execute(query, each)})


def reprice(db: Database, session: str, pricings: list[Pricing], rates: Prices) -> list[Note]:
    writer = ledger.Writer(db, rates, "", "")
    agents = db.execute("SELECT id FROM agents WHERE session = ?", (storable(session),))
    for (agent,) in agents.fetchall():
        for model, price in pricings:
            delete = f"DELETE FROM pricings WHERE {AT_PRICE} AND agent = ?"
            if db.execute(delete, (model, price, agent)).rowcount:
                keys = "SELECT key FROM requests WHERE agent = ? AND model = ?"
                writer.rewrite([key for (key,) in db.execute(keys, (agent, model))])
    return writer.notes("repriced")
