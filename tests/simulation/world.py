"""Random sessions on one machine, whose hosts send their events to the real core.

Every request has the same tokens, so each estimate is exact, and its price depends on its
session's model. The world knows what the provider has really charged. From that, `Judge` decides
whether each of the core's answers was right.
"""

import itertools
import random
from collections import Counter
from contextlib import closing
from datetime import datetime
from functools import cached_property
from unittest import mock
from zoneinfo import ZoneInfo

from msgspec import Struct, field
from msgspec.structs import replace

from orstrum.core.ceilings import reservations
from orstrum.core.decide import decide, overrides
from orstrum.core.model.call import Call
from orstrum.core.model.event import (
    AgentEnd,
    AgentStart,
    BeforeCall,
    BeforeRequest,
    End,
    Event,
    Origin,
    Prompt,
    Response,
    Start,
    Step,
    TurnEnd,
)
from orstrum.core.model.policy import Policy, Prices
from orstrum.core.model.request import Request
from orstrum.core.model.traits import Traits
from orstrum.core.model.units import DAY, HOUR, MINUTE, nanos
from orstrum.core.model.verdict import Action
from orstrum.core.pricing import prices
from orstrum.core.state import AgentState, SessionState, State
from orstrum.core.usage.state import AccountUsage
from orstrum.engine import sweep
from tests.simulation.judge import Charge, Judge

MODELS = ("claude-haiku-4-5", "claude-sonnet-4-5", "claude-opus-5-6")
OUTPUT_TOKENS = 10_000
PROJECTS = ("/shop", "/blog")
# Each is the evening before a turn of the month, of the week or of the clocks.
EVENINGS = (
    ("UTC", "2027-01-31T23:00"),
    ("Asia/Kathmandu", "2027-04-30T23:00"),
    ("America/Havana", "2027-03-13T23:00"),
    ("America/Havana", "2027-11-06T23:00"),
    ("Australia/Lord_Howe", "2027-04-03T23:00"),
)
STEPS_PER_WORLD = 400
MAX_SESSIONS = 5
MAX_AGENTS = 3
LONGEST_REQUEST_SECONDS = 5 * MINUTE
LONGEST_GATED_LAG_SECONDS = 2 * MINUTE
LONGEST_WAIT_SECONDS = 10


class Agent(Struct):
    name: str
    state: AgentState = field(default_factory=AgentState)
    doing: str = "resting"  # or "asking" for a request, or "awaiting" its response
    since: float = 0


class Session(Struct, dict=True):
    id: str
    project: str
    policy: Policy
    host: Traits
    gated: bool
    model: str
    pid: int  # 0 once its host has gone
    state: SessionState = field(default_factory=SessionState)
    agents: dict[str, Agent] = field(default_factory=lambda: {"": Agent("")})
    unread: list[tuple[float, Request]] = field(default_factory=list)  # with when each is written
    stopped: bool = False

    @cached_property
    def cost(self):
        return prices.cost(Request(self.model, output=OUTPUT_TOKENS), Prices())


