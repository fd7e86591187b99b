"""Running a command to its end under one allowance.

The hooks enforce the allowance. The supervisor steps in only where they cannot: when an agent runs
without them, goes on after a stop, or is started again and again only to be refused.
"""

import sqlite3
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from orstrum import hosts
from orstrum.core.model.event import BeforeRequest, Event, Kind, Sample
from orstrum.core.model.run import UNTIL, Run
from orstrum.core.model.text import plain
from orstrum.core.runs import stop_in
from orstrum.engine import live
from orstrum.engine import runs as membership
from orstrum.engine.visit import Visit
from orstrum.errors import OrstrumError
from orstrum.invocation import Invocation
from orstrum.run import unhooked
from orstrum.run.command import Command
from orstrum.run.unhooked import Lookout
from orstrum.store import database, incidents, runs, sessions
from orstrum.store.database import Database
from orstrum.store.incidents import Incident
from orstrum.store.sessions import SessionRecord

REFUSED_STARTS = 3
NOT_EXECUTABLE = 126  # as in a shell
NOT_FOUND = 127
LOOK_BACK_SECONDS = 15  # an event's date can be this much older than its commit
READ_SECONDS = 1  # between two looks at a transcript
NO_PYTHON = "its Python is missing or broken"  # as hooks/fault words it
# None of these may end the supervisor, since the command would then run on unwatched.
DATABASE_FAILURES = (sqlite3.Error, OSError, OrstrumError, ValueError)
# These keep a host out of its shared background process, where a session would run outside the
# run, with another launch's variables. Codex only asks whether its variable is set.
NO_DAEMONS = {"CODEX_EXEC_SERVER_URL": "", "CLAUDE_CODE_DISABLE_AGENT_VIEW": "1"}


class Ending(Struct, frozen=True):
    """Why Orstrum has ended the command, or refused to start it."""

    cause: str
    unchecked: bool = False  # an agent was spending, or about to, beyond the allowance's reach


class Outcome(Struct, frozen=True):
    exit_code: int = 0  # the command's own, where it has ended by itself
    ending: Ending | None = None
    started: bool = True
    fault: str = ""  # the cause of a stop that the database could not take


def supervise(run: Run, words: Sequence[str], variables: Mapping[str, str]) -> Outcome:
    marked = _marked(variables, run)
    watch = _Watch(run)
    if cause := unhooked.foresee(words, marked, must_measure=run.limits_spend):
        return Outcome(ending=Ending(cause, unchecked=True), started=False)
    try:
        command = Command(words, marked)
    except OSError as error:
        print(f"orstrum run: {plain(words[0], 300)}: {error.strerror}", file=sys.stderr)
        return Outcome(NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE)
    ending = None
    while command.exit_code is None and ending is None:
        command.wait_briefly()
        ending = watch.look(command)
    if ending:
        command.end()
    return Outcome(command.exit_code or 0, ending, fault=watch.fault)


def _marked(variables: Mapping[str, str], run: Run) -> dict[str, str]:
    """The command's variables, by which its sessions find the run."""
    marked = {**NO_DAEMONS, **variables}
    outer_runs = variables.get(membership.VARIABLE, "").split()
    marked[membership.VARIABLE] = " ".join([run.id, *outer_runs])
    if run.has_limit:
        marked[membership.LIMITED_VARIABLE] = "1"
    return marked


def _is_stopped(record: SessionRecord, run: Run) -> bool:
    return stop_in(record.state.run, run, record.state.stops.current) is not None


