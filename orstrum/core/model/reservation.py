"""One entry in the book of reservations, which all sessions share."""

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from orstrum.core.model.ceiling import Scope
from orstrum.core.model.enums import StrEnum
from orstrum.core.model.request import Request

NO_TOOL = ""  # of a claim for a model request, whose tools only its response shows


class Stage(StrEnum):
    PROMISED = "promised"  # for the first request of a subagent that is about to start
    IN_FLIGHT = "in_flight"  # the request has been allowed
    ANSWERED = "answered"  # its response has come, and its cost is still the estimate
    SETTLED = "settled"  # its real cost is known, and the ledger does not hold it yet
    CLOSING = "closing"  # for the report that its agent would still make after a stop
    ABANDONED = "abandoned"  # its host was killed, and the provider may have charged for it


class Reservation(Struct, frozen=True, omit_defaults=True):
    """Money that is held for one request, from when it is allowed until the ledger holds it."""

    session: str
    agent: str
    scopes: tuple[Scope, ...]  # every scope in which the request counts
    stage: Stage
    nanos: int
    at: float  # when it reached this stage
    # The request is its agent's n-th, so the ledger holds it once it has n requests of that agent.
    # A promise, a closing report and a Guard's hold have no place in that order, and so have 0.
    ordinal: int = 0
    call: str = ""  # of a promise: the call that starts the subagent; of a Guard's hold: the tool
    caller: int = 0  # of a Guard's hold: the thread or task, since its agent can have several
    guessed: bool = False  # `nanos` is the default estimate
    gated: bool = False  # the host will say when the response has come
    host_pid: int = 0
    response: Request | None = None  # of a settled request, as the gate has counted it
    slept: int | None = None  # how long the machine had slept in all when the entry was stored

    @property
    def identity(self) -> tuple[str, str, int, str]:
        return self.session, self.agent, self.ordinal or self.caller, self.call

    def after_sleep(self, slept: int) -> "Reservation":
        """A request in flight does not age while the machine sleeps, since its host sleeps too."""
        if self.stage != Stage.IN_FLIGHT or self.slept is None or slept <= self.slept:
            return self
        return replace(self, at=self.at + slept - self.slept, slept=slept)


class Claim(NamedTuple):
    """Who asks a Guard for room, and for which tool."""

    agent: str
    tool: str
    caller: int


class Ask(Struct, frozen=True):
    """The room that a Guard's call needs."""

    claim: Claim
    nanos: int
    guessed: bool = False  # `nanos` is the default estimate
    borrowed: bool = False  # `nanos` is what other agents' calls have cost
    # This part of `nanos` is held too, but cannot refuse a call that would be alone under way.
    doubtful: int = 0
    # For a tool whose response is paid for: what the next such response is expected to cost it.
    next_share: int = 0
    retry: int = 0  # which retry this is, or 0 for a first call
    # For a retry: what all retries so far weigh beyond their cost, this one included.
    tool_surcharge: int = 0
    agent_surcharge: int = 0
