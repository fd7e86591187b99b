"""What the usage rules remember between events."""

from msgspec import Struct, field

from orstrum.core.model.window import Billing, Mode, Overage, Reading


class Pair(Struct, frozen=True):
    """Two readings of one window, far enough apart to show what a point costs."""

    since: float
    until: float
    points: float


class Pool(Struct, omit_defaults=True):
    """Rises of the week, and the spend behind them. The dictionaries are by session."""

    points: float = 0
    nanos: dict[str, int] = field(default_factory=dict)
    given: dict[str, float] = field(default_factory=dict)  # the points that each has got so far
    under_way: int = 0  # what was held for open requests when the pool was last divided


class AccountUsage(Struct, omit_defaults=True):
    """Shared by the sessions of one config directory. The dictionaries are by window."""

    readings: dict[str, Reading] = field(default_factory=dict)
    anchors: dict[str, Reading] = field(default_factory=dict)  # where the next pair starts
    pairs: dict[str, Pair] = field(default_factory=dict)
    doubted_resets: dict[str, float] = field(default_factory=dict)
    peaks: dict[int, float] = field(default_factory=dict)  # the week's highest figure, by hour
    refreshed_at: float = 0  # when the host's program was last asked for its usage
    refresh_error: str = ""
    told_of_limits: bool = False  # an API-billed user has heard how to set a limit
    overage: dict[str, Overage] = field(default_factory=dict)
    shared_week: Reading | None = None  # the week's rises up to this one are shared out
    pool: Pool = field(default_factory=Pool)
    # The recent rises of the week, and the spend behind them.
    points_priced: float = 0
    nanos_for_points: int = 0
    unshared_nanos: int = 0  # the spend since then, which has raised no figure yet


class SessionUsage(Struct, omit_defaults=True):
    billing: Billing = Billing.UNKNOWN
    readings: dict[str, Reading] = field(default_factory=dict)  # its own, by window
    stamps: dict[str, str] = field(default_factory=dict)  # of each source's last report
    shown: dict[str, Reading] = field(default_factory=dict)  # its status line's, by window
    sampled: bool = False  # each of its responses brings a reading
    awaits_reading: bool = False  # its last line said "unmeasured"
    turn_ended_in_pause: bool = False
    pause_waived: bool = False  # the user has told it to go on
    # Its host's other processes, such as a job that the user only looks in on, are not meant.
    not_waived_in: list[int] = field(default_factory=list)
    waiting_since: float = 0  # when the one hook that may wake it began to wait
    in_woken_turn: bool = False
    woken_after_refusal: bool = False  # so the host's own continuation would be a second waking
    refusal_sent_until: float = 0  # the end of a pause that was notified at the provider's refusal
    overage_in_use: bool | None = None  # for its last response, where the host shows that
    told_week_unmeasured: bool = False  # the user has heard that a ceiling in points cannot hold


class AgentUsage(Struct, omit_defaults=True):
    told: Mode | None = None  # the last mode that the agent has heard
    not_told_in: list[int] = field(default_factory=list)  # the processes that have yet to hear it
    has_lost_line: bool = False  # to a compaction
    wrapping_up_under: int = 0  # the sum of its ceilings, while one of them calls for wrap_up
    pause_steps: int = 0
    pause_until: float = 0  # the reset of the last pause that it was in
    # By window: since when its requests have begun with that window known to be full.
    full_since: dict[str, float] = field(default_factory=dict)
    counted_until: float = 0  # its last response that was counted against the plan


class Usage(Struct, frozen=True):
    """The three parts, as one agent sees them."""

    account: AccountUsage
    session: SessionUsage
    agent: AgentUsage
