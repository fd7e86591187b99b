"""Putting a failure into words, and keeping a log of those that are bugs."""

from __future__ import annotations

import json
import sqlite3
import traceback
from pathlib import Path

from msgspec import Struct

from orstrum import paths, variables
from orstrum.core.model.text import plain
from orstrum.errors import OrstrumError
from orstrum.invocation import Invocation
from orstrum.store import bug_log, database

# SQLite reports a mistake in a statement with the same class as these troubles of its file.
STORAGE_TROUBLES = ("disk", "readonly", "unable to open", "locking protocol", "permission")
IN_SANDBOX = (
    "This command runs in an agent's sandbox, which keeps it from Orstrum's state. The hooks are"
    " not affected. Run it in a terminal, or type it at the agent's prompt."
)


class Diagnosis(Struct, frozen=True):
    cause: str  # quotes no input, and so is fit to be stored
    remedy: str

    def __str__(self) -> str:
        return f"Orstrum cannot work: {self.cause}. To restore it, {self.remedy}."


def diagnose(error: Exception) -> Diagnosis:
    """Explain an error. If it is a bug, its traceback goes to the log."""
    state = plain(paths.state_dir(), 200)
    if isinstance(error, OrstrumError):
        return Diagnosis(str(error).rstrip("."), "run orstrum doctor")
    if is_damage(error):
        how = error if isinstance(error, database.Lost) else "damaged"
        return Diagnosis(f"its database in {state} was {how}", "run orstrum doctor --repair")
    from_sqlite = str(error) if isinstance(error, sqlite3.OperationalError) else ""
    if from_sqlite.startswith("database is locked"):
        cause = f"another process holds its database in {state}"
        return Diagnosis(cause, "end or resume that process")
    if _is_storage_trouble(error):
        detail = error.strerror if isinstance(error, OSError) else from_sqlite
        remedy = "make that folder and its files writable, with space to spare"
        return Diagnosis(f"it cannot use its state in {state} ({detail})", remedy)

    bug_log.add(error)
    if isinstance(error, ImportError):
        cause = f"it cannot load {error.name or 'one of its packages'}"
        return Diagnosis(cause, "install it again and run orstrum install")
    # An exception's own text can quote the input, so only its place is given.
    frames = traceback.extract_tb(error.__traceback__)
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    remedy = f"run orstrum doctor, and report the bug with {plain(str(bug_log.location()), 300)}"
    return Diagnosis(f"it met a bug ({type(error).__name__}{place})", remedy)


def is_sandboxed(error: Exception, caller: Invocation) -> bool:
    """Whether a command has failed only because of where an agent runs it."""
    return _is_storage_trouble(error) and any(map(caller.has, variables.SANDBOXES))


def _is_storage_trouble(error: Exception) -> bool:
    if isinstance(error, sqlite3.OperationalError):
        return any(words in str(error) for words in STORAGE_TROUBLES)
    return isinstance(error, OSError)


def is_damage(error: Exception) -> bool:
    """SQLite has no checksums, so damage within a row shows only when the store parses that row."""
    if isinstance(error, json.JSONDecodeError):
        store = Path(database.__file__).parent
        frames = traceback.extract_tb(error.__traceback__)
        return any(Path(frame.filename).parent == store for frame in frames)
    return database.is_damage(error)
