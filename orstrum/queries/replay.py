"""Past sessions, put through the rules that the hooks apply. Nothing is stored."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from orstrum import hosts
from orstrum.core import tool_ceilings
from orstrum.core.ceilings import SESSION
from orstrum.core.decide import decide
from orstrum.core.events import Event
from orstrum.core.model.call import Finding
from orstrum.core.model.policy import Policy
from orstrum.core.model.request import Request
from orstrum.core.model.text import plain
from orstrum.core.state import Account, Agent, Session, State
from orstrum.engine.git import PastWorkspace
from orstrum.engine.tally import Tally
from orstrum.hosts.common.folders import Unreadable
from orstrum.hosts.common.steps import Moment
from orstrum.queries import past
from orstrum.queries.past import PastSession
from orstrum.store import scratch

CALLS_REMEMBERED = 200  # a finding can be about a call of an earlier step


@dataclass(frozen=True)
class Spent:
    tokens: int = 0
    nanos: int = 0

    def plus(self, request: Request) -> "Spent":
        return Spent(self.tokens + request.prompt + request.output, self.nanos + request.nanos)

    def less(self, earlier: "Spent") -> "Spent":
        return Spent(self.tokens - earlier.tokens, self.nanos - earlier.nanos)


@dataclass
class Fired:
    finding: Finding
    agent: str
    at: float
    call: str  # in a few words
    after: Spent = Spent()  # in a loop, what its agent spent until a person next spoke to it

    @property
    def is_loop(self) -> bool:
        return self.finding.key.startswith("loop.")


@dataclass
class Outcome:
    file: str
    session: str
    responses: int = 0
    spent: Spent = Spent()
    after_loop: Spent = Spent()  # by all agents, after the first warning of a loop
    fired: list[Fired] = field(default_factory=list)
    has_looped: bool = False


@dataclass
class Replay:
    outcomes: list[Outcome]
    skipped_lines: int


def run(
    policy: Policy,
    sessions: list[PastSession],
    unreadable: Unreadable,
    progress: Callable[[float], None],
) -> Replay:
    """Replay each session with its subagents. `progress` hears the share that is done."""
    sizes = [hosts.transcripts(each.host).size(path) for each in sessions for path in each.paths()]
    total = max(2 * sum(sizes), 1)  # each file is read for its spend, and again for its steps
    done = 0

    def advance(length: int) -> None:
        nonlocal done
        done += length
        progress(min(done / total, 1))

    with scratch.empty() as db:
        reader = past.Reader(db, unreadable, advance)
        for session in sessions:
            reader.record(session, policy.prices)
        outcomes = [
            _Run(policy, session, reader.requests(session)).play(reader.moments(session))
            for session in sessions
        ]
    return Replay([each for each in outcomes if each.responses or each.fired], reader.skipped)


class _Unspent:
    """A session's requests, each of which is given out once, when its time has come."""

    def __init__(self, requests: list[Request]) -> None:
        self.in_order = deque(requests)
        self.left = {request.id for request in requests}
        self.by_call = {call: request for request in requests for call in request.calls}
        self.by_id = {request.distinct_id(): request for request in requests}
        self.by_id |= {request.id: request for request in requests}

    def due(self, moment: Moment) -> list[Request]:
        """The response that has led to this moment, and whatever is older."""
        calls = moment.event.calls
        own = self.by_id.get(moment.response) or (self.by_call.get(calls[0].id) if calls else None)
        if own:
            own.agent = moment.event.agent  # a replay tells inline subagents apart
        return self.before(moment.at) + self._take([own] if own else [])

    def before(self, at: float) -> list[Request]:
        older = []
        while self.in_order and self.in_order[0].at < at:
            older.append(self.in_order.popleft())
        return self._take(older)

    def _take(self, requests: list[Request]) -> list[Request]:
        taken = [request for request in requests if request.id in self.left]
        self.left.difference_update(request.id for request in taken)
        return taken


class _Run:
    def __init__(self, policy: Policy, session: PastSession, requests: list[Request]) -> None:
        self.policy = policy
        id = session.opening.session or (requests[-1].session if requests else "")
        self.outcome = Outcome(session.path, id)
        self.unspent = _Unspent(requests)
        self.account = Account()
        self.session = Session()
        self.ledger = Tally()
        self.agents: dict[str, Agent] = defaultdict(Agent)
        self.spent: dict[str, Spent] = defaultdict(Spent)
        # Each agent's loops since a person spoke to it, with its spend when they were found.
        self.loops: dict[str, list[tuple[Fired, Spent]]] = defaultdict(list)
        self.stops: set[tuple[str, str]] = set()
        self.calls: deque[tuple[str, str]] = deque(maxlen=CALLS_REMEMBERED)  # ids and summaries

    def play(self, moments: Iterable[Moment]) -> Outcome:
        last = None
        for moment in moments:
            moment.event.requests = self.unspent.due(moment)
            self._handle(moment.event, moment.at)
            if not moment.event.agent:
                last = moment
        if last and last.event.kind != "turn_end":  # the session was interrupted or cut short
            end = Event(last.event.host, "", "turn_end", "")
            end.cwd = last.event.cwd
            self._handle(end, last.at)
        for request in self.unspent.before(float("inf")):
            self._spend(request)
        for agent in list(self.loops):
            self._settle(agent)
        return self.outcome

    def _handle(self, event: Event, now: float) -> None:
        event.session = self.outcome.session
        for request in event.requests:
            self._spend(request)
        if event.kind == "gate":
            self.calls.append((event.calls[0].id, _summary(event)))
        if event.kind == "step":
            for fee in tool_ceilings.fees(self.policy, event, now):
                self._spend(fee)
        if event.by_user:
            self._settle(event.agent)
        agent = self.agents[event.agent]
        state = State(self.account, self.session, agent, self.ledger, workspace=PastWorkspace())
        for finding in decide(self.policy, state, event, now).findings:
            if self._is_news(finding, event.agent):
                fired = Fired(finding, event.agent, now, dict(self.calls).get(finding.call_id, ""))
                self.outcome.fired.append(fired)
                if fired.is_loop:
                    self.outcome.has_looped = True
                    self.loops[event.agent].append((fired, self.spent[event.agent]))

    def _settle(self, agent: str) -> None:
        for fired, spent_then in self.loops.pop(agent, ()):
            fired.after = self.spent[agent].less(spent_then)

    def _spend(self, request: Request) -> None:
        outcome = self.outcome
        self.ledger.add(request)
        self.spent[request.agent] = self.spent[request.agent].plus(request)
        outcome.responses += not request.side
        outcome.spent = outcome.spent.plus(request)
        if outcome.has_looped:
            outcome.after_loop = outcome.after_loop.plus(request)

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


def _summary(gate: Event) -> str:
    call = gate.calls[0]
    path = call.paths[0].removeprefix(gate.cwd + "/") if call.paths else ""
    return plain(f"{call.tool} {call.command[:400] or path}", 64)
