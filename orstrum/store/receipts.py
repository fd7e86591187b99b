"""The verdicts of the latest events, so that a repeated event gets its verdict and changes nothing.

A verdict can quote a command or an output, and Orstrum stores neither. So each verdict is encrypted
with its event's id, which is random, is known only to the caller, and is itself never stored.
"""

import hashlib
import json

from msgspec import to_builtins

from orstrum.core.model.notification import Notification
from orstrum.core.model.verdict import Action, Verdict, Wait
from orstrum.store.database import Database

KEPT = 1000  # a repeat follows within seconds
# A reply is made from these. The findings are already in the audit trail.
_FIELDS = (
    "action",
    "reason",
    "wait",
    "stop_ignored",
    "refresh_usage",
    "for_agent",
    "for_user",
    "model",
    "effort",
    "compact_tokens",
    "alert",
    "notifications",
)


def load(db: Database, event_id: str) -> Verdict | None:
    query = "SELECT verdict FROM receipts WHERE event = ?"
    row = db.execute(query, (_digest(event_id),)).fetchone()
    if row is None:
        return None
    fields = json.loads(_cipher(event_id, row[0]))
    notifications = [Notification(**each) for each in fields.pop("notifications", ())]
    verdict = Verdict(**fields, notifications=notifications)
    verdict.action = Action(verdict.action) if verdict.action else None
    verdict.wait = Wait(verdict.wait) if verdict.wait else None
    return verdict


def save(db: Database, event_id: str, verdict: Verdict) -> None:
    fields = {name: value for name in _FIELDS if (value := getattr(verdict, name))}
    row = (_digest(event_id), _cipher(event_id, json.dumps(fields, default=to_builtins).encode()))
    added = db.execute("INSERT INTO receipts (event, verdict) VALUES (?, ?)", row)
    db.execute("DELETE FROM receipts WHERE rowid <= ? - ?", (added.lastrowid, KEPT))


def _digest(event_id: str) -> bytes:
    return hashlib.sha256(f"name {event_id}".encode()).digest()[:16]


def _cipher(event_id: str, data: bytes) -> bytes:
    """Encrypt or decrypt, with a key stream that serves only this one event."""
    stream = hashlib.shake_256(f"key {event_id}".encode()).digest(len(data))
    return bytes(byte ^ key for byte, key in zip(data, stream, strict=True))
