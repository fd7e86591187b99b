"""Opening the one SQLite database, and creating or migrating it on the way."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from orstrum import paths
from orstrum.deferred import filelock
from orstrum.errors import OrstrumError
from orstrum.posix import signals
from orstrum.store import schema, upgrade

SCHEMA_VERSION = len(schema.MIGRATIONS)
BUSY_SECONDS = 8
LOCK_SECONDS = 25  # a migration or a salvage of a long history takes a while
JOURNALS = ("-wal", "-shm")
# Before Python 3.11, only its text shows the kind of an OperationalError.
SIGNS_OF_DAMAGE = ("no such table", "unsupported file format", "Could not decode", "malformed JSON")

# The default encoder pads with spaces.
encode = json.JSONEncoder(separators=(",", ":")).encode


class Lost(sqlite3.DatabaseError):
    """The database was "emptied" or "deleted". SQLite would begin a new one without a word."""


class Altered(ValueError):
    """A row that is found by its hash is missing, or no longer has that hash."""


class Database(sqlite3.Connection):
    """`with db.writing():` is one transaction, and `with database.connect() as db:` closes."""

    def __enter__(self) -> Database:
        return self

    def __exit__(self, *exception: object) -> None:  # type: ignore[override]
        self.close()

    @contextmanager
    def writing(self) -> Iterator[None]:
        with signals.unsuspended():
            self.execute("BEGIN IMMEDIATE")
            try:
                yield
                self.commit()
            except BaseException:
                self.rollback()
                raise

    def freeze(self) -> None:
        """Make every later read see this moment, while other connections go on writing."""
        self.execute("BEGIN")

    def set_cache(self, kilobytes: int) -> None:
        self.execute(f"PRAGMA cache_size = -{kilobytes}")


def location() -> str:
    return f"{paths.state_dir()}/orstrum.db"


def connect() -> Database:
    file = Path(location())
    if file.exists() and file.stat().st_size:
        db = open_file(file)
        if is_current(db):
            return db
        db.close()
    with lock():
        _prepare(file)
    return open_file(file)


def is_current(db: Database) -> bool:
    return _version(db) == SCHEMA_VERSION


def open_file(file: Path) -> Database:
    """Open a database as it is. A missing file is an error, and is not created."""
    uri = f"{as_uri(file)}?mode=rw"
    db = sqlite3.connect(
        uri,
        uri=True,
        timeout=BUSY_SECONDS,
        isolation_level=None,
        factory=Database,
        check_same_thread=False,  # the server lends a connection to one thread after another
    )
    try:
        db.execute("PRAGMA synchronous = NORMAL")
    except sqlite3.Error:
        db.close()
        raise
    return db


def as_uri(file: Path) -> str:
    """From Python 3.14 on, `Path.as_uri` loads the whole of the HTTP client."""
    return f"file://{quote(bytes(file.absolute()))}"


@contextmanager
def lock() -> Iterator[None]:
    """Let one process at a time create, migrate or replace the database."""
    Path(paths.state_dir()).mkdir(mode=0o700, parents=True, exist_ok=True)
    file_lock = filelock.FileLock(f"{location()}.lock", timeout=LOCK_SECONDS, mode=0o600)
    try:
        with signals.unsuspended(), file_lock:
            yield
    except filelock.Timeout:
        raise sqlite3.OperationalError("database is locked") from None  # as SQLite says of its own


@contextmanager
def drafting(version: int) -> Iterator[tuple[Database, Path]]:
    """An empty database beside the real one, for the holder of the lock to fill and rename."""
    draft = Path(f"{location()}.new")
    _remove(draft)
    try:
        draft.touch(mode=0o600)
        with closing(open_file(draft)) as db:
            migrate(db, version)
            yield db, draft
    finally:
        _remove(draft)


def adopt(db: Database, draft: Path) -> None:
    """Close a draft, and make it the database."""
    db.execute("PRAGMA journal_mode = WAL")
    db.close()
    draft.replace(location())
    _witness().touch(mode=0o600)


def migrate(db: Database, version: int) -> None:
    upgrade.register(db)
    for number in range(_version(db) + 1, version + 1):
        script = schema.MIGRATIONS[number - 1]
        db.executescript(f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {number}; COMMIT")


def is_damage(error: BaseException) -> bool:
    # SQLite's "malformed" and "not a database" are the only errors of the base class itself.
    if type(error) in (sqlite3.DatabaseError, Lost, Altered):
        return True
    return isinstance(error, sqlite3.OperationalError) and str(error).startswith(SIGNS_OF_DAMAGE)


def identity() -> int | None:
    """Tells the database of this moment from one that replaces it."""
    try:
        return Path(location()).stat().st_ino
    except OSError:
        return None


def storable(text: str) -> str:
    """SQLite refuses the lone surrogates that JSON and undecodable file names can hold."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _prepare(file: Path) -> None:
    if not file.exists():
        if _witness().exists() or Path(f"{file}-wal").exists():
            raise Lost("deleted")
        with drafting(SCHEMA_VERSION) as (db, draft):
            adopt(db, draft)
        return
    if not file.stat().st_size:  # opening it would delete its log, which may still hold rows
        raise Lost("emptied")
    with open_file(file) as db:
        version = _version(db)
        if version < 1:
            raise Lost("emptied")
        if version > SCHEMA_VERSION:
            raise OrstrumError(f"{file} was written by a newer Orstrum. Upgrade this one.")
        db.execute("PRAGMA journal_mode = WAL")
        migrate(db, SCHEMA_VERSION)
    _witness().touch(mode=0o600)


def _version(db: Database) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _witness() -> Path:
    """This empty file shows that there has been a database, so that its deletion is noticed."""
    return Path(f"{location()}.made")


def _remove(file: Path) -> None:
    for suffix in ("-journal", *JOURNALS, ""):
        Path(f"{file}{suffix}").unlink(missing_ok=True)
