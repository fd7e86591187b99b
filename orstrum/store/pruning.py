"""Dropping the audit trail's oldest events."""

from __future__ import annotations

import sqlite3
import time

from orstrum.core.model.audit import AuditEvent, AuditType
from orstrum.store import audit
from orstrum.store.database import Database
from orstrum.store.trail import PAGE_EVENTS, Progress, anchor

# Hooks wait while the file is rewritten, so that is done only where little is left to copy.
MAX_COMPACT_BYTES = 32 * 2**20


def prune(db: Database, before: float, verified: int, progress: Progress) -> int:
    """Drop the events up to the first that is not older than `before`, and return their count.

    The new anchor commits first, so the trail verifies however early the deletions are cut short.
    """
    query = "SELECT seq - 1 FROM audit WHERE seq > ? AND at_ms >= ? ORDER BY seq LIMIT 1"
    young = db.execute(query, (anchor(db).seq, before * 1000)).fetchone()
    through = min(young[0], verified) if young else verified
    # The anchor must be an event that is there, and not one that damage has taken.
    (present,) = db.execute("SELECT max(seq) FROM audit WHERE seq <= ?", (through,)).fetchone()
    through = present or 0
    with db.writing():
        dropped = max(0, through - anchor(db).seq)
        if dropped:
            hash = db.execute("SELECT hash FROM audit WHERE seq = ?", (through,)).fetchone()[0]
            inputs = {"through": through, "hash": hash.hex(), "events": dropped}
            note = AuditEvent(
                AuditType.PRUNE, "pruned", f"The events up to {through} were dropped.", inputs
            )
            audit.append(db, [note], policy="", now=time.time(), duration=0)
    delete = "DELETE FROM audit WHERE seq IN (SELECT seq FROM audit WHERE seq <= ? LIMIT ?)"
    deleted = 0
    began = time.perf_counter()
    while db.execute(delete, (through, PAGE_EVENTS)).rowcount == PAGE_EVENTS:
        # The lock is free half of the time, so a waiting hook soon gets its turn.
        time.sleep(time.perf_counter() - began)
        deleted += PAGE_EVENTS
        progress(deleted / max(dropped, 1))
        began = time.perf_counter()
    return dropped


def compact(db: Database) -> int:
    """Give free space back where that is quick, and return the bytes. Otherwise it is reused."""
    pages, free, page_bytes = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    if not free or (pages - free) * page_bytes > MAX_COMPACT_BYTES:
        return 0
    try:
        db.execute("VACUUM")
    except sqlite3.OperationalError:  # it needs room for a copy, and the prune stands without it
        return 0
    db.execute("PRAGMA wal_checkpoint(PASSIVE)")
    return int(max(0, pages - db.execute("PRAGMA page_count").fetchone()[0]) * page_bytes)
