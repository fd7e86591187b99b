"""A plan's usage limits: what hosts report of them, and how they stand now."""

from dataclasses import dataclass

from orstrum.core.model.enums import StrEnum


class Mode(StrEnum):
    NORMAL = "normal"
    CONSERVE = "conserve"
    WRAP_UP = "wrap_up"
    PAUSE = "pause"

    @property
    def strictness(self) -> int:
        return list(Mode).index(self)


class Source(StrEnum):
    """Where a window's figure comes from. This is the third field of the line."""

    MEASURED = "measured"
    ESTIMATED = "estimated"
    METERED = "metered"
    UNMEASURED = "unmeasured"


class Billing(StrEnum):
    UNKNOWN = ""
    PLAN = "plan"
    API = "api"


@dataclass(frozen=True)
class Reading:
    """One figure for one window, as a host gave it."""

    percent: float
    resets_at: float | None
    at: float  # when it was measured, or when it was received if it is not live
    live: bool  # it came with a response; otherwise its age is unknown


@dataclass(frozen=True)
class UsageReport:
    """The readings that one source shows, by window: "five_hour", "week" or "week:<model>".

    A source repeats itself until the next response, so a report is news only when its `stamp`
    differs from that source's last.
    """

    source: str
    stamp: str
    readings: dict[str, Reading]
    dated: bool = True  # false where the times of the readings are only a guess
    refusal: bool = False  # the provider turned a request down, so the window is certainly full


@dataclass(frozen=True)
class Window:
    """A limit as it stands now."""

    percent: float
    resets_at: float | None
    source: Source
    at: float | None  # when it was measured, if that is known
    model: str  # empty unless the limit is one model's
