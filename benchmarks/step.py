"""What Orstrum adds to each step of the real Claude Code, beside two hooks that do nothing."""

from __future__ import annotations

import itertools
import random
import statistics
import sys
import tempfile
from pathlib import Path

from tests.support.claude import Claude
from tests.support.cli import write, write_policy
from tests.support.messages_api import bash

STEPS, ROUNDS = 60, 8
CEILINGS = {"session_usd": 500, "subagent_usd": 50, "tool_usd": {"WebSearch": 2, "mcp__*": "25%"}}
POLICIES = {
    "Orstrum": ({}, 0.9),
    "Orstrum, ceilings set": ({"ceilings": CEILINGS}, 0.9),
    "Orstrum, gate armed": ({"ceilings": CEILINGS, "scope": {"tools": ["Bash"]}}, 2.0),
}


def idle_pair(claude: Claude) -> None:
    """PreToolUse and PostToolUse hooks that start Python and only parse their input."""
    parse = ["-c", "import json, sys; json.load(sys.stdin)"]
    hook = [{"hooks": [{"type": "command", "command": sys.executable, "args": parse}]}]
    write(claude.config / "settings.json", {"hooks": {"PreToolUse": hook, "PostToolUse": hook}})


def step_ms(claude: Claude) -> float:
    """The median time from one request to the next, in one session."""
    claude.api.requests.clear()
    commands = (f"wc -l notes.txt && seq {n} {n + 40} | tail -n 30" for n in range(STEPS))
    claude.run([bash(command, week=20, five_hour=10) for command in commands])
    times = [request.at for request in claude.api.requests]
    assert len(times) == STEPS + 1, "the run was cut short"
    return 1000 * statistics.median(b - a for a, b in itertools.pairwise(times))


def main() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        names = ["no plugin", "idle pair", *POLICIES]
        ways = {name: Claude(Path(scratch, str(n))) for n, name in enumerate(names)}
        for claude in ways.values():
            write(claude.project / "notes.txt", "a line\n" * 100)
        idle_pair(ways["idle pair"])
        for name, (policy, _) in POLICIES.items():
            ways[name].orstrum("install", "claude")
            write_policy(ways[name].project, **policy)

        times: dict[str, list[float]] = {name: [] for name in names}
        for _ in range(ROUNDS):
            for name in random.sample(names, len(names)):
                times[name].append(step_ms(ways[name]))

    bare = statistics.median(times.pop("no plugin"))
    added = {name: statistics.median(each) - bare for name, each in times.items()}
    print(f"A step with no plugin takes {bare:.1f} ms ({ROUNDS} runs of {STEPS} steps each way).")
    print(f"{'idle pair':24}+{added['idle pair']:5.1f} ms")
    held = True
    for name, (_, target) in POLICIES.items():
        ratio = added[name] / added["idle pair"]
        held &= ratio <= target
        print(f"{name:24}+{added[name]:5.1f} ms  {ratio:.2f} of the idle pair (target {target})")
    return held
