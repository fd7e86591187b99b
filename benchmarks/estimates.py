"""Real cost over estimate, for each request in some transcripts.

    python -m benchmarks.estimates [--release CHECKOUT_OF_0.2.0] FILE_OR_FOLDER...

Each request is estimated from what was known before it. Release 0.2.0 had no estimate for a
session's first request, so the comparison leaves out every agent's first.
"""

import argparse
import heapq
import json
import math
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct, to_builtins

from orstrum import hosts
from orstrum.core.ceilings import estimates, requests
from orstrum.core.ceilings.memory import MemoryBook, MemoryLedger
from orstrum.core.decide import decide
from orstrum.core.model.event import Event, Origin, Prompt, Start, Step
from orstrum.core.model.policy import Policy
from orstrum.core.model.request import Request
from orstrum.core.state import AgentState, SessionState, State
from orstrum.core.usage.state import AccountUsage
from orstrum.hosts.common.steps import Moment
from orstrum.queries import past
from orstrum.store import scratch

# This runs in the release's checkout, and calls its estimator as its hooks did.
IN_RELEASE = """
import json, sys
from orstrum.core import estimates
from orstrum.core.requests import Request
from orstrum.core.state import Agent

for trial in json.load(sys.stdin):
    agent = Agent()
    agent.model = trial["request"]["model"]
    agent.compacted_at = trial["compacted_at"]
    agent.switched_at = trial["request"]["at"]
    recent = [Request(each["model"]) for each in trial["recent"]]
    for request, fields in zip(recent, trial["recent"]):
        for name in fields.keys() & set(dir(request)) - {"prompt"}:
            setattr(request, name, fields[name])
    estimates.update(agent, recent, {"models": {}, "tools": {}}, trial["request"]["at"])
    print(agent.estimate_nanos)
"""


class Trial(Struct):
    request: Request
    recent: list[Request]
    compacted_at: float
    estimate: int


def trials_of(host: str, spend: Iterable[Request], moments: Iterable[Moment]) -> Iterator[Trial]:
    ledger = MemoryLedger()
    agents: dict[str, AgentState] = defaultdict(AgentState)

    def state_of(agent: str, now: float) -> State:
        return State(
            policy=Policy(),
            host=hosts.events(host).TRAITS,
            now=now,
            session_id="",
            agent_id=agent,
            account=AccountUsage(),
            session=SessionState(),
            agent=agents[agent],
            ledger=ledger,
            book=MemoryBook(),
        )

    timeline: Iterable[Request | Moment] = heapq.merge(spend, moments, key=lambda each: each.at)
    for each in timeline:
        if isinstance(each, Moment):
            if _changes_prompt(each.event):
                decide(state_of(each.event.agent, each.at), each.event)
        elif not each.side:
            state = state_of(each.agent, each.at)
            state.agent.life.model = each.model  # the gate names it
            requests.note_model_switch(state.spender)
            if recent := ledger.recent(each.agent):
                estimate = estimates.of_next_request(state.spender).next_nanos
                yield Trial(each, recent, state.agent.spend.compacted_at, estimate)
            ledger.add(each)
            state.agent.spend.forget_added_tokens()


def read_trials(paths: Sequence[Path]) -> list[Trial]:
    files = [str(file) for path in paths for file in sorted(path.rglob("*.jsonl")) or [path]]
    sessions = past.in_files(files, {})
    trials: list[Trial] = []
    with scratch.empty() as db:
        reader = past.Reader(db, {}, lambda length: None)
        for session in sessions:
            reader.record(session, Policy().prices)
        for session in sessions:
            trials += trials_of(session.host, reader.requests(session), reader.moments(session))
    return [trial for trial in trials if trial.request.nanos]


def estimates_of_release(checkout: Path, trials: Sequence[Trial]) -> list[int]:
    given = json.dumps([to_builtins(trial) for trial in trials])
    command = [sys.executable, "-S", "-c", IN_RELEASE]
    printed = subprocess.check_output(command, input=given, cwd=checkout, text=True)
    return [int(line) for line in printed.split()]


def summary(trials: Sequence[Trial], estimated: Sequence[int]) -> str:
    costs = [trial.request.nanos for trial in trials]
    pairs = zip(costs, estimated, strict=True)
    ratios = sorted(cost / estimate if estimate else math.inf for cost, estimate in pairs)
    high = ratios[math.ceil(0.95 * len(ratios)) - 1]
    total = sum(costs) / sum(estimated)
    return f"median {statistics.median(ratios):.2f}, 95th percentile {high:.2f}, in sum {total:.2f}"


def _changes_prompt(event: Event) -> bool:
    return isinstance(event.kind, Prompt | Step) or event.kind == Start(Origin.COMPACT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, help="a checkout of 0.2.0 to compare with")
    parser.add_argument("transcripts", type=Path, nargs="+")
    arguments = parser.parse_args()
    trials = read_trials(arguments.transcripts)
    if not trials:
        sys.exit("These transcripts hold no agent with more than one request.")
    print(f"Real cost over estimate, for {len(trials)} requests")
    if arguments.release:
        print("0.2.0:", summary(trials, estimates_of_release(arguments.release, trials)))
    print("now:  ", summary(trials, [trial.estimate for trial in trials]))


if __name__ == "__main__":
    main()
