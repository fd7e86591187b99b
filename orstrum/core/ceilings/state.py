"""What the ceilings remember between events, and what they know of the agent that spends."""

from collections.abc import Callable, Sequence
from datetime import tzinfo

from msgspec import Struct, field

from orstrum.core.ceilings.memory import MemoryShares
from orstrum.core.model.ceiling import MACHINE, Scope, ScopeKind
from orstrum.core.model.policy import Policy
from orstrum.core.model.request import Request
from orstrum.core.model.run import Run
from orstrum.core.model.team import Slice
from orstrum.core.model.traits import Traits
from orstrum.core.model.window import Plan
from orstrum.core.ports import Book, Ledger, Shares


class SessionSpend(Struct, omit_defaults=True):
    # The host's own total.
    host_nanos: int = 0  # less what a fork inherited, and with what a kill made the host forget
    inherited_nanos: int | None = 0  # None until a fork's first figure from the host
    resumed_pid: int = 0  # the process of the host that has last resumed the session
    forgotten_nanos: int | None = 0  # what its figures lack; None until its first
    host_followed: bool = False  # a rise in the host's figure is new spend, and not history
    user_priced: bool = False  # prices apply that the host does not know, so its figures do not

    assumed_models: list[str] = field(default_factory=list)  # the user has been told of these
    unmetered: bool = False  # neither a transcript nor the host shows the session's spend
    told_unmetered: bool = False  # the user has heard that its limits cannot hold
    burning: bool = False  # the user has been warned of the burn rate

    in_turn: bool = False  # the main agent is at work
    # On a host without a request gate, this tells which requests an interruption has ended.
    foreground: list[str] = field(default_factory=list)  # the subagents that the turn waits for


class UnrecordedCall(Struct, frozen=True):
    """A call's share of a response that the ledger does not have yet."""

    tool: str
    nanos: int
    ordinal: int  # of that response, among its agent's


class AgentSpend(Struct, omit_defaults=True):
    host_nanos: int = 0  # the host's own total for this agent
    earlier_nanos: int = 0  # what a subagent spent before its session was cleared
    begun: bool = False  # a subagent has taken over what was promised for it
    recalled: bool = False  # a subagent has been told to report back
    given_up: str = ""  # the id of the last request that its host has given up

    # What the next request is estimated from.
    last_response: Request | None = None  # as the request gate saw it
    prompt_tokens: int = 0  # of the prompts since the last response
    result_tokens: int = 0  # of the tools' results since the last response
    history_tokens: int = 0  # what its first request will carry from another session or agent
    history_is_cached: bool = False
    compacted_at: float = 0
    switched_at: float = 0  # to another model
    # The host's figure for the context at the last prompt. It shows if the user has rewound.
    context_tokens: int = 0
    context_at: float = 0

    # By tool.
    tool_nanos: dict[str, int] = field(default_factory=dict)
    surcharge_nanos: dict[str, int] = field(default_factory=dict)
    unrecorded_calls: list[UnrecordedCall] = field(default_factory=list)

    @property
    def added_tokens(self) -> int:
        """What the conversation has gained since the last response."""
        return self.prompt_tokens + self.result_tokens

    def forget_added_tokens(self) -> None:
        self.prompt_tokens = 0
        self.result_tokens = 0


class Parent(Struct, frozen=True):
    """A session that has started this one, directly or through others."""

    id: str
    policy: Policy


class Spender(Struct, frozen=True):
    """One agent of one session, at one moment."""

    policy: Policy
    host: Traits
    session_id: str
    agent_id: str
    session: SessionSpend
    agent: AgentSpend
    model: str
    on_plan: bool  # the session draws on a subscription
    project: str
    parents: Sequence[Parent]
    ledger: Ledger
    book: Book
    now: float
    zone: tzinfo
    team: Slice | None = None
    caller: int = 0  # the thread or task that asks a Guard
    plan: Callable[[], Plan] = Plan  # it is worked out only for the few rules that ask
    runs: Sequence[Run] = ()
    shares: Shares = field(default_factory=MemoryShares)

    @property
    def is_limited(self) -> bool:
        """Whether the session's policy, its run or its team limits its spend."""
        by_run = any(run.limits_spend for run in self.runs)
        return self.policy.limits_spend or by_run or bool(self.team and self.team.is_limited)

    @property
    def own_scope(self) -> Scope:
        return Scope(ScopeKind.SUBAGENT, self.session_id, self.agent_id)

    @property
    def scopes(self) -> tuple[Scope, ...]:
        """Every scope in which this agent's requests count."""
        sessions = [self.session_id, *(parent.id for parent in self.parents)]
        return (
            MACHINE,
            Scope(ScopeKind.PROJECT, self.project),
            *(run.scope for run in self.runs),
            *(Scope(ScopeKind.SESSION, each) for each in sessions),
            Scope(ScopeKind.TEAM, self.session_id),
            self.own_scope,
        )
