"""Appending to the audit trail, in which each event's hash covers the one before."""

from collections.abc import Iterable, Sequence

from orstrum import __version__
from orstrum.core.model.audit import AuditEvent
from orstrum.core.model.digest import digest
from orstrum.core.pricing import prices
from orstrum.store.database import Database, encode, storable

HASH_BYTES = 16


def append(
    db: Database, events: Iterable[AuditEvent], *, policy: str, now: float, duration: float
) -> None:
    """Add events within the caller's transaction, so that they commit with what they explain."""
    head = db.execute("SELECT hash FROM audit ORDER BY seq DESC LIMIT 1").fetchone()
    previous = head[0] if head else b""
    rows = []
    for seq, event in enumerate(events, start=last_number(db) + 1):
        fields = (
            seq,
            round(now * 1000),
            event.session,
            event.agent,
            event.type,
            event.decision,
            storable(event.reason),
            encode(event.inputs),
            None if event.measured_at is None else round(event.measured_at * 1000),
            policy,
            prices.AS_OF,
            __version__,
            event.cost,
            event.total,
            event.ceiling,
            round(duration * 1e6),
        )
        previous = link(previous, fields)
        rows.append((*fields, previous))
    db.executemany(f"INSERT INTO audit VALUES ({', '.join('?' * 17)})", rows)


def link(previous: bytes, fields: Sequence[object]) -> bytes:
    """The hash of an event: of the hash before it, and of its other columns in order."""
    return bytes.fromhex(digest(previous.hex() + encode(fields), HASH_BYTES))


def last_number(db: Database) -> int:
    row = db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'audit'").fetchone()
    return int(row[0]) if row else 0
