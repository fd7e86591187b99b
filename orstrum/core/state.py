"""What the rules remember between events.

Each record is stored as the JSON of its own attributes, and one that is absent there takes the
default below. So a release can add a field without a migration.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from orstrum.core.shapes import Ledger, Machine, Mode, Objection, Pair, Reading, Runner, Start
    from orstrum.core.workspace import Workspace


class Account:
    """Shared by the sessions of one config directory."""

    refreshed_at = 0.0
    refresh_error = ""
    imported_at = 0.0
    told_of_limits = False  # an API-billed user has heard how to set one

    def __init__(self) -> None:
        self.readings: dict[str, Reading] = {}
        self.doubted_resets: dict[str, float] = {}
        self.anchors: dict[str, Reading] = {}  # where the next pair starts
        self.pairs: dict[str, Pair] = {}
        self.peaks: dict[str, float] = {}  # the week's highest percentage, by hour of the epoch


class Session:
    started_at = 0.0
    forked_at = 0.0  # requests before this are the original's
    imported_at = 0.0  # when the history import was last started for it
    root = ""  # what relative scope paths start from
    billing = ""
    sampled = False  # each of its responses brings a reading
    off = False
    ended = False
    in_turn = False  # its main agent is at work
    prompts = 0  # how often the user has spoken
    awaits_reading = False  # its last line said "unmeasured"
    rested = False  # a turn has ended in this pause
    pause_waived = False
    waiter = 0.0  # when the one hook that may wake this session began to wait
    stopped: Objection | None = None
    latest: Objection | None = None  # what `allow` lifts

    host_nanos = 0  # the host's own total, less what a fork inherited
    inherited_nanos: int | None = 0  # None until a fork's first figure from the host
    user_priced = False
    unmetered = False  # neither a transcript nor the host shows its spend
    told_unmeasured = False  # the user has heard that its limits cannot hold
    seed_nanos = 0  # the estimate for an agent that has made no request yet
    seed_model = ""
    burning = False

    def __init__(self) -> None:
        self.stamps: dict[str, str] = {}  # of each source's last report
        self.readings: dict[str, Reading] = {}  # its own
        self.notices: list[str] = []  # for the user, at the next chance
        self.mail: dict[str, str] = {}  # for the parent of each agent or task named
        self.assumed: list[str] = []  # models whose assumed price has been announced
        self.runners: dict[str, Runner] = {}
        self.starting: dict[str, Start] = {}  # by call
        self.awaited: list[str] = []  # subagents that an interruption of the turn would end
        self.parents: dict[str, str] = {}  # of the subagents that another one started
        self.processes: list[int] = []  # of the host, that have this session open
        self.extra_nanos: dict[str, int] = {}  # added to ceilings by `allow`
        self.in_scope: list[str] = []  # tools and digests of paths, added by `allow`
        self.halted: dict[str, str] = {}  # the key behind each stopped agent that can still call
        self.gates: dict[str, list[str]] = {}  # the tools that each agent could be denied
        self.tampering: dict[str, Any] = {}
        self.bloat: dict[str, Any] = {}


class Agent:
    model = ""
    told: Mode | None = None
    closing_under = 0  # the sum of its ceilings, while they call for wrap_up
    compacted_at = 0.0
    switched_at = 0.0  # to another model
    steps = 0
    pause_steps = 0
    pause_until = 0.0  # the reset of the last pause that it was in
    host_nanos = 0
    estimate_nanos = 0
    usual_nanos = 0
    recalled = False  # told to report back
    begun = False  # its first request no longer needs reserving
    stopped_call = ""  # a digest of the last call that a stop turned down
    defied = False  # such a call ran all the same

    def __init__(self) -> None:
        self.failed: list[str] = []  # calls of the coming step that the host said have failed
        self.tool_nanos: dict[str, int] = {}  # weighed against tool ceilings
        self.surcharge_nanos: dict[str, int] = {}
        self.loops: dict[str, Any] = {}
        self.bloat: dict[str, Any] = {}


class State:
    """Everything that one event may read or change."""

    __slots__ = ("account", "session", "agent", "ledger", "machine", "workspace")

    def __init__(
        self,
        account: Account,
        session: Session,
        agent: Agent,
        ledger: Ledger,
        machine: Machine | None = None,
        workspace: Workspace | None = None,
    ) -> None:
        self.account = account
        self.session = session
        self.agent = agent
        self.ledger = ledger
        self.machine = machine
        self.workspace = workspace  # for a replay, which has no machine
