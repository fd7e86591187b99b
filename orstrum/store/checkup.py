"""What `doctor` asks of the database. A check that fails raises SQLite's own error."""

import os
import sqlite3

from orstrum.store import database
from orstrum.store.database import Database

LARGE_BYTES = 64 * 2**20
LIVE_TABLES = ("accounts", "sessions", "agents", "policies", "cursors", "tool_spend")
FIRST_ERROR = "1"  # as the argument of quick_check: every table, up to the first error


def check_pages(db: Database) -> None:
    """A long history takes seconds to check, so there only the tables of live sessions are."""
    is_large = os.path.getsize(database.location()) > LARGE_BYTES
    for part in LIVE_TABLES if is_large else [FIRST_ERROR]:
        if db.execute(f"PRAGMA quick_check({part})").fetchone()[0] != "ok":
            raise sqlite3.DatabaseError


def has_log(db: Database) -> bool:
    """Whether the disk lets SQLite use its write-ahead log."""
    return bool(db.execute("PRAGMA journal_mode").fetchone()[0] == "wal")


def try_writing(db: Database) -> None:
    with db.writing():
        db.execute(f"PRAGMA user_version = {database.SCHEMA_VERSION}")
