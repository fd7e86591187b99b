"""One model request and the tokens that it used."""

from __future__ import annotations

from operator import attrgetter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Request:
    """`input` leaves out cached tokens, and `output` includes thinking, whatever the provider.

    Its ids and names are stored as they are, so a host passes them through `fields.name`.
    """

    __slots__ = (
        *("model", "input", "output", "cache_read", "cache_write", "cache_write_1h", "id", "at"),
        *("session", "agent", "project", "calls", "web_searches", "context", "fast", "us_only"),
        *("side", "plan", "certain", "amends", "copied", "nanos"),
    )

    def __init__(
        self,
        model: str,
        input: int = 0,
        output: int = 0,
        cache_read: int = 0,
        cache_write: int = 0,
        cache_write_1h: int = 0,
        id: str = "",
        at: float = 0.0,
        session: str = "",
        agent: str = "",
        project: str = "",
        calls: dict[str, str] | None = None,
        web_searches: int = 0,
        context: int = 0,
        fast: bool = False,
        us_only: bool = False,
        side: bool = False,
        plan: bool = True,
        certain: bool = True,
        amends: bool = False,
        copied: bool = False,
        nanos: int = 0,
    ) -> None:
        self.model = model
        self.input = input
        self.output = output
        self.cache_read = cache_read
        self.cache_write = cache_write
        self.cache_write_1h = cache_write_1h  # the part of `cache_write` that is kept for an hour
        self.id = id  # the provider's id for the response
        self.at = at
        self.session = session
        self.agent = agent  # empty for the main agent
        self.project = project
        self.calls = calls or {}  # the tools that the response called, by call id
        self.web_searches = web_searches
        self.context = context  # the prompt's size, where it is less than several passes' sum
        self.fast = fast
        self.us_only = us_only
        self.side = side  # an advisor, a compaction or a tool's fee: spend, but not an agent's turn
        self.plan = plan  # it draws on a subscription's windows, if there is one
        self.certain = certain  # false where a gateway may give one id to several responses
        self.amends = amends  # it has no id, and only corrects another request's output count
        self.copied = copied  # older than the transcript that holds it, as a fork's history is
        self.nanos = nanos  # the cost in billionths of a dollar, once priced

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    def copy(self) -> Request:
        return Request(*_arguments(self))

    def __reduce__(self) -> tuple[Any, ...]:
        """An import's workers pickle every request, and the default way is far slower."""
        return Request, _arguments(self)


_arguments = attrgetter(*Request.__slots__)