class World:
    def __init__(self, seed, store):
        self.random = random.Random(seed)
        self.store = store
        zone, evening = self.random.choice(EVENINGS)
        self.zone = ZoneInfo(zone)
        self.elapsed = 0.0  # real time, which the clock does not always keep to
        self.now = datetime.fromisoformat(evening).replace(tzinfo=self.zone).timestamp()
        self.numbers = itertools.count(1)
        self.account = AccountUsage()
        self.sessions = {}
        self.judge = Judge(self)
        self.seen = Counter()
        self.log = []
        self.ceilings = self._some_ceilings()
        # One request of long ago is what first requests are estimated from.
        store.open_session("past", "/past")
        past = Request(MODELS[0], output=OUTPUT_TOKENS, id="past", at=1, session="past")
        store.record("past", [past])

    def run(self):
        with mock.patch("time.time", lambda: self.now):  # the stored ledger reads the clock
            for _ in range(STEPS_PER_WORLD):
                self.step()

    def step(self):
        self._pass(self.random.choice((0, 0.01, 0.3, 0.3, 2, 20, 90)))
        running = self.running()
        luck = self.random.random()
        if not running or (luck < 0.05 and len(running) < MAX_SESSIONS):
            self._start()
            return
        session = self.random.choice(running)
        if luck < 0.06:
            self._leave(session)
        elif luck < 0.07:
            self._jump()
        elif luck < 0.08:
            self._pass(self.random.uniform(HOUR, 3 * DAY))
        elif session.state.stops.current and luck < 0.4:
            self._allow(session)
        else:
            self._act(session, self.random.choice(list(session.agents.values())))

    def _act(self, session, agent):
        if agent.doing == "resting":
            self._prompt(session, agent)
        elif agent.doing == "asking":
            self._ask(session, agent)
        else:
            self._respond(session, agent)

    def running(self):
        return [session for session in self.sessions.values() if session.pid]

    def agents(self, doing):
        pairs = ((each, agent) for each in self.running() for agent in each.agents.values())
        return [(session, agent) for session, agent in pairs if agent.doing == doing]

    def _some_ceilings(self):
        def amount(most):
            return self.random.choice((None, round(self.random.uniform(0.3, most), 2)))

        project = {"day_usd": amount(4), "week_usd": amount(8), "month_usd": amount(12)}
        machine = {"day_usd": amount(6), "week_usd": amount(12), "month_usd": amount(20)}
        return {
            "session_usd": amount(4),
            "subagent_usd": amount(0.8),
            "project": project,
            **machine,
        }

    def _pass(self, seconds):
        for session, agent in self.agents("awaiting"):
            if self.elapsed + seconds - agent.since > LONGEST_REQUEST_SECONDS:
                self._respond(session, agent, goes_on=seconds < LONGEST_REQUEST_SECONDS)
        self.elapsed += seconds
        self.now += seconds

    def _jump(self):
        """A clock jumps forward when its machine wakes, by when little can still be under way."""
        jump = self.random.choice((-1, 1)) * self.random.choice((5, 2 * MINUTE, HOUR, 9 * HOUR))
        if jump > 0:
            self._pass(jump)
        else:
            self.now += jump
        self.seen["jump"] += 1
        self.log.append(f"the clock jumps by {jump}")

    def _start(self):
        ended = [session for session in self.sessions.values() if not session.pid]
        if ended and self.random.random() < 0.3:
            session = self.random.choice(ended)
            session.pid = next(self.numbers)
            self._send(session, "", Start(Origin.RESUME))
            return
        gated = self.random.random() < 0.5
        ceilings = self._some_ceilings() if self.random.random() < 0.2 else self.ceilings
        session = Session(
            id=f"s{next(self.numbers)}",
            project=self.random.choice(PROJECTS),
            policy=Policy.model_validate({"ceilings": ceilings}),
            host=Traits("simulated", transcript_lags=gated or self.random.random() < 0.5),
            gated=gated,
            model=self.random.choice(MODELS),
            pid=next(self.numbers),
        )
        self.sessions[session.id] = session
        self.store.open_session(session.id, session.project)
        self._send(session, "", Start())

    def _leave(self, session):
        """The host is killed, and the provider may or may not finish what is under way."""
        busy = [agent for agent in session.agents.values() if agent.doing == "awaiting"]
        for agent in busy:
            if self.random.random() < 0.5:
                self._charge(session, agent, {}, lag=0)
            else:
                self.judge.doubt(session, agent)
        session.unread = [(0, request) for _, request in session.unread]
        if not busy:
            self._send(session, "", End())
        self.seen["kill"] += bool(busy)
        self.log.append(f"{session.id} has gone")
        session.pid = 0
        session.agents = {"": Agent("", session.agents[""].state)}

    def _allow(self, session):
        key = session.state.stops.current.key
        amount = nanos(self.random.choice((0.1, 0.5, 2)))
        overrides.allow(self._state(session, session.agents[""]), amount)
        self.judge.allow(session, key, amount)
        self.seen["allow"] += 1
        self.log.append(f"{session.id} is allowed {amount} more of {key}")

    def _prompt(self, session, agent):
        session.stopped = False  # a stop is checked again at each prompt
        verdict = self._send(session, agent.name, Prompt(by_user=True))
        self._go_on(session, agent, verdict)
        if session.gated:
            self._ask(session, agent)

    def _go_on(self, session, agent, verdict):
        agent.doing = "asking"
        agent.since = self.elapsed
        if not session.gated:
            self._follow(session, agent, verdict)

    def _ask(self, session, agent):
        may_wait = session.gated or self.elapsed - agent.since < LONGEST_WAIT_SECONDS
        verdict = self._send(
            session, agent.name, BeforeRequest(may_wait), waiting=not session.gated
        )
        if verdict.wait:
            verdict = self._send(session, agent.name, BeforeRequest(may_wait), waiting=True)
            if verdict.wait:
                self.judge.waited(session, agent)
        self._follow(session, agent, verdict, may_wait=may_wait)

    def _follow(self, session, agent, verdict, *, may_wait=True):
        if verdict.wait:
            self.seen["wait"] += 1
        elif verdict.action == Action.STOP:
            stop = verdict.findings[-1]
            if not session.stopped:
                self.judge.stopped(session, agent, may_wait=may_wait)
            session.stopped = session.stopped or stop.key != "ceilings.subagent_usd"
            self.seen[stop.key] += 1
            self._end(session, agent)
        else:
            self._begin_request(session, agent)

    def _begin_request(self, session, agent):
        self.judge.admitted(session, agent)
        agent.doing = "awaiting"
        agent.since = self.elapsed
        self.seen["request"] += 1

    def _respond(self, session, agent, *, goes_on=True):
        if session.gated and self.random.random() < 0.05:
            agent.doing = "resting"
            self._send(session, agent.name, Response(None))
            self._end(session, agent)
            return
        goes_on = goes_on and self.random.random() < 0.85
        spawns = self.random.random() < 0.2 and len(session.agents) < MAX_AGENTS and not agent.name
        number = next(self.numbers)
        call = Call(f"c{number}", "Tool", "agent" if spawns else "other", f"{number}")
        call.model = session.model
        request = self._charge(session, agent, {call.id: call.tool} if goes_on else {})
        agent.doing = "resting"
        if session.gated:
            self._send(session, agent.name, Response(replace(request, calls={})))
        if not goes_on:
            self._end(session, agent)
            return
        if spawns:
            self._spawn(session, call)
        self._go_on(session, agent, self._send(session, agent.name, Step([call])))

    def _spawn(self, session, call):
        if self._send(session, "", BeforeCall(call)).action:
            call.refused = True
            return
        agent = Agent(f"a{next(self.numbers)}", doing="asking")
        session.agents[agent.name] = agent
        self._send(session, agent.name, AgentStart())
        if not session.gated:
            self._begin_request(session, agent)

    def _end(self, session, agent):
        agent.doing = "resting"
        self._send(session, agent.name, AgentEnd() if agent.name else TurnEnd())
        if agent.name:
            del session.agents[agent.name]

    def _charge(self, session, agent, calls, lag=None):
        """The provider has answered. The transcript gets the response after a while."""
        if lag is None:
            longest = LONGEST_GATED_LAG_SECONDS if session.gated else reservations.FLUSH_SECONDS
            lag = self.random.choice((0, 0.1, 0.9)) * longest * session.host.transcript_lags
        request = Request(
            session.model,
            output=OUTPUT_TOKENS,
            id=f"r{next(self.numbers)}",
            at=self.now,
            session=session.id,
            agent=agent.name,
            calls=calls,
            nanos=session.cost,
        )
        if not session.gated:  # there, a transcript trails by one response at most
            session.unread = [(0, earlier) for _, earlier in session.unread]
        written = max([self.elapsed + lag, *(at for at, _ in session.unread)])
        session.unread.append((written, request))
        self.judge.charges.append(Charge(session, agent.name, self.now))
        return request

    def _sweep(self, event, *, waiting=False):
        """What the engine does for sessions that cannot speak for themselves."""
        lives = {session.pid for session in self.running()}.__contains__
        entries = [each for each in self.store.book().entries() if each.session != event.session]
        only_lapsed = not (waiting or sweep.begins_work(event))
        news = sweep.news(entries, self.now, lives, only_lapsed=only_lapsed)
        for (id, pid), kind in news.items():
            self._decide(self.sessions[id], Event(event.host, "", kind, id, host_pid=pid))

    def _send(self, session, name, kind, *, waiting=False):
        event = Event(session.host, "", kind, session.id, agent=name, zone=self.zone)
        event.host_pid = session.pid
        event.gated = session.gated
        event.model = session.model
        self._sweep(event, waiting=waiting)
        return self._decide(session, event)

    def _decide(self, session, event):
        kind = event.kind
        name = event.agent
        # As in the engine, the gate's own events read no transcript.
        if not (session.gated and isinstance(kind, BeforeRequest | Response)):
            written = [request for at, request in session.unread if at <= self.elapsed]
            del session.unread[: len(written)]
            self.store.record(session.id, written)
        verdict = decide(self._state(session, session.agents[name]), event)
        answer = verdict.reason or verdict.wait or ""
        self.log.append(f"{self.now:.2f} {session.id}/{name} {type(kind).__name__} {answer}")
        return verdict

    def _state(self, session, agent):
        return State(
            policy=session.policy,
            host=session.host,
            now=self.now,
            zone=self.zone,
            session_id=session.id,
            agent_id=agent.name,
            project=session.project,
            account=self.account,
            session=session.state,
            agent=agent.state,
            ledger=self.store.ledger(session.id),
            book=self.store.book(),
        )


def simulate(seeds, new_store):
    """Run one world for each seed, and return how often each thing has happened."""
    seen = Counter()
    for seed in seeds:
        with closing(new_store()) as store:
            world = World(seed, store)
            try:
                world.run()
            except AssertionError as wrong:
                raise AssertionError(f"In the world of seed {seed}:\n{wrong}") from None
        seen += world.seen
    return seen
