"""Writing a great deal, in turns short enough that no hook waits for one."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from orstrum.store.database import Database

# The rows in a transaction, the rest after it as a share of its time, and the log's pages between
# checkpoints. A hook would do the checkpoint itself at 1,000.
ALONE, BESIDE_HOOKS = (4000, 0.05, 2500), (300, 1.5, 500)


class Pace:
    """The size of each transaction, and the rest after it in which a waiting hook gets its turn."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self._set(*ALONE)
        self.rested_at = 0.0
        self.version = self._version()

    @contextmanager
    def writing(self) -> Iterator[float]:
        time.sleep(max(0, self.rested_at - time.perf_counter()))
        with self.db.writing():
            began = time.perf_counter()
            yield began
        ended = time.perf_counter()
        if self._version() != self.version:  # someone else has written, so a session is at work
            self._set(*BESIDE_HOOKS)
        self.rested_at = ended + (ended - began) * self.rest_share

    def _set(self, rows: int, rest_share: float, log_pages: int) -> None:
        self.rows, self.rest_share = rows, rest_share
        self.db.execute(f"PRAGMA wal_autocheckpoint = {log_pages}")

    def _version(self) -> int:
        return int(self.db.execute("PRAGMA data_version").fetchone()[0])
