"""Opening the one SQLite database, and setting it aside when it is damaged."""

from __future__ import annotations

# The same classes as in sqlite3, whose adapters for dates would take a twentieth of a step to load.
import _sqlite3 as sqlite3
import json
import os
import time

from orstrum import paths

SCHEMA_VERSION = 2
BUSY_SECONDS = 8
LOG_BYTES = 2**20

_left_open: list[Database] = []

# The default encoder pads with spaces, and json.dumps would build a new one for every call.
encode = json.JSONEncoder(separators=(",", ":")).encode


class Database(sqlite3.Connection):
    """`with db.writing():` is one transaction, and `with database.connect() as db:` closes."""

    lingers = False  # the process is about to exit, and another will open the database soon

    def __enter__(self) -> Database:
        return self

    def __exit__(self, *exception: object) -> None:  # type: ignore[override]
        # Closing folds the log into the file, which takes four disk syncs. A commit is safe in the
        # log, so steps share that cost. A long log, though, would slow the next open.
        if self.lingers and os.path.getsize(location() + "-wal") < LOG_BYTES:
            _left_open[:] = [self]
        else:
            self.close()

    def writing(self) -> Transaction:
        return Transaction(self)


class Transaction:
    def __init__(self, db: Database) -> None:
        self.db = db

    def __enter__(self) -> None:
        self.db.execute("BEGIN IMMEDIATE")

    def __exit__(self, kind: object, *rest: object) -> None:
        if kind is None:
            self.db.commit()
        else:
            self.db.rollback()


def location() -> str:
    return os.path.join(paths.state_dir(), "orstrum.db")


def connect() -> Database:
    path = location()
    if os.path.exists(path):
        db = _open(path)
        if db.execute("PRAGMA user_version").fetchone()[0] == SCHEMA_VERSION:
            return db
        db.close()
    from orstrum.store import schema

    schema.migrate(path)
    return _open(path)


def _open(path: str) -> Database:
    db = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, factory=Database)
    db.execute("PRAGMA synchronous = NORMAL")
    return db


def is_damage(error: BaseException) -> bool:
    # SQLite's "malformed" and "not a database" are the only errors of the base class itself.
    return type(error) is sqlite3.DatabaseError or (
        isinstance(error, sqlite3.OperationalError) and "no such table" in str(error)
    )


def identity() -> int | None:
    """Tells the database of this moment from one that replaces it."""
    return os.stat(location()).st_ino if os.path.exists(location()) else None


def set_aside(damaged: int | None) -> str | None:
    """Rename the damaged database and return its new path, unless another hook was first."""
    from orstrum.store import schema

    path = location()
    with schema.lock(path):
        if identity() != damaged:
            return None
        target = f"{path}.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
        for suffix in ("-wal", "-shm", ""):
            if os.path.exists(path + suffix):
                os.rename(path + suffix, target + suffix)
    return target


def storable(text: str) -> str:
    """SQLite refuses the lone surrogates that JSON and undecodable file names can hold."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
