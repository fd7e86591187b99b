"""Eight real Claude Code sessions at once, for long, while the server is killed now and then.

python -m benchmarks.soak [STEPS] runs a shorter one.
"""

import json
import os
import random
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.claude import Claude
from tests.support.cli import write, write_policy
from tests.support.messages_api import Turn, spawn

LANES = 8
STEPS = 20_000
STEPS_PER_SESSION = 125
SUBAGENT_STEPS = 5
KILL_SECONDS = (5, 60)
NANOS_PER_TOKEN = {"input_tokens": 4000, "output_tokens": 20_000, "cache_read_input_tokens": 200}
CEILINGS = {"session_usd": 50, "subagent_usd": 5, "day_usd": 5000, "tool_usd": {"Bash": 40}}
MAX_SERVER_MB = 100


def usage(chance: random.Random) -> dict[str, int]:
    return {
        "input_tokens": chance.randrange(10, 500),
        "output_tokens": chance.randrange(20, 900),
        "cache_read_input_tokens": chance.randrange(20_000, 90_000),
    }


def work(chance: random.Random, project: Path, count: int) -> list[Turn]:
    """Healthy steps, each of which brings something new, and then a closing answer."""
    turns = []
    for _ in range(count):
        words = " ".join("".join(chance.choices("abcdefghijklmnop", k=7)) for _ in range(4))
        if chance.random() < 0.3:
            file = project / f"{words.split()[0]}.txt"
            call = ("Write", {"file_path": str(file), "content": words})
        else:
            call = ("Bash", {"command": f"echo {words}"})
        turns.append(Turn([call], usage(chance), week=20, five_hour=10))
    return [*turns, Turn(usage=usage(chance))]


def run_lane(claude: Claude, sessions: int, seed: int) -> tuple[int, int]:
    """Run sessions one after another. Return the nanodollars served and the responses unused."""
    chance = random.Random(seed)
    served = 0
    left_over = 0
    for _ in range(sessions):
        helper = work(chance, claude.project, SUBAGENT_STEPS)
        main = work(chance, claude.project, STEPS_PER_SESSION - SUBAGENT_STEPS - 1)
        main.insert(chance.randrange(len(main)), Turn([spawn("helper")], usage(chance)))
        claude.api.scripts["helper"] = list(helper)
        claude.run(main, "--permission-mode=acceptEdits")
        left_over += sum(map(len, claude.api.scripts.values()))
        for turn in (*main, *helper):
            served += sum(count * NANOS_PER_TOKEN[kind] for kind, count in turn.usage.items())
        claude.api.requests.clear()
    return served, left_over


class Killer(threading.Thread):
    """Kills the home's server at random moments, and notes its size each second."""

    def __init__(self, home: Path, seed: int) -> None:
        super().__init__()
        self.run_dir = home / ".local/state/orstrum/run"
        self.chance = random.Random(seed)
        self.done = threading.Event()
        self.kills = 0
        self.megabytes: list[float] = []

    def run(self) -> None:
        kill_at = time.monotonic() + self.chance.uniform(*KILL_SECONDS)
        while not self.done.wait(1):
            for file in self.run_dir.glob("*.pid"):
                with suppress(OSError, ValueError, psutil.Error):
                    server = psutil.Process(int(file.read_text().partition("\n")[0]))
                    if not any("orstrum.hook.server" in word for word in server.cmdline()):
                        continue
                    self.megabytes.append(server.memory_info().rss / 2**20)
                    if time.monotonic() > kill_at:
                        os.kill(server.pid, signal.SIGKILL)
                        self.kills += 1
                        kill_at = time.monotonic() + self.chance.uniform(*KILL_SECONDS)


def main(steps: int = STEPS) -> bool:
    seed = random.randrange(10**6)
    sessions = max(1, steps // STEPS_PER_SESSION // LANES)
    with tempfile.TemporaryDirectory() as scratch:
        lanes = [Claude(Path(scratch)) for _ in range(LANES)]
        first = lanes[0]
        write(first.project / "README", "a project\n")
        write_policy(first.project, ceilings=CEILINGS)
        first.orstrum("install", "claude")
        killer = Killer(Path(first.env["HOME"]), seed)
        killer.start()
        try:
            with ThreadPoolExecutor(LANES) as pool:
                results = list(
                    pool.map(run_lane, lanes, [sessions] * LANES, range(seed, seed + LANES))
                )
        finally:
            killer.done.set()
            killer.join()
            first.orstrum("uninstall")  # this ends the server
        counted = json.loads(first.orstrum("report", "--all", "--json").stdout)["total"]["usd"]
        verified = first.orstrum("audit", "verify", code=None)
        trail = [json.loads(line) for line in first.orstrum("audit", "export").stdout.splitlines()]

    served = sum(nanos for nanos, _ in results) / 1e9
    left_over = sum(count for _, count in results)
    objections = [each for each in trail if each["type"] in ("warning", "denial", "stop", "fault")]
    half = len(killer.megabytes) // 2
    early = max(killer.megabytes[:half])
    late = max(killer.megabytes[half:])
    print(f"{sessions * LANES * STEPS_PER_SESSION:,} steps, {killer.kills} kills, seed {seed}")
    print(f"Served ${served:.6f}, counted ${counted:.6f}; {left_over} responses never asked for")
    print(f"{len(objections)} warnings, denials, stops or faults")
    for objection in objections[:5]:
        print(f"  {objection['type']}: {objection['reason']}")
    print((verified.stdout or verified.stderr).splitlines()[0])
    print(f"The server's peak: {early:.0f} MB in the first half, {late:.0f} MB in the second")
    sound = abs(served - counted) < 1e-6 and not (left_over or objections or verified.returncode)
    return sound and late < min(1.2 * early, MAX_SERVER_MB)


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
