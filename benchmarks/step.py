"""What Orstrum adds to each step of the real Claude Code, beside two hooks that do nothing."""

import random
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

from tests.support.claude import Claude
from tests.support.cli import write, write_policy
from tests.support.messages_api import Turn, bash

STEPS, ROUNDS = 80, 6
SETTLE_SECONDS = 0.03  # for what a client does after its request is sent
CEILINGS = {"session_usd": 500, "subagent_usd": 50, "tool_usd": {"WebSearch": 2, "mcp__*": "25%"}}
POLICIES = {
    "Orstrum": {},
    "Orstrum, ceilings set": {"ceilings": CEILINGS},
    "Orstrum, gate armed": {"ceilings": CEILINGS, "scope": {"tools": ["Bash"]}},
}
TARGET = 0.5  # of the idle pair


def idle_pair(claude: Claude) -> None:
    """PreToolUse and PostToolUse hooks that start Python and only parse their input."""
    parse = ["-c", "import json, sys; json.load(sys.stdin)"]
    hook = [{"hooks": [{"type": "command", "command": sys.executable, "args": parse}]}]
    write(claude.config / "settings.json", {"hooks": {"PreToolUse": hook, "PostToolUse": hook}})


class Way:
    """A running session that takes one step when it is told to."""

    def __init__(self, claude: Claude) -> None:
        self.asked, self.answer = threading.Semaphore(0), threading.Semaphore(0)
        commands = (f"wc -l notes.txt && seq {n} {n + 40} | tail -n 30" for n in range(STEPS))
        turns = [bash(command, week=20, five_hour=10) for command in commands]
        claude.api.before_answer = self._hold
        self.session = threading.Thread(target=claude.run, args=([*turns, Turn()],))
        self.session.start()
        self._await_request()

    def step_ms(self) -> float:
        """The time from a response to the next request."""
        began = time.perf_counter()
        self.answer.release()
        self._await_request()
        ended = time.perf_counter()
        time.sleep(SETTLE_SECONDS)
        return 1000 * (ended - began)

    def finish(self) -> None:
        self.answer.release()
        self.session.join()

    def _hold(self) -> None:
        self.asked.release()
        self.answer.acquire()

    def _await_request(self) -> None:
        assert self.asked.acquire(timeout=60), "the session was cut short"


def main() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        names = ["no plugin", "idle pair", *POLICIES]
        ways = {name: Claude(Path(scratch, str(n))) for n, name in enumerate(names)}
        for claude in ways.values():
            write(claude.project / "notes.txt", "a line\n" * 100)
        idle_pair(ways["idle pair"])
        for name, policy in POLICIES.items():
            ways[name].orstrum("install", "claude")
            write_policy(ways[name].project, **policy)

        # The sessions take turns step by step, so that the machine's ups and downs reach all alike.
        times: dict[str, list[float]] = {name: [] for name in names}
        for _ in range(ROUNDS):
            running = {name: Way(claude) for name, claude in ways.items()}
            for _ in range(STEPS):
                for name in random.sample(names, len(names)):
                    times[name].append(running[name].step_ms())
            for way in running.values():
                way.finish()
        for name in POLICIES:
            ways[name].orstrum("uninstall")  # this ends its server

    bare = statistics.median(times.pop("no plugin"))
    added = {name: statistics.median(each) - bare for name, each in times.items()}
    print(f"A step with no plugin takes {bare:.1f} ms ({ROUNDS} runs of {STEPS} steps each way).")
    print(f"{'idle pair':24}+{added['idle pair']:5.1f} ms")
    held = True
    for name in POLICIES:
        ratio = added[name] / added["idle pair"]
        held &= ratio <= TARGET
        print(f"{name:24}+{added[name]:5.1f} ms  {ratio:.2f} of the idle pair (target {TARGET})")
    return held