class _Watch:
    """Looks at the run's processes and sessions, again and again, for a reason to end it."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._caller = Invocation.current()
        self._lookout = Lookout(must_measure=run.limits_spend)
        self._sessions: dict[str, SessionRecord] = {}
        self._looked_at = 0.0
        self._read_at: dict[str, float] = {}  # by session
        self.fault = ""

    def look(self, command: Command) -> Ending | None:
        listed_at = time.time()
        descendants = command.descendants()
        if cause := self._lookout.check_processes(descendants, listed_at):
            return Ending(cause, unchecked=True)
        if ending := self._judge_faults():
            return ending
        # While the database fails, the hooks fail closed, and leave the incidents judged above.
        with suppress(*DATABASE_FAILURES), database.connect() as db:
            self._refresh(db)
            living = {process.pid for process in descendants}
            return self._judge(db, living)
        return None

    def _refresh(self, db: Database) -> None:
        active = runs.sessions(db, self._run, self._looked_at - LOOK_BACK_SECONDS)
        self._looked_at = time.time()
        for session in active:
            if record := sessions.load(db, session):
                self._sessions[session] = record
                self._lookout.note_hooks(record.state.life.processes)

    def _judge(self, db: Database, living: set[int]) -> Ending | None:
        if cause := self._lookout.check_transcripts(db):
            return Ending(cause, unchecked=True)
        records = [each for each in self._sessions.values() if self._run in each.state.run.runs]
        for record in records:
            if cause := record.state.run.unmeasured:
                return Ending(cause, unchecked=True)
            if living.isdisjoint(record.state.life.processes):
                continue
            self._check_unhooked_requests(db, record)
            if _is_stopped(record, self._run) and _goes_on_spending(db, record):
                return Ending("A session went on spending after its stop.")
            if self._would_outrun_deadline(record):
                self._send(record, BeforeRequest(may_wait=False))  # puts the stop on record
                return Ending(f"The host cannot be kept from one more request after {UNTIL}.")
        refused = _refused_since_work(records)
        if refused >= REFUSED_STARTS and any(_is_stopped(each, self._run) for each in records):
            return Ending(f"{refused} starts were refused.")
        return None

    def _would_outrun_deadline(self, record: SessionRecord) -> bool:
        """Some hosts hear of a stop only in one more request, which --until does not allow."""
        is_past = self._run.until is not None and time.time() >= self._run.until
        host = hosts.events(record.host).TRAITS
        return is_past and record.state.spend.in_turn and host.requests_after_stop > 0

    def _check_unhooked_requests(self, db: Database, record: SessionRecord) -> None:
        """Check a turn's next request in the place of a hook that does not come."""
        host = hosts.events(record.host).TRAITS
        is_due = time.time() - self._read_at.get(record.id, 0) > READ_SECONDS
        if not (host.polls_without_hooks and record.state.spend.in_turn and is_due):
            return
        self._read_at[record.id] = time.time()
        self._send(record, Sample())  # reads the transcript
        # The last hook has allowed one request.
        if runs.requests_after(db, record.id, record.seen_at).get("", 0) > 1:
            self._send(record, BeforeRequest())

    def _send(self, record: SessionRecord, kind: Kind) -> None:
        host = hosts.events(record.host).TRAITS
        event = Event(host, "run", kind, record.id, zone=self._caller.zone)
        # What the transcript shows is read only once, so a warning must wait for the next hook.
        event.transcript = next(iter(record.transcripts.mains), "")
        event.can_message = False
        live.handle(Visit(self._caller), event)

    def _judge_faults(self) -> Ending | None:
        """A fault can stop an agent before the database knows its session, or its run."""
        waiting = incidents.waiting(self._caller).values()
        causes = [incident.cause for incident in waiting if self._is_own_stop(incident)]
        self.fault = causes[-1] if causes else ""
        if NO_PYTHON in causes:
            return Ending(
                f"Orstrum cannot start: {NO_PYTHON}. Run orstrum install.", unchecked=True
            )
        if len(causes) >= REFUSED_STARTS:
            return Ending(f"{len(causes)} starts were refused.")
        return None

    def _is_own_stop(self, incident: Incident) -> bool:
        if incident.decision != "stop" or incident.at < int(self._run.started_at):
            return False
        # An agent whose hooks have run has a known session. Any other is known only by its place.
        return incident.session in self._sessions or any(
            agent.launch.host == incident.host
            and agent.caller.directory == incident.directory
            and agent.was_running(incident.at)
            and not agent.is_hooked
            for agent in self._lookout.agents
        )


def _refused_since_work(records: Sequence[SessionRecord]) -> int:
    """A job that meets a short outage or a spent project now and then is no runaway loop."""
    working = (each.state.run for each in records if each.state.run.has_worked)
    worked_at = max((each.stepped_at for each in working), default=0)
    return sum(each.state.run.refused_starts for each in records if each.seen_at > worked_at)


def _goes_on_spending(db: Database, record: SessionRecord) -> bool:
    stop = record.state.stops.current
    allowed = hosts.events(record.host).TRAITS.requests_after_stop
    for agent, count in runs.requests_after(db, record.id, record.state.run.stopped_at).items():
        # Another agent than the stopped one may have had a request under way.
        under_way = 0 if stop and agent == stop.agent else 1
        if count > allowed + under_way:
            return True
    return False
