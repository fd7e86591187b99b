"""Simulated machines: each is a process with a home of its own, and runs the real hook entry."""

import json
import multiprocessing
import os
import shutil
import signal
import threading
import time
from collections import Counter

import psutil
from msgspec import Struct

from orstrum import hosts
from orstrum.team import connection
from tests.support.cli import eventually
from tests.support.session import Session

AT_BUDGET = "Orstrum stopped this session at team."


def _threads_but_pythons():
    """The threads that the system lists, less Python's own that are no call to a team's server."""
    others = [each for each in threading.enumerate() if each.name != connection.THREAD_NAME]
    return {each.id for each in psutil.Process().threads()} - {each.native_id for each in others}


_TEST_RUNNERS_THREADS = _threads_but_pythons()


def _calls_have_ended():
    """A process that is forked while such a thread ends can never connect: it inherits a lock."""
    return _threads_but_pythons() <= _TEST_RUNNERS_THREADS


def request(session, usd, while_under_way=lambda: None):
    """One request through the gate. Returns the text of a stop, or None if it was made."""
    while (reply := session.ask()).get("wait"):
        pass
    if reply.stop:
        return reply.stop
    while_under_way()
    tokens = {"input_tokens": 0, "output_tokens": round(usd * 50_000)}
    session.answer(**tokens)
    session.step(usd=usd)
    return None


class Machine(Struct, frozen=True):
    name: str
    url: str
    usd: float  # of each request
    seconds: float = 0  # that each request takes
    starts_after: float = 0
    dies_in: int = 0  # the request in which it is killed, if any


class Fleet:
    """Each machine works until a budget stops it, and its home is deleted when it ends."""

    def __init__(self, folder, machines):
        self._folder = folder
        self._journal = folder / "journal"
        self._journal.touch()
        self._hurry = folder / "hurry"
        hosts.events("claude")  # loaded once, and not by each machine
        hosts.transcripts("claude")
        context = multiprocessing.get_context("fork")
        self._processes = [context.Process(target=self._work, args=(each,)) for each in machines]

    def __enter__(self):
        eventually(_calls_have_ended)
        for process in self._processes:
            process.start()
        return self

    def __exit__(self, *exception):
        for process in self._processes:
            process.kill()
            process.join()

    def wait(self):
        for process in self._processes:
            process.join()
            assert process.exitcode in (0, -signal.SIGKILL)

    def hurry(self):
        """From now on, a request takes no time."""
        self._hurry.touch()

    def running(self):
        return sum(process.is_alive() for process in self._processes)

    def entries(self, kind):
        lines = self._journal.read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if entry["kind"] == kind]

    def served(self):
        """How many requests each machine has made."""
        return Counter(entry["machine"] for entry in self.entries("request"))

    def _work(self, machine):
        home = self._folder / machine.name
        home.mkdir()
        os.chdir(home)
        os.environ.clear()
        os.environ.update(HOME=str(home), TMPDIR=str(home), PATH="/usr/bin:/bin", TZ="UTC")
        session = _Timed(machine.name, ORSTRUM_TEAM_URL=machine.url)
        session.figures["gate"] = True
        made = 0

        def serve():
            nonlocal made
            made += 1
            self._note(machine, "request")
            if made == machine.dies_in:
                self._note(machine, "killed", waits=session.waits)
                shutil.rmtree(home)
                os.kill(os.getpid(), signal.SIGKILL)
            self._take(machine.seconds)

        self._take(machine.starts_after)
        session.start()
        stop = ""
        while AT_BUDGET not in stop:  # after an outage's stop, its job is tried again
            stop = session.prompt().stop
            while not stop:
                stop = request(session, machine.usd, serve)
            self._note(machine, "stop", text=stop)
            self._take(0 if AT_BUDGET in stop else machine.seconds)
        session.send("SessionEnd")
        self._note(machine, "done", waits=session.waits)
        shutil.rmtree(home)

    def _take(self, seconds):
        """Simulated time, which only the benchmark and the demo ask for."""
        if not self._hurry.exists():
            time.sleep(seconds)

    def _note(self, machine, kind, **facts):
        with self._journal.open("a") as journal:
            journal.write(json.dumps({"machine": machine.name, "kind": kind, **facts}) + "\n")


class _Timed(Session):
    def __init__(self, *arguments, **environment):
        super().__init__(*arguments, **environment)
        self.waits = []

    def send(self, event, **fields):
        began = time.monotonic()
        reply = super().send(event, **fields)
        self.waits.append(round(time.monotonic() - began, 3))
        return reply


def discrepancies(team, fleet, usd):
    """Each machine whose requests the server has lost or counted twice."""
    query = "SELECT session, sum(counted_usd)::float FROM orstrum.spend GROUP BY 1"
    recorded = dict(team.sql(query))
    held = dict(team.sql("SELECT session, sum(held_usd)::float FROM orstrum.slices GROUP BY 1"))
    killed = {entry["machine"] for entry in fleet.entries("killed")}
    served = fleet.served()
    wrong = {}
    for name in {*served, *recorded}:
        missing = round(served[name] * usd - recorded.get(name, 0), 6)
        # What a killed machine has not reported must still be held for it.
        if not 0 <= missing <= (held.get(name, 0) if name in killed else 0):
            wrong[name] = missing
    return wrong
