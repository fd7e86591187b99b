"""Loading and saving the state of sessions, their agents and their accounts."""

from __future__ import annotations

import json
import time
from dataclasses import asdict

from orstrum.core.state import Account, Agent, Session
from orstrum.core.usage.readings import DAY
from orstrum.policy.discover import Pin, Places
from orstrum.store.database import encode, storable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    from orstrum.store.database import Database

    Record = TypeVar("Record", Account, Agent, Session)


class Stored:
    """A session that hooks have seen."""

    def __init__(self, id: str, host: str, account: str, pin: Pin) -> None:
        self.id = id
        self.host = host
        self.account = account
        self.pin = pin
        self.seen_at = 0.0
        self.state = Session()
        # For each transcript: its size when last read, and until when to keep looking at it.
        self.followed: dict[str, list[float]] = {}

    def is_recent(self) -> bool:
        return time.time() - self.seen_at < DAY

    def is_open(self) -> bool:
        """A session that was killed never says that it has ended, and so lapses after a day."""
        return self.is_recent() and not self.state.ended


def load(db: Database, id: str) -> Stored | None:
    row = db.execute(
        "SELECT host, account, pin, seen_at, state, followed FROM sessions"
        " WHERE id = ? AND pin IS NOT NULL",
        (id,),
    ).fetchone()
    if row is None:
        return None
    stored = Stored(id, row[0], row[1], _pin(row[2]))
    stored.seen_at, stored.followed = row[3], json.loads(row[5])
    _restore(stored.state, row[4:])
    return stored


def save(db: Database, stored: Stored) -> None:
    db.execute(
        "INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET"
        " seen_at = excluded.seen_at, pin = excluded.pin, state = excluded.state,"
        " followed = excluded.followed, directory = excluded.directory,"
        " host = excluded.host, account = excluded.account",
        (
            stored.id,
            stored.host,
            stored.account,
            storable(stored.pin.places.directory),
            stored.seen_at,
            encode(asdict(stored.pin)),
            encode(vars(stored.state)),
            encode(stored.followed),
        ),
    )


def latest(db: Database) -> list[tuple[str, str]]:
    """The id and directory of each session that hooks have seen, the most recent first."""
    query = "SELECT id, directory FROM sessions WHERE seen_at ORDER BY seen_at DESC"
    return db.execute(query).fetchall()


def starting_with(db: Database, prefix: str) -> list[str]:
    query = "SELECT id FROM sessions WHERE substr(id, 1, length(:prefix)) = :prefix"
    return [id for (id,) in db.execute(query, {"prefix": storable(prefix)})]


def load_agent(db: Database, session: str, name: str) -> Agent:
    query = "SELECT state FROM agents WHERE session = ? AND name = ?"
    return _restore(Agent(), db.execute(query, (session, name)).fetchone())


def save_agent(db: Database, session: str, name: str, agent: Agent) -> None:
    db.execute(
        "INSERT INTO agents (session, name, state) VALUES (?, ?, ?)"
        " ON CONFLICT (session, name) DO UPDATE SET state = excluded.state",
        (session, name, encode(vars(agent))),
    )


def load_account(db: Database, id: str) -> Account:
    row = db.execute("SELECT state FROM accounts WHERE id = ?", (id,)).fetchone()
    return _restore(Account(), row)


def save_account(db: Database, id: str, account: Account) -> None:
    db.execute("INSERT OR REPLACE INTO accounts VALUES (?, ?)", (id, encode(vars(account))))


def _pin(text: str) -> Pin:
    fields = json.loads(text)
    return Pin(**{**fields, "places": Places(**fields["places"])})


def _restore(record: Record, row: tuple[str, ...] | None) -> Record:
    if row:
        vars(record).update(json.loads(row[0]))
    return record
