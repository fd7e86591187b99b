"""How far each transcript has been read. A cursor commits with the spend that it passed."""

import json
import sqlite3
from typing import Any

from orstrum.store.database import Database, encode, storable


def load(db: Database, path: str) -> tuple[int, dict[str, Any]]:
    """The position, and what the host's reader asked to remember of the lines before it."""
    query = "SELECT position, memo FROM cursors WHERE path = ?"
    row = db.execute(query, (storable(path),)).fetchone()
    return (row[0], json.loads(row[1])) if row else (0, {})


def positions(db: Database) -> dict[str, int]:
    """Every position, by its path as `storable` spells it."""
    return dict(db.execute("SELECT path, position FROM cursors"))


def served(db: sqlite3.Connection) -> list[tuple[str, str]]:
    """Each host and config directory that a session has been seen in."""
    return db.execute("SELECT DISTINCT host, account FROM sessions").fetchall()


def has_imported(db: Database) -> bool:
    """Whether a history import has ever run to its end."""
    return db.execute("SELECT 1 FROM imports").fetchone() is not None


def note_import(db: Database, now: float) -> None:
    db.execute("INSERT OR REPLACE INTO imports VALUES (1, ?)", (now,))


def skipped(db: Database) -> int:
    return int(db.execute("SELECT total(skipped) FROM cursors").fetchone()[0])


def save(
    db: Database, path: str, start: int, position: int, memo: dict[str, Any], skipped: int
) -> None:
    """Note a read from `start`, in which `skipped` lines could not be understood."""
    db.execute(
        "INSERT INTO cursors VALUES (:path, :position, :memo, :skipped)"
        " ON CONFLICT (path) DO UPDATE"
        " SET position = :position, memo = :memo, skipped = CASE :start"
        " WHEN 0 THEN :skipped WHEN position THEN skipped + :skipped ELSE skipped END",
        {
            "path": storable(path),
            "start": start,
            "position": position,
            "memo": encode(memo),
            "skipped": skipped,
        },
    )
