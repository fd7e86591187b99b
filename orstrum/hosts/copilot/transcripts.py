"""Spend in Copilot CLI's table of usage, which is current where its event log lags.

A transcript is one session's rows, named `<database>#<session>`. Its position is a row's id.
"""

from __future__ import annotations

import os
import sqlite3

from orstrum import hosts
from orstrum.hosts import jsonl, openai
from orstrum.hosts.fields import epoch, name, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from orstrum.core.requests import Request
    from orstrum.hosts.contract import Unreadable
    from orstrum.hosts.extract import Extract

BUSY_SECONDS = 1
USAGE = "assistant_usage_events"
SELECT = (
    "SELECT usage.id, session_id, agent_id, cwd, usage.created_at, model, input_tokens,"
    f" output_tokens, cache_read_tokens, cache_write_tokens FROM {USAGE} AS usage"
    " LEFT JOIN sessions ON sessions.id = session_id WHERE session_id = ?"
)


def location(session: str) -> str:
    return f"{_database()}#{session}"


def other_config_dirs(home: str, unreadable: Unreadable) -> list[str]:
    return []


def find(config_dir: str, unreadable: Unreadable) -> list[str]:
    database = os.path.join(config_dir, "session-store.db")
    try:
        rows = _rows(database, f"SELECT DISTINCT session_id FROM {USAGE}")
    except sqlite3.Error as error:
        if "no such table" not in str(error):  # older versions have none
            unreadable[database] = str(error)
        return []
    return [f"{database}#{name(session)}" for (session,) in rows]


def of_session(path: str) -> list[str]:
    return [path]


def size(path: str) -> int:
    database, _, session = path.rpartition("#")
    rows = _query(database, f"SELECT max(id) FROM {USAGE} WHERE session_id = ?", session)
    return (rows and rows[0][0]) or 0


def read(extract: Extract) -> None:
    database, _, session = extract.path.rpartition("#")
    for row in _query(database, f"{SELECT} AND usage.id > ? ORDER BY 1", session, extract.start):
        extract.position = row[0]
        try:
            extract.requests.append(_request(row))
        except jsonl.UNREADABLE:
            extract.skipped += 1


def root(parent: str) -> str:
    """The session of an agent's parent, which is that session itself or one of its subagents."""
    query = (
        "SELECT id FROM sessions WHERE id = ?1"
        f" UNION ALL SELECT session_id FROM {USAGE} WHERE agent_id = ?1 LIMIT 1"
    )
    rows = _query(_database(), query, parent)
    return name(rows[0][0]) if rows else parent


def credit(session: str, agent: str, tool: str, now: float) -> list[Request]:
    """An agent's latest response, as the maker of a call. The table does not name the tools."""
    query = f"{SELECT} AND coalesce(agent_id, '') = ? ORDER BY 1 DESC LIMIT 1"
    try:
        requests = [_request(row) for row in _query(_database(), query, session, agent)]
    except jsonl.UNREADABLE:
        return []
    for request in requests:
        request.calls = {str(now): tool}
    return requests


def _request(row: tuple[Any, ...]) -> Request:
    id, session, agent, cwd, created_at, *usage = row
    request = openai.from_counts(*usage)
    request.session, request.agent, request.project = name(session), name(agent), text(cwd)
    # A time that SQLite filled in is in UTC, and does not say so.
    request.at = epoch(text(created_at).removesuffix("Z") + "Z") or 0.0
    request.id = f"{request.session} {id}"
    return request


def _database() -> str:
    return os.path.join(hosts.events("copilot").config_dir(), "session-store.db")


def _query(database: str, query: str, *values: object) -> list[tuple[Any, ...]]:
    """No rows from a database that is missing, busy, or of a version without the table."""
    try:
        return _rows(database, query, *values)
    except sqlite3.Error:
        return []


def _rows(database: str, query: str, *values: object) -> list[tuple[Any, ...]]:
    if not jsonl.size(database):
        return []
    address = database.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    db = sqlite3.connect(f"file:{address}?mode=ro", timeout=BUSY_SECONDS, uri=True)
    try:
        return db.execute(query, values).fetchall()
    finally:
        db.close()
