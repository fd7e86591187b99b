"""Databases for work that must change nothing."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from orstrum.store import cursors, database
from orstrum.store.database import Database


def empty() -> Database:
    """A private database with all the tables, which vanishes when it is closed."""
    db = sqlite3.connect("", isolation_level=None, factory=Database)
    database.migrate(db, database.SCHEMA_VERSION)
    return db


def served() -> list[tuple[str, str]]:
    """As `cursors.served`, without creating, migrating or repairing the user's database."""
    address = f"{database.as_uri(Path(database.location()))}?mode=rw"  # "ro" would leave a log
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as db:
        return cursors.served(db)
    return []
