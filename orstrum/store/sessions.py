"""Loading and saving the state of sessions, their agents and their accounts."""

import time

from msgspec import Struct, field

from orstrum.core.model.units import DAY
from orstrum.core.state import AgentState, SessionState
from orstrum.core.usage.state import AccountUsage
from orstrum.policy.discover import Pin
from orstrum.store import records
from orstrum.store.database import Database, storable


class Followed(Struct, omit_defaults=True):
    """A transcript that the session's events keep reading."""

    size: int = -1  # when it was last read
    until: float | None = 0  # when to stop looking at it; None for the main agent's


class Transcripts(Struct, omit_defaults=True):
    followed: dict[str, Followed] = field(default_factory=dict)  # by path
    imported_at: float = 0  # when the history import was last started for this session

    @property
    def mains(self) -> list[str]:
        return [path for path, each in self.followed.items() if each.until is None]


class SessionRecord(Struct):
    """A session that hooks have seen."""

    id: str
    host: str
    account: str
    pin: Pin
    project: str = ""
    parent: str = ""  # the session that has started this one
    seen_at: float = 0
    state: SessionState = field(default_factory=SessionState)
    transcripts: Transcripts = field(default_factory=Transcripts)

    def is_recent(self) -> bool:
        return time.time() - self.seen_at < DAY

    def is_open(self) -> bool:
        """A session that was killed may never be seen to end, and so lapses after a day."""
        return self.is_recent() and not self.state.life.ended


def load(db: Database, id: str) -> SessionRecord | None:
    row = db.execute(
        "SELECT host, account, pin, project, parent, seen_at, state, followed FROM sessions"
        " WHERE id = ? AND pin IS NOT NULL",
        (id,),
    ).fetchone()
    if row is None:
        return None
    host, account, pin, project, parent, seen_at, state, transcripts = row
    return SessionRecord(
        id=id,
        host=host,
        account=account,
        pin=records.load(Pin, pin),
        project=project,
        parent=parent,
        seen_at=seen_at,
        state=records.load(SessionState, state),
        transcripts=records.load(Transcripts, transcripts),
    )


def save(db: Database, record: SessionRecord) -> None:
    db.execute(
        "INSERT INTO sessions (id, host, account, directory, project, parent, seen_at, pin, state,"
        " followed) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET"
        # A salvage can leave a row whose host and account were lost.
        " host = excluded.host, account = coalesce(nullif(account, ''), excluded.account),"
        " directory = excluded.directory, project = excluded.project, parent = excluded.parent,"
        " seen_at = excluded.seen_at, pin = excluded.pin, state = excluded.state,"
        " followed = excluded.followed",
        (
            record.id,
            record.host,
            record.account,
            storable(record.pin.places.directory),
            storable(record.project),
            record.parent,
            record.seen_at,
            records.dump(record.pin),
            records.dump(record.state),
            records.dump(record.transcripts),
        ),
    )


def note_activity(db: Database, record: SessionRecord, now: float) -> None:
    """Make this session the latest, even if the clock has been set back since others were seen."""
    record.seen_at = now
    query = "SELECT id FROM sessions WHERE seen_at > ? ORDER BY seen_at DESC"
    for rank, (id,) in enumerate(db.execute(query, (now,)).fetchall(), start=1):
        db.execute("UPDATE sessions SET seen_at = ? WHERE id = ?", (now - rank / 1000, id))


def latest(db: Database) -> list[tuple[str, str]]:
    """The id and directory of each session that hooks have seen, the most recent first."""
    query = "SELECT id, directory FROM sessions WHERE seen_at ORDER BY seen_at DESC"
    return db.execute(query).fetchall()


def eldest(db: Database, session: str) -> str:
    """The session from which this one descends, and which is nobody's child."""
    query = (
        "WITH RECURSIVE line (id, parent) AS (SELECT id, parent FROM sessions WHERE id = ?"
        " UNION SELECT sessions.id, sessions.parent FROM line JOIN sessions"
        " ON sessions.id = line.parent) SELECT id FROM line WHERE parent = ''"
    )
    row = db.execute(query, (session,)).fetchone()
    return str(row[0]) if row else session


def host_processes(db: Database, since: float) -> list[tuple[str, int, float]]:
    """Each process that has a session open: the session, the process id and the last event."""
    query = (
        "SELECT sessions.id, value, seen_at FROM sessions, json_each(state, '$.life.processes')"
        " WHERE seen_at > ? AND json_valid(state) AND value"
    )
    return db.execute(query, (since,)).fetchall()


def seen_since(db: Database, start: float) -> list[str]:
    query = "SELECT id FROM sessions WHERE seen_at >= ? AND pin IS NOT NULL"
    return [id for (id,) in db.execute(query, (start,))]


def active_since(db: Database, since: float) -> list[str]:
    """The most recent comes first."""
    query = "SELECT id FROM sessions WHERE seen_at > ? ORDER BY seen_at DESC"
    return [id for (id,) in db.execute(query, (since,))]


def with_untold_stop(db: Database, project: str, since: float) -> list[str]:
    """The project's stopped sessions of which no later one has told, the most recent first."""
    query = (
        "SELECT id FROM sessions WHERE project = ? AND seen_at > ? AND json_valid(state)"
        " AND json_extract(state, '$.stops.untold') AND json_type(state, '$.stops.current') NOTNULL"
        " ORDER BY seen_at DESC"
    )
    return [id for (id,) in db.execute(query, (storable(project), since))]


def branch(db: Database, session: str) -> str:
    """The git branch of the session's latest request that names one."""
    query = (
        "SELECT branch FROM agents CROSS JOIN requests ON agent = agents.id"
        " WHERE session = ? AND name = '' AND branch != '' ORDER BY at DESC LIMIT 1"
    )
    row = db.execute(query, (session,)).fetchone()
    return str(row[0]) if row else ""


def starting_with(db: Database, prefix: str) -> list[str]:
    query = "SELECT id FROM sessions WHERE substr(id, 1, length(:prefix)) = :prefix"
    return [id for (id,) in db.execute(query, {"prefix": storable(prefix)})]


def load_agent(db: Database, session: str, name: str) -> AgentState:
    query = "SELECT state FROM agents WHERE session = ? AND name = ?"
    row = db.execute(query, (session, name)).fetchone()
    return records.load(AgentState, row[0]) if row else AgentState()


def save_agent(db: Database, session: str, name: str, agent: AgentState) -> None:
    db.execute(
        "INSERT INTO agents (session, name, state) VALUES (?, ?, ?)"
        " ON CONFLICT (session, name) DO UPDATE SET state = excluded.state",
        (session, name, records.dump(agent)),
    )


def load_account(db: Database, id: str) -> AccountUsage:
    row = db.execute("SELECT state FROM accounts WHERE id = ?", (id,)).fetchone()
    return records.load(AccountUsage, row[0]) if row else AccountUsage()


def save_account(db: Database, id: str, account: AccountUsage) -> None:
    query = (
        "INSERT INTO accounts VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET state = excluded.state"
    )
    db.execute(query, (id, records.dump(account)))
