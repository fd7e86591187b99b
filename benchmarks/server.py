"""What an event costs without a running server, and how large a server grows. It needs /proc."""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from orstrum.hook import client, protocol
from tests.support import entry, servers
from tests.support.cli import orstrum, write, write_policy
from tests.support.launcher import Launched
from tests.support.session import Session

ROUNDS = 15
TIMES_FLOOR = 25
EVENTS = 100_000
STEPS_IN_A_SESSION = 100
MEGABYTES = 100
GROWTH = 1.03  # from a fifth of the events, when the bounded caches are full, to all of them


def without_a_running_server() -> bool:
    session = Launched()
    session.start()
    run_dir = Path(protocol.run_dir())

    def floor() -> float:
        return _seconds(lambda: subprocess.run([sys.executable, "-c", "pass"], check=True))

    def after_an_exit() -> float:
        return _seconds(session.step)

    def in_the_fallback() -> float:
        shutil.rmtree(run_dir)
        run_dir.touch()  # no socket can be made now
        seconds = _seconds(session.step)
        run_dir.unlink()
        run_dir.mkdir(mode=0o700)
        return seconds

    ways = {
        "python -c pass": floor,
        "the first step after an exit": after_an_exit,
        "a step in the fallback": in_the_fallback,
    }
    times = defaultdict(list)
    for _ in range(ROUNDS):
        for name in random.sample(list(ways), len(ways)):
            servers.end()
            times[name].append(ways[name]())
    medians = {name: statistics.median(times[name]) for name in ways}
    bare = medians["python -c pass"]
    for name, seconds in medians.items():
        print(f"{name:30}{seconds * 1e3:6.0f} ms{seconds / bare:6.1f} x (at most {TIMES_FLOOR})")
    return max(medians.values()) <= TIMES_FLOOR * bare


def over_many_events(project: Path) -> bool:
    """Sessions come and go. Each round is a call, a step and a redraw, and no two are alike."""
    sizes = []
    rounds = EVENTS // 3
    with mock.patch.object(entry, "deliver", client.deliver):
        session = Session("s")
        session.start()
        (pid,) = servers.pids()
        for number in range(1, rounds + 1):
            if number % STEPS_IN_A_SESSION == 0:
                session.send("SessionEnd")
                policy = json.dumps({"bloat": {"context_tokens": 400_000 + number}})
                session = Session(f"s{number}", ORSTRUM_POLICY=policy)
                session.start()
            tool, given = _call(project, number)
            session.attempt(tool, **given)
            session.step(tool, given, f"line {number}\n" * 30, week=20, five_hour=10)
            session.redraw(week=20, five_hour=10, api_ms=number)
            if number % (rounds // 5) == 0:
                sizes.append(_megabytes(pid, "RssAnon"))  # mapped files come and go by themselves
    assert servers.pids() == [pid], "the server was replaced"
    peak = _megabytes(pid, "VmHWM")
    shown = ", ".join(f"{size:.1f}" for size in sizes)
    print(f"MB of heap after each fifth of {EVENTS:,} events: {shown}.")
    print(f"The peak of all its memory is {peak:.1f} MB (at most {MEGABYTES}).")
    return peak < MEGABYTES and sizes[-1] <= sizes[0] * GROWTH


def _call(project: Path, number: int) -> tuple[str, dict[str, str]]:
    if number % 10:
        return "Bash", {"command": f"seq {number} | tail -n 30"}
    content = f"def test_it():\n    assert total() == {number}\n"
    file = write(project / "tests/test_total.py", content)
    return "Write", {"file_path": str(file), "content": content}


def _seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def _megabytes(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def main() -> bool:
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, clear=True):
        os.environ.update(HOME=home, TMPDIR=home, PATH="/usr/bin:/bin", LANG="C.UTF-8")
        project = Path(home, "project")
        write_policy(project, ceilings={"session_usd": 900_000})
        os.chdir(project)
        orstrum("install", "claude")
        try:
            return all([without_a_running_server(), over_many_events(project)])
        finally:
            servers.end()
            os.chdir("/")
