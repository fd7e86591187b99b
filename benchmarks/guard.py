"""What one check and one record take together, in memory and on the machine's ledger."""

import json
import os
import statistics
import tempfile
import time
from unittest import mock

from orstrum.guard import Guard

MODEL = "claude-opus-5-6"
USAGE = {  # as Anthropic sends it
    "input_tokens": 9,
    "output_tokens": 90,
    "cache_read_input_tokens": 9000,
    "cache_creation_input_tokens": 900,
    "cache_creation": {"ephemeral_5m_input_tokens": 900, "ephemeral_1h_input_tokens": 0},
    "inference_geo": "global",
    "service_tier": "standard",
}
MANY = 1e6  # dollars, so that every ceiling is checked and none is reached
POLICY = {"session_usd": MANY, "subagent_usd": MANY, "tool_usd": {"*": MANY}, "day_usd": MANY}
MEMORY_TARGET_MICROSECONDS = 50
LEDGER_TARGET_MICROSECONDS = 3000
ROUNDS = 15


def microseconds(guard: Guard, agents: int, calls: int) -> float:
    """The mean of a round of calls, in the median round. A first round fills the ledger."""
    names = [f"agent {number % agents}" for number in range(calls)]
    means = []
    for _ in range(1 + ROUNDS):
        began = time.perf_counter()
        for agent in names:
            guard.check(agent, "search")
            guard.record(agent, "search", MODEL, USAGE)
        means.append((time.perf_counter() - began) / calls)
    return statistics.median(means[1:]) * 1e6


def in_memory(agents: int) -> float:
    return microseconds(Guard(MANY, MANY, total_usd=MANY), agents, calls=2000)


def on_the_ledger(agents: int) -> float:
    with tempfile.TemporaryDirectory() as home:
        variables = {"HOME": home, "ORSTRUM_POLICY": json.dumps({"ceilings": POLICY})}
        with mock.patch.dict(os.environ, variables, clear=True):
            guard = Guard.from_policy(home)
            try:
                return microseconds(guard, agents, calls=200)
            finally:
                guard.close()


def main() -> bool:
    results = [
        ("in memory, 1 agent", in_memory(1), MEMORY_TARGET_MICROSECONDS),
        ("in memory, 1,000 agents", in_memory(1000), MEMORY_TARGET_MICROSECONDS),
        ("on the ledger, 1 agent", on_the_ledger(1), LEDGER_TARGET_MICROSECONDS),
        ("on the ledger, 100 agents", on_the_ledger(100), LEDGER_TARGET_MICROSECONDS),
    ]
    for name, taken, target in results:
        print(f"Guard.check with record, {name}: {taken:,.0f} µs (target: under {target:,})")
    missed = [name for name, taken, target in results if taken >= target]
    print(f"Missed: {'; '.join(missed)}." if missed else "Every target holds.")
    return not missed
