"""Noticing an agent that works without Orstrum's hooks.

Most often its command line or its settings show that before its first request. Otherwise the first
sign is a response in a transcript, of a session that no hook has seen.
"""

import math
import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

import psutil
from msgspec import Struct, field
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

LEEWAY_SECONDS = 1  # some hosts date a request only to the second
START_UP_SECONDS = 30  # by then, an agent that has the hooks has run one


class Agent(Struct):
    """A host's program among the descendants, with the copies of itself that it starts."""

    launch: Launch
    caller: Invocation
    started_after: float  # the last look at the processes that did not show it
    ended_before: float = math.inf  # the first look that no longer showed it
    pids: set[int] = field(default_factory=set)
    is_hooked: bool = False
    is_cleared: bool = False  # it has ended without a request that no hook saw

    def was_running(self, at: float) -> bool:
        return self.started_after - LEEWAY_SECONDS <= at <= self.ended_before + LEEWAY_SECONDS

    def is_continued_by(self, child: Launch) -> bool:
        """Whether a child process is the real program behind a wrapper, or one of its helpers.

        An agent that is already at work can also start another agent of its own host.
        """
        is_new_task = self.is_hooked and child.is_headless and child != self.launch
        return child.host == self.launch.host and not is_new_task

    def may_have_made(self, request: Request) -> bool:
        if not self.was_running(request.at):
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
    """Follows each agent among a command's descendants until its hooks have shown themselves."""

    def __init__(self, *, must_measure: bool) -> None:
        self.agents: list[Agent] = []
        self._must_measure = must_measure
        self._by_pid: dict[int, Agent] = {}
        self._looked_at = time.time()
        self._read: dict[str, Extract] = {}  # the last read of each transcript

    def check_processes(self, descendants: Sequence[Process], listed_at: float) -> str | None:
        """Why a newly started agent is about to spend unchecked, if one is."""
        living = {process.pid for process in descendants}
        for pid in self._by_pid.keys() - living:
            agent = self._by_pid.pop(pid)
            if agent.pids.isdisjoint(living):
                agent.ended_before = time.time()
        for process in descendants:
            with suppress(psutil.Error, OSError, OrstrumError):
                if process.pid not in self._by_pid and (cause := self._meet(process)):
                    return cause
        self._looked_at = listed_at
        return None

    def note_hooks(self, hooked_pids: Collection[int]) -> None:
        """Stop following the agents whose hooks have run."""
        for agent in self.agents:
            if not agent.pids.isdisjoint(hooked_pids):
                agent.is_hooked = True

    def check_transcripts(self, db: Database) -> str | None:
        """Which agent has spent without its hooks, if one has."""
        suspects = [agent for agent in self.agents if not (agent.is_hooked or agent.is_cleared)]
        by_account = defaultdict(list)
        for agent in suspects:
            host = agent.launch.host
            by_account[host, hosts.account(host, agent.caller)].append(agent)
        read_at = time.time()
        for (host, config_dir), agents in by_account.items():
            since = min(agent.started_after for agent in agents) - LEEWAY_SECONDS
            for request in self._new_requests(host, config_dir, since):
                if any(self._has_made_unseen(db, agent, request) for agent in agents):
                    title = hosts.setup(host).TITLE
                    return f"{title} made a request that no hook saw. Run orstrum doctor."
        for agent in suspects:
            agent.is_cleared = not agent.was_running(read_at)
        return None

    def _has_made_unseen(self, db: Database, agent: Agent, request: Request) -> bool:
        """A transcript does not name its process, so every other author has to be ruled out."""
        if not agent.may_have_made(request):
            return False
        record = sessions.load(db, request.session)
        if record and record.seen_at >= agent.started_after - LEEWAY_SECONDS:
            return False
        if record and any(map(self._is_outside_agent, record.state.life.processes)):
            return False
        # Two agents without hooks must not excuse each other for the whole night.
        if agent.launch.starts_agent and request.at > agent.started_after + START_UP_SECONDS:
            return True
        return not self._has_unhooked_neighbour(db, agent, request)

    def _is_outside_agent(self, pid: int) -> bool:
        with suppress(psutil.Error):
            launch = launches.recognise(processes.arguments(Process(pid)))
            return launch is not None and pid not in self._by_pid
        return False

    def _has_unhooked_neighbour(self, db: Database, agent: Agent, request: Request) -> bool:
        """Whether an agent outside the run, and also without hooks, may have made the request."""
        hooked = set()
        for _, pid, _ in sessions.host_processes(db, since=0):
            hooked |= _with_wrappers(pid)
        for process in psutil.process_iter():
            if process.pid in self._by_pid or process.pid in hooked:
                continue
            launch = launches.recognise(processes.arguments(process))
            if launch is None or launch.host != agent.launch.host:
                continue
            with suppress(psutil.Error):
                place = Invocation({}, process.cwd(), process.pid)
                if Agent(launch, place, started_after=0).may_have_made(request):
                    return True
        return False

    def _meet(self, process: Process) -> str | None:
        """Begin to follow a process if it is an agent, and say why its hooks will not run."""
        launch = launches.recognise(processes.arguments(process))
        if launch is None:
            return None
        parent = self._by_pid.get(process.ppid())
        if parent and parent.is_continued_by(launch):
            parent.pids.add(process.pid)
            self._by_pid[process.pid] = parent
            return None
        caller = Invocation(process.environ(), process.cwd(), process.pid)
        agent = Agent(launch, caller, self._looked_at, pids={process.pid})
        self.agents.append(agent)
        self._by_pid[process.pid] = agent
        return launches.obstacle(launch, caller, must_measure=self._must_measure)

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


def _with_wrappers(pid: int) -> set[int]:
    """A host's process, and those of the same program that have started it."""
    pids = {pid}
    for process in processes.lineage(pid):
        if launches.recognise(processes.arguments(process)) is None:
            break
        pids.add(process.pid)
    return pids


def _written_at(path: str) -> float:
    """When a transcript last changed. One that is a database writes to its log first."""
    files = filter(os.path.exists, (path, f"{path}-wal"))
    return max(map(os.path.getmtime, files), default=time.time())
