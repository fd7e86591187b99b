"""Seeded synthetic Claude Code history, with the totals that a right report gives for it.

python -m benchmarks.history DIRECTORY MEGABYTES [--seed N] [--single]

A gigabyte has about 1,350 files, 56,000 responses and 155,000 lines with usage, which hold 190 MB.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import time
from collections import Counter, defaultdict
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from orstrum.core.model.request import Request
from orstrum.policy.presets import preset
from orstrum.store import audit, ledger, policies
from orstrum.store.database import Database

DAY = 86400
# Nanodollars per token of input, output, cache reads, and five-minute and one-hour cache writes.
RATES = {
    "claude-opus-4-6": (5000, 25000, 500, 6250, 10000),
    "claude-sonnet-4-6": (3000, 15000, 300, 3750, 6000),
    "claude-haiku-4-5": (1000, 5000, 100, 1250, 2000),
}
# For each tool: its share of the calls, and the median size of its result.
TOOLS = {"Bash": (40, 700), "Read": (30, 3800), "Edit": (20, 2900), "Grep": (10, 600)}
LINES = (
    "    total = sum(item.price for item in basket)  # før moms",
    '\traise ValueError(f"no such usage: {name!r}")',
    "PASSED tests/test_orders.py::test_refund ✓",
    'config = {"retries": 3, "path": "C:\\\\data"}',
    "",
)
EVERY_LINE = {"userType": "external", "version": "2.1.358", "gitBranch": "main"}
FULL_CONTEXT = 170_000


class History:
    """A directory that stands for a config directory. `sessions` holds each one's true sums."""

    def __init__(self, directory: Path, seed: int, now: float | None = None) -> None:
        self.directory, self.random, self.now = directory, random.Random(seed), now or time.time()
        self.prose = "\n".join(self.random.choices(LINES, k=5000))
        self.sessions: dict[str, Counter[str]] = defaultdict(Counter)
        self.transcripts: list[Path] = []  # of the main agents
        self.bytes = 0

    def total(self, session: str | None = None) -> dict[str, float]:
        """The five figures of `report --json`, for one session or for all."""
        sums = self.sessions[session] if session else sum(self.sessions.values(), Counter())
        kinds = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
        return {**{kind: sums[kind] for kind in kinds}, "usd": sums["nanos"] / 1e9}

    def many(self, megabytes: float, days: float = 30) -> History:
        """Sessions of all sizes, with subagents and forks."""
        wanted = self.bytes + megabytes * 1e6
        while (left := wanted - self.bytes) > 0:
            size = min(left / 3 + 2e4, 3e7, 8e5 * self.random.lognormvariate(0, 1.2))
            main = self._thread(self.now - self.random.uniform(1, days) * DAY)
            main.write(size)
            for _ in range(self.random.choice((0, 0, 1, 2, 8))):
                main.delegate(min(size, self.random.uniform(3e4, 5e5)))
            if self.random.random() < 0.1:
                main.fork().write(size / 4)
        return self

    def single(self, megabytes: float) -> Thread:
        """One session that has run for the last six days. `write` adds steps to it."""
        thread = self._thread(self.now - 6 * DAY)
        thread.write(megabytes * 1e6, seconds=6 * DAY)
        return thread

    def fill_ledger(self, db: Database, rows: int) -> None:
        """A year of requests with no transcripts, 200 to an agent and each with its audit event."""
        db.set_cache(200_000)
        with db.writing():
            policy = policies.save(db, preset("default"))
            for first in range(0, rows, 200):
                model, requests = self.random.choice(list(RATES)), []
                for number in range(first, first + 200):
                    request = Request(model, 5, 300, 80_000, 1500)
                    request.id, request.session = self.id("msg_"), f"session{first // 1000}"
                    request.agent = f"agent{first}" if first % 1000 else ""
                    request.at = self.now - 365 * DAY * (1 - number / rows)
                    request.calls = {self.id("toolu_"): self.random.choice(list(TOOLS))}
                    requests.append(request)
                notes = ledger.record(db, requests, preset("default").prices, "claude", "")
                audit.append(db, notes * 200, policy=policy, now=requests[-1].at, duration=0)

    def id(self, prefix: str = "", digits: int = 24) -> str:
        return f"{prefix}{self.random.getrandbits(4 * digits):0{digits}x}"

    def text(self, median: int) -> str:
        size = min(int(median * self.random.lognormvariate(0, 1.1)), 50_000)
        start = self.random.randrange(len(self.prose) - size)
        return self.prose[start : start + size]

    def _thread(self, at: float) -> Thread:
        project, session = f"/home/dev/app{self.random.randrange(9)}", self.id(digits=32)
        path = self.directory / "projects" / project.replace("/", "-") / f"{session}.jsonl"
        return Thread(self, path, {"isSidechain": False, "cwd": project, "sessionId": session}, at)


