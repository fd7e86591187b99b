"""One model request and the tokens that it used."""

from collections.abc import Sequence
from enum import Enum

from msgspec import Struct, field
from msgspec.structs import replace

from orstrum.core.model.units import HOUR, MINUTE

# How long a cached prompt is kept after its last use.
CACHE_SECONDS = 5 * MINUTE
LONG_CACHE_SECONDS = HOUR

UNNAMED_SUBAGENTS = "sidechain"  # the one agent name of all to which a host has given no ids


class Tier(str, Enum):
    """The class of service that a request was sent in. The ledger stores the value."""

    STANDARD = ""
    PRIORITY = "priority"
    ULTRAFAST = "ultrafast"
    FLEX = "flex"
    BATCH = "batch"

    @classmethod
    def named(cls, service_tier: object) -> "Tier":
        """The tier for a provider's `service_tier`. Names such as `default` mean standard."""
        if service_tier == "fast":  # OpenAI's newer name for priority
            return cls.PRIORITY
        return next((tier for tier in cls if tier == service_tier), cls.STANDARD)


# It is never part of a cycle, and without `gc` its fields are set several times faster.
class Request(Struct, omit_defaults=True, gc=False):
    """`input` leaves out cached tokens, and `output` includes thinking, whatever the provider.

    Its ids and names are stored as they are, so a host passes them through `fields.name`.
    """

    model: str
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    # The part of `cache_write` with the longer lifetime: an hour at Anthropic, 12 hours at OpenAI.
    cache_write_1h: int = 0
    id: str = ""  # the provider's id for the response
    at: float = 0.0
    session: str = ""
    agent: str = ""  # empty for the main agent
    project: str = ""
    calls: dict[str, str] = field(default_factory=dict)  # the tools that it called, by call id
    web_searches: int = 0
    context: int = 0  # the prompt's size, where that is less than the sum of several passes
    fast: bool = False  # Anthropic's fast mode, which is a setting apart from the tier
    us_only: bool = False
    side: bool = False  # an advisor, a compaction or a tool's fee: spend, but not an agent's turn
    plan: bool = True  # it draws on a subscription's windows, if there is one
    certain: bool = True  # false where a gateway may give one id to several responses
    amends: bool = False  # it has no id, and only corrects another request's output count
    copied: bool = False  # older than the transcript that holds it, as a fork's history is
    nanos: int = 0  # the cost in billionths of a dollar, once priced
    tier: Tier = Tier.STANDARD
    id_reused: bool = False  # its transcript has given this id to an earlier response too
    branch: str = ""  # the git branch that it was made on, where its transcript says so

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    def distinct_id(self) -> str:
        """An id that tells it from the other responses to which a gateway has given its own."""
        return f"{self.id} {self.at:.6f}"

    def copy(self) -> "Request":
        return replace(self)


class Coverage(Struct, frozen=True):
    """A span of time for which a transcript holds all of one agent's requests."""

    session: str
    agent: str
    first: float
    last: float


def shares(amount: int, tools: Sequence[str]) -> list[tuple[str, int]]:
    """Split an amount evenly among a response's calls. With no call it goes to the tool ""."""
    if len(tools) <= 1:
        return [(tools[0] if tools else "", amount)]
    share, rest = divmod(amount, len(tools))
    return [(tool, share + (index < rest)) for index, tool in enumerate(tools)]
