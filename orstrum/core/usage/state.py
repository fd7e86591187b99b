"""What the usage rules remember between events."""

from dataclasses import dataclass, field

from orstrum.core.model.window import Billing, Mode, Reading


@dataclass(frozen=True)
class Pair:
    """Two readings of one window, far enough apart to show what a point costs."""

    since: float
    until: float
    points: float


@dataclass
class AccountUsage:
    """Shared by the sessions of one config directory. The dictionaries are by window."""

    readings: dict[str, Reading] = field(default_factory=dict)
    anchors: dict[str, Reading] = field(default_factory=dict)  # where the next pair starts
    pairs: dict[str, Pair] = field(default_factory=dict)
    doubted_resets: dict[str, float] = field(default_factory=dict)
    peaks: dict[int, float] = field(default_factory=dict)  # the week's highest figure, by hour
    refreshed_at: float = 0  # when the host's program was last asked for its usage
    refresh_error: str = ""
    told_of_limits: bool = False  # an API-billed user has heard how to set a limit


@dataclass
class SessionUsage:
    billing: Billing = Billing.UNKNOWN
    readings: dict[str, Reading] = field(default_factory=dict)  # its own, by window
    stamps: dict[str, str] = field(default_factory=dict)  # of each source's last report
    sampled: bool = False  # each of its responses brings a reading
    awaits_reading: bool = False  # its last line said "unmeasured"
    turn_ended_in_pause: bool = False
    pause_waived: bool = False  # the user has told it to go on
    waiting_since: float = 0  # when the one hook that may wake it began to wait


@dataclass
class AgentUsage:
    told: Mode | None = None  # the last mode that the agent has heard
    wrapping_up_under: int = 0  # the sum of its ceilings, while one of them calls for wrap_up
    pause_steps: int = 0
    pause_until: float = 0  # the reset of the last pause that it was in


@dataclass(frozen=True)
class Usage:
    """The three parts, as one agent sees them."""

    account: AccountUsage
    session: SessionUsage
    agent: AgentUsage
