"""What is left to read of the transcripts on disk, and in which order.

Nothing here needs the policy, so `report` can do this while the policy's models load.
"""

import os
from typing import Any

from msgspec import Struct, field

from orstrum import hosts
from orstrum.engine import sources
from orstrum.engine.sources import Transcript
from orstrum.hosts.common import jsonl
from orstrum.hosts.common.folders import Unreadable
from orstrum.invocation import Invocation
from orstrum.store import cursors
from orstrum.store.database import Database, storable


class Backlog(Struct):
    """A transcript that has more to read."""

    transcript: Transcript
    start: int = 0
    memo: dict[str, Any] = field(default_factory=dict)
    unread: int = 0


class Survey(Struct, frozen=True):
    backlogs: list[Backlog]  # by seniority
    unreadable: Unreadable


def survey(db: Database, caller: Invocation, changed_since: float = 0) -> Survey:
    """Search all of the user's history."""
    unreadable: Unreadable = {}
    found = sources.find(caller, cursors.served(db), unreadable)
    if changed_since:
        found = sources.changed_since(found, changed_since)
    return Survey(by_seniority(among(db, found)), unreadable)


def among(db: Database, found: list[Transcript]) -> list[Backlog]:
    positions = cursors.positions(db)
    backlogs = []
    for transcript in found:
        start = positions.get(storable(transcript.path), 0)
        if start == transcript.length:  # as most are, and its host need not be asked
            continue
        if backlog := _backlog(db, transcript, start):
            backlogs.append(backlog)
    return backlogs


def still_due(db: Database, backlogs: list[Backlog]) -> list[Backlog]:
    """The backlogs in their order, less what another import has read of them meanwhile."""
    positions = cursors.positions(db)
    due = []
    for backlog in backlogs:
        start = positions.get(storable(backlog.transcript.path), 0)
        if start == backlog.start:
            due.append(backlog)
        elif rest := _backlog(db, backlog.transcript, start):
            due.append(rest)
    return due


def by_seniority(backlogs: list[Backlog]) -> list[Backlog]:
    """An original before its copies: a parent before subagents, a session before forks."""

    def rank(backlog: Backlog) -> tuple[str, float, int, int, float]:
        transcript = backlog.transcript
        began = 0.0
        if not backlog.start:  # kept in the memo, so that a reader need not look again
            began = backlog.memo["began"] = jsonl.began(transcript.path)
        depth = transcript.path.count(os.sep)
        # Where a fork begins at the same time as its original, it is likely longer or newer.
        return transcript.host, began, depth, backlog.unread, transcript.changed

    return sorted(backlogs, key=rank)


def _backlog(db: Database, transcript: Transcript, start: int) -> Backlog | None:
    size = hosts.transcripts(transcript.host).size(transcript.path)
    if not size or size == start:
        return None
    start, memo = cursors.load(db, transcript.path) if start else (0, {})
    unread = size - start if size >= start else size
    return Backlog(transcript, start, memo, unread)
