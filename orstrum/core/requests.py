"""One model request and the tokens that it used."""

from __future__ import annotations


class Request:
    """`input` leaves out cached tokens, and `output` includes thinking, whatever the provider.

    Its ids and names are stored as they are, so a host passes them through `fields.name`.
    """

    id = ""  # the provider's id for the response
    certain = True  # false where a gateway may give one id to several responses
    amends = False  # has no id, and only corrects the output count of a request of its agent's
    copied = False  # older than the transcript that it was found in, as a fork's history is
    session = ""
    agent = ""  # empty for the main agent
    project = ""
    at = 0.0
    cache_write_1h = 0  # the part of `cache_write` that is kept for an hour
    web_searches = 0
    fast = False
    us_only = False
    side = False  # an advisor, a compaction or a tool's fee: spend, but no turn of the agent's
    context = 0  # the prompt's size, where several passes make it less than their sum
    plan = True  # it draws on a subscription's windows, if there is one
    nanos = 0  # the cost in billionths of a dollar, once priced

    def __init__(
        self, model: str, input: int = 0, output: int = 0, cache_read: int = 0, cache_write: int = 0
    ) -> None:
        self.model = model
        self.input = input
        self.output = output
        self.cache_read = cache_read
        self.cache_write = cache_write
        self.calls: dict[str, str] = {}  # the tools that the response called, by call id

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    def copy(self) -> Request:
        twin = Request(self.model)
        vars(twin).update(vars(self))
        return twin
