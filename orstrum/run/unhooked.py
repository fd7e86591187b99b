"""Noticing an agent that works without Orstrum's hooks.

Most often its command line or its settings show that before its first request. Otherwise the first
sign is a response in a transcript, of a session that no hook has seen.
"""

import os
import re
import shutil
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import psutil
from psutil import Process

from orstrum import hosts, paths, processes
from orstrum.core.model.request import Request
from orstrum.errors import OrstrumError
from orstrum.hosts import launches
from orstrum.hosts.common.extract import Extract
from orstrum.hosts.launches import Launch
from orstrum.invocation import Invocation
from orstrum.store import sessions
from orstrum.store.database import Database

# A process is seen a moment after it starts, and some hosts date a request only to the second.
LEEWAY_SECONDS = 1


@dataclass
class Agent:
    """A host's program among the descendants, with the copies of itself that it starts."""

    launch: Launch
    caller: Invocation
    seen_from: float
    seen_until: float = 0
    pids: set[int] = field(default_factory=set)
    is_cleared: bool = False  # its hooks have run, or it has ended and spent nothing unseen

    def may_have_made(self, request: Request) -> bool:
        if not self.seen_from - LEEWAY_SECONDS <= request.at <= self.seen_until + LEEWAY_SECONDS:
            return False
        # An option such as Codex's --cd can name the directory.
        named = [self.caller.absolute(word.rpartition("=")[2]) for word in self.launch.words]
        places = {os.path.realpath(each) for each in (self.caller.directory, *named)}
        return not request.project or os.path.realpath(request.project) in places


def foresee(
    words: Sequence[str], variables: Mapping[str, str], *, must_measure: bool
) -> str | None:
    """Why a command that is itself an agent would spend unchecked, if that shows beforehand."""
    launch = launches.recognise(words)
    program = shutil.which(words[0])
    if launch is None or program is None:
        return None
    with suppress(OSError, OrstrumError), open(program, "rb") as file:
        # A shell script of the host's name may change its set-up. The real program shows later.
        if not re.match(rb"#!.*sh\b", file.read(100)):
            caller = Invocation(variables, paths.working_dir(), os.getpid())
            return launches.obstacle(launch, caller, must_measure=must_measure)
    return None


class Lookout:
    def __init__(self, *, must_measure: bool) -> None:
        self.agents: list[Agent] = []
        self._must_measure = must_measure
        self._by_pid: dict[int, Agent] = {}
        self._read: dict[str, Extract] = {}  # the last read of each transcript

    def check_processes(self, descendants: Sequence[Process]) -> str | None:
        """Why a newly started agent is about to spend unchecked, if one is."""
        self._by_pid = {p.pid: self._by_pid[p.pid] for p in descendants if p.pid in self._by_pid}
        for agent in self._by_pid.values():
            agent.seen_until = time.time()
        for process in descendants:
            with suppress(psutil.Error, OSError, OrstrumError):
                if process.pid not in self._by_pid and (cause := self._meet(process)):
                    return cause
        return None

    def clear(self, hooked_pids: Collection[int]) -> None:
        for agent in self.agents:
            agent.is_cleared = agent.is_cleared or not agent.pids.isdisjoint(hooked_pids)

    def check_transcripts(self, db: Database) -> str | None:
        """Which agent has spent without its hooks, if one has."""
        suspects = [agent for agent in self.agents if not agent.is_cleared]
        accounts = {(a.launch.host, hosts.account(a.launch.host, a.caller)) for a in suspects}
        for host, config_dir in accounts:
            since = min(agent.seen_from for agent in suspects) - LEEWAY_SECONDS
            for request in self._new_requests(host, config_dir, since):
                makers = (a for a in suspects if a.launch.host == host and a.may_have_made(request))
                if (maker := next(makers, None)) and not _is_hooked(db, request.session, maker):
                    title = hosts.setup(host).TITLE
                    return f"{title} made a request that no hook saw. Run orstrum doctor."
        for agent in suspects:
            agent.is_cleared = time.time() > agent.seen_until + 2 * LEEWAY_SECONDS
        return None

    def _meet(self, process: Process) -> str | None:
        launch = launches.recognise(processes.arguments(process))
        if launch is None:
            return None
        agent = self._by_pid.get(process.ppid())
        cause = None
        if agent is None or agent.launch.host != launch.host:
            caller = Invocation(process.environ(), process.cwd(), process.pid)
            agent = Agent(launch, caller, seen_from=time.time(), seen_until=time.time())
            self.agents.append(agent)
            self._by_pid[process.pid] = agent
            cause = launches.obstacle(launch, caller, must_measure=self._must_measure)
        agent.pids.add(process.pid)
        self._by_pid[process.pid] = agent
        return cause

    def _new_requests(self, host: str, config_dir: str, since: float) -> Iterator[Request]:
        transcripts = hosts.transcripts(host)
        for path in transcripts.find(config_dir, {}):
            earlier = self._read.get(path, Extract(path))
            with suppress(OSError):
                if _written_at(path) >= since and transcripts.size(path) != earlier.position:
                    extract = Extract(path, earlier.position, earlier.memo)
                    transcripts.read(extract)
                    self._read[path] = Extract(path, extract.position, extract.memo)
                    yield from (request for request in extract.requests if not request.copied)


def _is_hooked(db: Database, session: str, agent: Agent) -> bool:
    record = sessions.load(db, session)
    return record is not None and record.seen_at >= agent.seen_from - LEEWAY_SECONDS


def _written_at(path: str) -> float:
    """A database's latest rows are in its write-ahead log."""
    files = filter(os.path.exists, (path, f"{path}-wal"))
    return max(map(os.path.getmtime, files), default=time.time())
