"""Finding the requests that were recorded at another price than today's, and correcting them."""

from orstrum.core.model.audit import AuditEvent
from orstrum.core.model.policy import Prices
from orstrum.core.pricing import prices
from orstrum.store import ledger, rows
from orstrum.store.database import Database, storable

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


def binding_policy(db: Database, session: str, seen_since: float) -> str | None:
    """The hash of a session's policy, if the session has a claim to that policy's prices.

    An open session's ceilings rest on its prices, and a run that brought its own meant them.
    """
    row = db.execute(
        "SELECT json_extract(pin, '$.hash') FROM sessions WHERE id = ? AND pin IS NOT NULL AND ("
        " seen_at > ? AND NOT coalesce(json_extract(state, '$.life.ended'), 0)"
        " OR instr(json_extract(pin, '$.places.environment'), 'prices'))",
        (session, seen_since),
    ).fetchone()
    return row[0] if row else None


def reprice(db: Database, session: str, pricings: list[Pricing], rates: Prices) -> list[AuditEvent]:
    """Price a session's requests again, and return a note for each agent whose spend changes."""
    writer = rows.Writer(db, rates)
    agents = db.execute("SELECT id FROM agents WHERE session = ?", (storable(session),))
    for (agent,) in agents.fetchall():
        for model, price in pricings:
            delete = f"DELETE FROM pricings WHERE {AT_PRICE} AND agent = ?"
            if db.execute(delete, (model, price, agent)).rowcount:
                _rewrite(db, writer, agent, model)
    return [note for note in writer.notes("repriced") if note.cost]


def _rewrite(db: Database, writer: rows.Writer, agent: int, model: str) -> None:
    """Only a few rows are in memory at once."""
    query = "SELECT key FROM requests WHERE agent = ? AND model = ?"
    keys = [key for (key,) in db.execute(query, (agent, model))]
    for start in range(0, len(keys), ledger.KEYS_PER_QUERY):
        for old in rows.with_keys(db, keys[start : start + ledger.KEYS_PER_QUERY]):
            writer.change(old.request.id, old, rows.Row(old.request.copy(), old.outdated))
        writer.flush()
