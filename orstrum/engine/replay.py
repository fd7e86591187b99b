"""Past sessions, put through the rules that the hooks apply. Nothing is stored."""

from __future__ import annotations

import heapq
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from orstrum.core import prices, tool_ceilings
from orstrum.core.ceilings import SESSION
from orstrum.core.decide import decide
from orstrum.core.requests import Request
from orstrum.core.state import Account, Agent, Session, State
from orstrum.core.text import plain
from orstrum.engine.tally import Tally
from orstrum.hosts.claude import events, steps, transcripts
from orstrum.policy import places

if TYPE_CHECKING:
    from orstrum.core.calls import Finding
    from orstrum.core.events import Event
    from orstrum.core.model.policy import Policy
    from orstrum.hosts.contract import Unreadable


class Spent(NamedTuple):
    tokens: int = 0
    nanos: int = 0

    def plus(self, request: Request) -> Spent:
        return Spent(self.tokens + request.prompt + request.output, self.nanos + request.nanos)

    def less(self, earlier: Spent) -> Spent:
        return Spent(self.tokens - earlier.tokens, self.nanos - earlier.nanos)


@dataclass
class Fired:
    finding: Finding
    agent: str
    at: float
    call: str  # in a few words
    after: Spent = field(default_factory=Spent)  # by its agent, until a person next spoke to it


@dataclass
class Outcome:
    file: str
    session: str = ""
    responses: int = 0
    spent: Spent = field(default_factory=Spent)
    after_first: Spent = field(default_factory=Spent)  # by all agents, after the first finding
    fired: list[Fired] = field(default_factory=list)


def of_project(directory: str, since: float, unreadable: Unreadable) -> list[str]:
    """The main transcripts of the sessions that began in a project and were active after a time."""
    root = places.project_root(os.path.realpath(directory))
    return [
        path
        for path in transcripts.find(events.config_dir(), unreadable)
        if f"{os.sep}subagents{os.sep}" not in path
        and os.path.isfile(path)
        and os.path.getmtime(path) >= since
        and (opening := _opening(path, unreadable))
        and opening.cwd
        and places.project_root(os.path.realpath(opening.cwd)) == root
    ]


def in_order(paths: Iterable[str], unreadable: Unreadable) -> list[str]:
    """Those that are transcripts, oldest first, so that an original comes before its forks."""
    began = {path: opening.at for path in paths if (opening := _opening(path, unreadable))}
    return sorted(began, key=lambda path: (began[path], os.path.getmtime(path)))


def size(paths: Iterable[str]) -> int:
    return sum(transcripts.size(file) for path in paths for file in transcripts.of_session(path))


def session(policy: Policy, path: str, reader: steps.Reader, unreadable: Unreadable) -> Outcome:
    """Replay one session with its subagents."""
    streams: list[Iterable[tuple[float, Event | None]]] = [reader.events(path)]
    for file in transcripts.of_session(path)[1:]:
        # The empty first item keeps a subagent's events out of memory until its time comes.
        if opening := _opening(file, unreadable):
            streams.append(chain([(opening.at, None)], reader.events(file)))
    run = _Run(policy, path)
    for now, event in heapq.merge(*streams, key=lambda timed: timed[0]):
        if event:
            run.handle(event, now)
    for agent in list(run.waiting):
        run.settle(agent)
    return run.outcome


def _opening(path: str, unreadable: Unreadable) -> steps.Opening | None:
    try:
        return steps.opening(path)
    except OSError as error:
        unreadable[path] = str(error.strerror)
        return None


class _Run:
    def __init__(self, policy: Policy, path: str) -> None:
        self.policy, self.outcome = policy, Outcome(path)
        self.account, self.session, self.ledger = Account(), Session(), Tally()
        self.agents: defaultdict[str, Agent] = defaultdict(Agent)
        self.spent: defaultdict[str, Spent] = defaultdict(Spent)
        self.waiting: defaultdict[str, list[tuple[Fired, Spent]]] = defaultdict(list)
        self.stops: set[tuple[str, str]] = set()

    def handle(self, event: Event, now: float) -> None:
        self.outcome.session = event.session or self.outcome.session
        for request in event.requests:
            request.nanos = prices.cost(request, self.policy.prices)
            self._spend(request)
        if event.kind == "step":
            for fee in tool_ceilings.fees(self.policy, event, now):
                self._spend(fee)
        if event.by_user:
            self.settle(event.agent)
        state = State(self.account, self.session, self.agents[event.agent], self.ledger)
        for finding in decide(self.policy, state, event, now).findings:
            if self._is_news(finding, event.agent):
                fired = Fired(finding, event.agent, now, _call(event, finding))
                self.outcome.fired.append(fired)
                self.waiting[event.agent].append((fired, self.spent[event.agent]))

    def settle(self, agent: str) -> None:
        for fired, then in self.waiting.pop(agent, ()):
            fired.after = self.spent[agent].less(then)

    def _spend(self, request: Request) -> None:
        outcome = self.outcome
        self.ledger.add(request)
        self.spent[request.agent] = self.spent[request.agent].plus(request)
        outcome.responses += not request.side
        outcome.spent = outcome.spent.plus(request)
        if outcome.fired:
            outcome.after_first = outcome.after_first.plus(request)

    def _is_news(self, finding: Finding, agent: str) -> bool:
        """The real session went on past a limit's stop, which would otherwise repeat to its end."""
        if finding.action != "stop" or finding.kind not in ("ceiling", "pause"):
            return True
        if finding.key == SESSION:  # while this stop is held, no call is judged
            lifted = self.policy.ceilings.model_copy(update={"session_usd": None})
            self.policy = self.policy.model_copy(update={"ceilings": lifted})
        known = (agent, finding.key) in self.stops
        self.stops.add((agent, finding.key))
        return not known


def _call(event: Event, finding: Finding) -> str:
    for call in event.calls:
        if call.id == finding.call_id:
            path = call.paths[0].removeprefix(event.cwd + "/") if call.paths else ""
            return plain(f"{call.tool} {call.command[:400] or path}", 64)
    return ""
