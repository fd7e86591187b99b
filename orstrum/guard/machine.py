"""A guard's account in the machine's ledger.

Such a guard is one more session. It sends the engine the events that a host with a request gate
sends, so every ceiling, record and notification of a session is the guard's too.
"""

import os
import sqlite3
import time
import uuid
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from multiprocessing.util import Finalize

from msgspec import field

from orstrum.core.ceilings import estimates
from orstrum.core.ceilings.estimates import Estimate
from orstrum.core.model.event import BeforeRequest, End, Event, Kind, Response, Start
from orstrum.core.model.request import Request
from orstrum.core.model.reservation import Ask, Claim
from orstrum.core.model.team import TeamCall
from orstrum.core.model.verdict import Verdict, Wait
from orstrum.core.model.window import Billing
from orstrum.engine import diagnosis, faults, live, loading, sweep, team
from orstrum.engine.visit import Visit
from orstrum.errors import OrstrumError
from orstrum.guard import accounts
from orstrum.guard.accounts import AwaitsTeam, Busy, Refusal
from orstrum.hosts.python.events import TRAITS
from orstrum.hosts.python.locations import ACCOUNT
from orstrum.invocation import Invocation
from orstrum.policy import discover, layers
from orstrum.store import database, policies
from orstrum.store.database import Database
from orstrum.store.ledger_sums import StoredLedger
from orstrum.store.pool import Pool

STATE_ERRORS = (OrstrumError, OSError, sqlite3.Error)


class _LongVisit(Visit, frozen=True):
    """A visit in the caller's own process that keeps its connection, since opening one is slow."""

    connections: Pool = field(default_factory=Pool)

    def connect(self) -> AbstractContextManager[Database]:
        return self.connections.connect()


class MachineAccount:
    price_advice = (
        'in the policy, "prices": {{"models": {{"{model}": {{"input": 3, "output": 15}}}}}}'
    )

    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._pool = Pool()
        self.worker: Executor | None = None
        self._replace_worker()
        # A forked child would damage the database through an inherited connection, and it inherits
        # no threads.
        os.register_at_fork(before=self._pool.close, after_in_child=self._replace_worker)
        self._begin()

    def hold(self, ask: Ask, *, may_wait: bool, asked_at: float) -> Refusal | None:
        event = self._event(BeforeRequest(may_wait=may_wait, ask=ask), ask.claim.agent)
        verdict = self._send(event)
        if verdict.wait == Wait.TEAM:
            waited = time.monotonic() - asked_at
            if waited < team.WAIT_SECONDS:
                raise AwaitsTeam(min(team.next_pause(waited), team.WAIT_SECONDS - waited))
            verdict = self._send(event.asking_again(team_call=TeamCall.LAST))
        if verdict.wait:
            sweep.settle_others(self._visit, event)  # the holds may be a dead process's
            raise Busy
        if not verdict.action:
            return None
        if not verdict.findings:
            return Refusal("fail_closed", verdict.reason, None)
        finding = verdict.findings[-1]
        return Refusal(finding.key.removeprefix("ceilings."), verdict.reason, finding.allowance)

    def settle(self, claim: Claim, requests: Sequence[Request]) -> None:
        event = self._event(Response(None, claim), claim.agent)
        for request in requests:
            request.id = uuid.uuid4().hex
        self._unsent += requests
        self._send(event)

    def first_estimate(self, model: str) -> Estimate:
        try:
            with self._visit.connect() as db:
                record = loading.require(db, self._session)
                state = loading.load(db, record, "", self._visit.caller, time.time()).state
                return estimates.of_first_request(state.spender, model, for_subagent=True)
        except STATE_ERRORS:  # the check that follows will say why
            return Estimate(estimates.DEFAULT_NANOS, guessed=True)

    def spent(self, agents: Iterable[str], tool: str | None) -> int:
        try:
            with self._visit.connect() as db:
                ledger = StoredLedger(db, self._session, ACCOUNT)
                return accounts.spent_in(ledger, self._session, agents, tool)
        except STATE_ERRORS as error:
            raise OrstrumError(str(diagnosis.diagnose(error))) from None

    def close(self) -> None:
        self._finalize()
        self._finalize_others()

    def _replace_worker(self) -> None:
        """The worker starts its thread only when it is first given work."""
        self.worker = ThreadPoolExecutor(1, thread_name_prefix="orstrum-guard")

    def _begin(self) -> None:
        caller = Invocation.current()
        self._visit = _LongVisit(caller, connections=self._pool)
        self._session = str(uuid.uuid4())
        self._unsent: list[Request] = []
        self._has_failed = False  # a fault is waiting to go on record
        # Unlike `atexit`, this also runs in the workers of `multiprocessing`.
        self._finalize = Finalize(None, self._end, exitpriority=0)
        # Below 0, it runs once `multiprocessing` has terminated or awaited this process's children.
        self._finalize_others = Finalize(None, self._end_killed, exitpriority=-1)
        start = self._build(Start(), "")
        self._send(start)
        try:
            sweep.settle_before(self._visit, start)
            with self._visit.connect() as db:
                pin = loading.require(db, self._session).pin
                self.policy = policies.load(db, pin.hash)
            errors = pin.errors if pin.refuse else []
        except STATE_ERRORS:  # each check will say why, and fail closed where it must
            found = layers.resolve(discover.layers(discover.here(self._directory, caller)), {})
            self.policy = found.policy
            errors = found.errors if found.refuse else []
        if errors:
            self.close()
            raise OrstrumError(" ".join(errors))

    def _end(self) -> None:
        # A pool can kill its worker in the middle of this, and nobody reports for an ended session.
        with _warning_of_faults():
            team.give_back(self._visit, self._session)
        self._send(self._build(End(), ""))
        self._pool.close()

    def _end_killed(self) -> None:
        """A pool terminates its workers, which then cannot report to the team themselves."""
        with _warning_of_faults():
            sweep.settle_after(self._visit, self._build(End(), ""))
        self._pool.close()

    def _event(self, kind: Kind, agent: str) -> Event:
        """An event of this guard's session. After a fork or a close, a new session begins."""
        if os.getpid() != self._visit.caller.pid or not self._finalize.still_active():
            self._begin()
        return self._build(kind, agent)

    def _build(self, kind: Kind, agent: str) -> Event:
        return Event(
            TRAITS,
            type(kind).__name__,
            kind,
            self._session,
            agent=agent,
            account=ACCOUNT,
            directory=self._directory,
            cwd=self._directory,
            zone=self._visit.caller.zone,
            host_pid=self._visit.caller.pid,
            gated=True,
            can_message=False,
            billing=Billing.API,
        )

    def _send(self, event: Event) -> Verdict:
        """Have the engine decide an event. It carries all spend that is not in the ledger yet."""
        event.requests = self._unsent
        identity = database.identity()
        try:
            if self._has_failed:
                faults.settle(self._visit, self._session)
            verdict = live.handle(self._visit, event)
        except Exception as error:
            self._has_failed = True
            verdict = faults.recover(self._visit, event, error, identity)
            if not verdict.action:
                warnings.warn(str(diagnosis.diagnose(error)), RuntimeWarning, stacklevel=2)
            return verdict
        self._unsent = []
        self._has_failed = False
        for notice in verdict.for_user:
            warnings.warn(notice, stacklevel=2)
        return verdict


@contextmanager
def _warning_of_faults() -> Iterator[None]:
    """For work that a later session can make up for, and that must not fail a program's end."""
    try:
        yield
    except Exception as error:
        warnings.warn(str(diagnosis.diagnose(error)), RuntimeWarning, stacklevel=3)
