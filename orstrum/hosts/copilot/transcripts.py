"""Copilot CLI's two records of a session: its rows in the usage table, and its event log.

Hooks read the table, since the log lags. A session's rows are named `<database>#<session>`.
"""

import os
import sqlite3
from contextlib import suppress

from orstrum.core.model.request import Request
from orstrum.hosts.common import folders, jsonl
from orstrum.hosts.common.extract import Extract
from orstrum.hosts.common.steps import Opening
from orstrum.hosts.contract import Unreadable
from orstrum.hosts.copilot import event_log
from orstrum.hosts.copilot.usage_table import FILE, UsageTable

ROWS = f"{FILE}#"


def find(config_dir: str, unreadable: Unreadable) -> list[str]:
    usage = UsageTable(os.path.join(config_dir, FILE))
    try:
        sessions = usage.sessions()
    except sqlite3.Error as error:
        unreadable[usage.path] = str(error)
        return []  # the logs must wait too, since only the table shows what they add to it
    state = os.path.join(config_dir, event_log.FOLDER)
    files = folders.transcripts_below(state, unreadable)
    # A session's folder can also hold files that the agent has made. The oldest logs have none.
    logs = [path for path in files if os.path.dirname(path) == state or _is_log(path, state)]
    return [f"{usage.path}#{session}" for session in sessions] + logs


def of_session(path: str) -> list[str]:
    if ROWS in path:
        return [path]
    usage, session = event_log.rows_of(path)
    return [path, f"{usage.path}#{session}"]


def size(path: str) -> int:
    if ROWS not in path:
        return jsonl.size(path)
    usage, session = _rows_at(path)
    with suppress(sqlite3.Error):
        return usage.last_id(session)
    return 0


def opening(path: str) -> Opening | None:
    if ROWS not in path:
        return event_log.opening(path)
    usage, session = _rows_at(path)
    with suppress(sqlite3.Error):
        return usage.first(session)
    return None


def read(extract: Extract) -> None:
    try:
        if ROWS in extract.path:
            usage, session = _rows_at(extract.path)
            usage.read(session, extract)
        else:
            event_log.read(extract)
    except sqlite3.Error as error:
        extract.problem = f"{FILE}: {error}"


def location(config_dir: str, session: str) -> str:
    return f"{_table_in(config_dir).path}#{session}"


def root(config_dir: str, parent: str) -> str:
    """The session of an agent's parent, which is that session itself or one of its subagents."""
    with suppress(sqlite3.Error):
        return _table_in(config_dir).session_of(parent) or parent
    return parent


def credit(config_dir: str, session: str, agent: str, tool: str, now: float) -> list[Request]:
    """An agent's latest response, as the maker of a call. The table does not name the tools."""
    with suppress(sqlite3.Error, *jsonl.UNREADABLE):
        if request := _table_in(config_dir).latest(session, agent):
            request.calls = {str(now): tool}
            return [request]
    return []


def _is_log(path: str, state: str) -> bool:
    folder, file = os.path.split(folders.plain_name(path))
    return file == "events.jsonl" and os.path.dirname(folder) == state


def _rows_at(path: str) -> tuple[UsageTable, str]:
    folder, _, session = path.partition(ROWS)
    return UsageTable(folder + FILE), session


def _table_in(config_dir: str) -> UsageTable:
    return UsageTable(os.path.join(config_dir, FILE))