class Thread:
    """One agent's transcript."""

    def __init__(self, history: History, path: Path, common: dict[str, Any], at: float) -> None:
        self.history, self.path, self.common, self.at = history, path, common, at
        self.session, self.model = common["sessionId"], history.random.choice(list(RATES))
        self.context, self.usage = 0, {}
        self.last_line: str | None = None
        path.parent.mkdir(parents=True, exist_ok=True)
        history.transcripts += [path] * (not common["isSidechain"])
        with path.open("ab") as file:
            self._line(file, "user", message={"role": "user", "content": history.text(150)})

    def write(self, size: float = 1, seconds: float | None = None) -> None:
        """Append at least one step and `size` bytes, spread over `seconds`."""
        pace = min(1e-3, DAY / 4 / size) if seconds is None else seconds / size
        with self.path.open("ab") as file:
            start, began = file.tell(), self.at
            while file.tell() - start < size:
                self.at = began + (file.tell() - start) * pace
                self._step(file)
        os.utime(self.path, (self.at, self.at))

    def delegate(self, size: float) -> None:
        """Run a subagent. The parent's result repeats the usage of its last request."""
        id = self.history.id("a", 16)
        path = self.path.with_suffix("") / f"subagents/agent-{id}.jsonl"
        common = {**self.common, "isSidechain": True, "agentId": id}
        agent = Thread(self.history, path, common, self.at)
        agent.write(size)
        self.at = agent.at
        with self.path.open("ab") as file:
            result = {"agentId": id, "usage": agent.usage}
            self._line(file, "user", message={"role": "user", "content": []}, toolUseResult=result)

    def fork(self) -> Thread:
        """A new session that begins with a copy of this one."""
        session = self.history.id(digits=32)
        common = {**self.common, "sessionId": session}
        fork = Thread(self.history, self.path.with_stem(session), common, self.at + 60)
        copied = self.path.read_bytes().replace(self.session.encode(), session.encode())
        with fork.path.open("ab") as file:
            self.history.bytes += file.write(copied)
        return fork

    def _step(self, file: BinaryIO) -> None:
        history, chance = self.history, self.history.random
        tools = chance.choices(
            list(TOOLS), [share for share, _ in TOOLS.values()], k=chance.choice((1, 1, 1, 2, 3))
        )
        blocks = [{"type": kind, kind: history.text(250)} for kind in ("thinking", "text")]
        blocks[0]["signature"] = history.id(digits=400)
        calls = [
            {"type": "tool_use", "id": history.id("toolu_"), "name": tool}
            | {"input": {"argument": history.text(150)}}
            for tool in tools
        ]
        blocks = blocks[chance.randrange(3) :] + calls
        usage = self._spend()
        message = {"model": self.model, "id": history.id("msg_"), "role": "assistant"}
        request = history.id("req_")
        for block in blocks:
            # A subagent's lines have the true output count only at the end of a response.
            early = self.common["isSidechain"] and block is not blocks[-1]
            shown = {**usage, "output_tokens": 1} if early else usage
            stop = None if early else "tool_use"
            content = {**message, "content": [block], "stop_reason": stop, "usage": shown}
            self._line(file, "assistant", requestId=request, message=content)
        for call in calls:
            output = history.text(TOOLS[call["name"]][1])
            result = {"tool_use_id": call["id"], "type": "tool_result", "content": output}
            message = {"role": "user", "content": [result]}
            self._line(file, "user", message=message, toolUseResult={"stdout": output})

    def _spend(self) -> dict[str, Any]:
        chance = self.history.random
        fresh, output = chance.randint(1, 12), chance.randint(30, 900)
        read = self.context if self.context < FULL_CONTEXT else 0
        written = chance.randint(200, 3000) if read else 25_000
        hour = 0 if self.common["isSidechain"] else written
        self.context = read + written
        counts = (fresh, output, read, written - hour, hour)
        self.history.sessions[self.session].update(
            input_tokens=fresh,
            output_tokens=output,
            cache_read_tokens=read,
            cache_write_tokens=written,
            nanos=sum(n * rate for n, rate in zip(counts, RATES[self.model], strict=True)),
        )
        lifetimes = {"ephemeral_5m_input_tokens": written - hour, "ephemeral_1h_input_tokens": hour}
        self.usage = {
            "input_tokens": fresh,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": read,
            "cache_creation": lifetimes,
            "output_tokens": output,
            "service_tier": "standard",
        }
        return self.usage

    def _line(self, file: BinaryIO, type: str, **fields: Any) -> None:
        at = datetime.fromtimestamp(self.at, timezone.utc).isoformat(timespec="milliseconds")
        record = {"parentUuid": self.last_line, **self.common, **EVERY_LINE, "type": type, **fields}
        self.last_line = self.history.id(digits=32)
        record |= {"uuid": self.last_line, "timestamp": at.replace("+00:00", "Z")}
        self.history.bytes += file.write(msgspec.json.encode(record) + b"\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write synthetic history and print its totals.")
    parser.add_argument("directory", type=Path)
    parser.add_argument("megabytes", type=float)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--single", action="store_true", help="one session, with no subagents")
    given = parser.parse_args()
    made = History(given.directory, given.seed)
    (made.single if given.single else made.many)(given.megabytes)
    print(json.dumps(made.total(), indent=2))
