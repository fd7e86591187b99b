"""What the rules remember between events, and all else that one event is decided from.

Each subject defines its own part of the state, and only that subject writes it. The records are
stored as JSON, in which a field at its default is left out. So a release can add a field without
a migration, but not rename one.
"""

from collections.abc import Sequence
from datetime import timezone, tzinfo

from msgspec import Struct, field

from orstrum.core.access.scope import ScopeState
from orstrum.core.ceilings.memory import MemoryShares
from orstrum.core.ceilings.state import AgentSpend, Parent, SessionSpend, Spender
from orstrum.core.detectors import AgentMemory, Rehearsal, SessionMemory, Watch
from orstrum.core.lifecycle import AgentLife, SessionLife
from orstrum.core.model.policy import Policy
from orstrum.core.model.team import Slice
from orstrum.core.model.traits import Traits
from orstrum.core.model.verdict import Finding
from orstrum.core.model.window import Billing, Plan
from orstrum.core.outbox import Outbox
from orstrum.core.ports import Book, Ledger, Machine, Shares, Workspace
from orstrum.core.runs import SessionRuns
from orstrum.core.savings import AgentSavings, SessionSavings
from orstrum.core.stops import AgentStops, SessionStops
from orstrum.core.usage import overage, shares
from orstrum.core.usage.state import AccountUsage, AgentUsage, SessionUsage, Usage


class SessionState(Struct, omit_defaults=True):
    life: SessionLife = field(default_factory=SessionLife)
    usage: SessionUsage = field(default_factory=SessionUsage)
    spend: SessionSpend = field(default_factory=SessionSpend)
    stops: SessionStops = field(default_factory=SessionStops)
    savings: SessionSavings = field(default_factory=SessionSavings)
    run: SessionRuns = field(default_factory=SessionRuns)
    outbox: Outbox = field(default_factory=Outbox)
    detectors: SessionMemory = field(default_factory=SessionMemory)
    scope: ScopeState = field(default_factory=ScopeState)
    team: Slice | None = None  # the engine writes it, as it calls the server
    # The tools that each agent could be denied. Only their calls need a check beforehand.
    deniable: dict[str, list[str]] = field(default_factory=dict)


class AgentState(Struct, omit_defaults=True):
    life: AgentLife = field(default_factory=AgentLife)
    usage: AgentUsage = field(default_factory=AgentUsage)
    spend: AgentSpend = field(default_factory=AgentSpend)
    stops: AgentStops = field(default_factory=AgentStops)
    savings: AgentSavings = field(default_factory=AgentSavings)
    detectors: AgentMemory = field(default_factory=AgentMemory)


class Ancestor(Struct, frozen=True):
    """A session that has started this one, directly or through others."""

    id: str
    policy: Policy
    state: SessionState


class State(Struct, kw_only=True):
    """One agent of one session at one moment, with everything that a rule may read or change."""

    policy: Policy
    host: Traits
    now: float
    session_id: str
    agent_id: str
    account: AccountUsage
    session: SessionState
    agent: AgentState
    ledger: Ledger
    book: Book
    shares: Shares = field(default_factory=MemoryShares)
    account_id: str = ""
    zone: tzinfo = timezone.utc
    project: str = ""  # the root of the session's repository
    scope_root: str = ""  # what relative scope paths start from
    ancestors: Sequence[Ancestor] = ()
    refusal: Finding | None = None  # of every prompt, while a broken policy leaves a limit in doubt
    machine: Machine | None = None  # a replay has no files
    workspace: Workspace | None = None
    rehearsal: Rehearsal | None = None

    @property
    def usage(self) -> Usage:
        return Usage(self.account, self.session.usage, self.agent.usage)

    def plan(self) -> Plan:
        return Plan(
            account=self.account_id,
            on_api=self.session.usage.billing == Billing.API,
            week_measured=shares.measured_week(self.usage, self.now) is not None,
            points_per_nano=shares.points_per_nano(self.account),
            overage=overage.for_model(self.usage, self.agent.life.model, self.now),
        )

    @property
    def spender(self) -> Spender:
        return Spender(
            policy=self.policy,
            host=self.host,
            session_id=self.session_id,
            agent_id=self.agent_id,
            session=self.session.spend,
            agent=self.agent.spend,
            model=self.agent.life.model,
            on_plan=self.session.usage.billing == Billing.PLAN,
            project=self.project,
            runs=self.session.run.runs,
            parents=[Parent(each.id, each.policy) for each in self.ancestors],
            ledger=self.ledger,
            book=self.book,
            now=self.now,
            zone=self.zone,
            team=self.session.team,
            plan=self.plan,
            shares=self.shares,
        )

    @property
    def watch(self) -> Watch:
        return Watch(
            self.policy,
            self.session.detectors,
            self.agent.detectors,
            self.workspace,
            self.now,
            self.rehearsal,
        )
