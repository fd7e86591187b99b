"""Hand-made lines of Claude Code transcripts, and what the ledger makes of them."""

import json
import time
from pathlib import Path

from orstrum.engine import history
from orstrum.queries.groupings import Grouping
from orstrum.queries.report import Summary
from orstrum.store import database, report_sums
from orstrum.store.selection import Selection
from tests.support.session import iso

HAIKU = "claude-haiku-4-5"  # $1 and $5 a million tokens, and $0.10, $1.25 and $2 for the cache
MILLION = 10**6


def response(id, input=0, output=0, *, model=HAIKU, tools=(), usage=None, at=None, **fields):
    usage = {"input_tokens": input, "output_tokens": output, **(usage or {})}
    content = [{"type": "tool_use", "id": f"{id}-{tool}", "name": tool} for tool in tools]
    message = {"id": id, "model": model, "content": content, "usage": usage}
    return record("assistant", at, message=message, **{"requestId": f"req_{id}", **fields})


def agent_result(agent, input, output, **fields):
    usage = {"input_tokens": input, "output_tokens": output}
    result = {"agentId": agent, "totalTokens": input + output, "usage": usage}
    return record("user", message={"role": "user", "content": "?"}, toolUseResult=result, **fields)


def record(type, at=None, **fields):
    stamp = at if isinstance(at, str) else iso(at or time.time() - 60)
    return {"sessionId": "s1", "cwd": "/work", "type": type, **fields, "timestamp": stamp}


def encoded(*lines):
    return b"".join(
        line
        if isinstance(line, bytes)
        else json.dumps(line, separators=(",", ":")).encode() + b"\n"
        for line in lines
    )


def append(name, *lines):
    """Add records, or bytes as they are, to a transcript in the scratch home."""
    path = Path.home() / ".claude/projects/project" / f"{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(encoded(*lines))
    return path


def rows(by="session", *, update=True):
    """The ledger's sums, once the history has been imported and the books have been checked."""
    with database.connect() as db:
        losses = history.update_all(db) if update else history.update(db, [])
        sums = [
            db.execute(f"SELECT coalesce(sum({column}), 0) FROM {table}").fetchone()
            for column, table in (
                ("nanos", "requests"),
                ("nanos", "tool_spend"),
                ("nanos", "hourly_spend"),
                ("nanos", "project_spend"),
                ("cost", "audit WHERE type = 'spend'"),
            )
        ]
        assert len(set(sums)) == 1, "the requests, their running sums and the audit disagree"
        summary = Summary(db, Selection(), losses)
        by_model = report_sums.add(summary.rows(Grouping.MODEL).values())
        assert summary.total == by_model, "the hours and the requests disagree"
        return summary.rows(Grouping(by))


def usd(by="session", **options):
    return {key: sums.nanos / 1e9 for key, sums in rows(by, **options).items()}
