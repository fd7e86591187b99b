"""Spend in Gemini CLI's chat records, and which subagent a call belongs to."""

from __future__ import annotations

import json
import os

from orstrum.hosts import folders, jsonl, openai
from orstrum.hosts.extract import Extract
from orstrum.hosts.fields import epoch, name, table, tables, tokens
from orstrum.hosts.jsonl import size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.hosts.contract import Json, Unreadable

__all__ = ["agent", "find", "of_caller", "of_session", "read", "size"]

TAIL_BYTES = 2**18
HEADER_BYTES = 2**12
FINISHED = ("success", "error", "cancelled")


def other_config_dirs(home: str, unreadable: Unreadable) -> list[str]:
    return []


def find(config_dir: str, unreadable: Unreadable) -> list[str]:
    root = os.path.join(config_dir, "tmp")
    chats = (os.path.join(each, "chats") for each in folders.subfolders(root, unreadable))
    return [path for folder in chats for path in folders.transcripts_below(folder, unreadable)]


def of_session(path: str) -> list[str]:
    session = _session(path)
    return [path, *(_subagents(path, session) if session else ())]


def agent(path: str) -> str:
    folder, file = os.path.split(path)
    return "" if os.path.basename(folder) == "chats" else name(file.removesuffix(".jsonl"))


def of_caller(main: str, session: str, payload: Json) -> str | None:
    """The record of the subagent that makes a call. Hooks show every call as the main agent's."""
    subagents = _subagents(main, session) if size(main) and session else []
    # Whoever is at work has been heard from since the main agent was.
    at_work = [path for path in subagents if os.stat(path).st_mtime >= os.stat(main).st_mtime]
    waiting = [
        (call.get("args") == payload.get("tool_input"), path)
        for path in at_work
        for call in _unfinished_calls(path)
        if call.get("name") == payload.get("tool_name")
    ]
    return max(waiting)[1] if waiting else None


def read(extract: Extract) -> None:
    jsonl.read(extract, b'"tokens"', lambda record: _take(extract, record))


def _take(extract: Extract, record: Json) -> None:
    """A response is written again as its calls proceed. The ledger merges the copies by id."""
    if record.get("type") != "gemini" or not record.get("tokens"):
        return
    get, memo = record["tokens"].get, extract.memo
    if "session" not in memo:
        memo.update(session=_session(extract.path), project=_project(extract.path))
    prompt = tokens(get("input")) + tokens(get("tool"))
    output = tokens(get("output")) + tokens(get("thoughts"))
    request = openai.from_counts(record.get("model"), prompt, output, get("cached"))
    request.id, request.at = name(record["id"]), epoch(record.get("timestamp")) or 0.0
    request.session, request.project = memo["session"], memo["project"]
    request.agent = agent(extract.path)
    for call in tables(record.get("toolCalls")):
        request.calls[name(call.get("id"))] = name(call.get("name"))
    extract.requests.append(request)


def _session(path: str) -> str:
    if agent(path):
        return name(os.path.basename(os.path.dirname(path)))
    try:
        return name(table(json.loads(_first_line(path))).get("sessionId"))
    except jsonl.UNREADABLE:
        return ""


def _project(path: str) -> str:
    marker = os.path.join(path.rpartition("/chats/")[0], ".project_root")
    return _first_line(marker).decode(errors="replace").strip()


def _first_line(path: str) -> bytes:
    if not size(path):
        return b""
    with open(path, "rb") as file:
        return file.readline(HEADER_BYTES)


def _subagents(main: str, session: str) -> list[str]:
    folder = os.path.join(os.path.dirname(main), os.path.basename(session))
    return folders.transcripts_below(folder, {})


def _unfinished_calls(path: str) -> list[Json]:
    records: list[Json] = []
    jsonl.read(Extract(path, max(0, size(path) - TAIL_BYTES)), b'"toolCalls"', records.append)
    calls = tables(table(records[-1]).get("toolCalls")) if records else []
    return [call for call in calls if call.get("status") not in FINISHED]
