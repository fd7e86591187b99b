"""One read of a transcript: where it starts, and what it finds."""

import math
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from msgspec import Struct, field

from orstrum.core.model.call import Call
from orstrum.core.model.request import Coverage, Request
from orstrum.core.model.window import UsageReport
from orstrum.hosts.common.steps import Steps

Spender = tuple[str, str]  # a session, and its subagent or ""
Span = tuple[float, float]  # a first and a last time


class Extract(Struct):
    path: str
    start: int = 0
    # What a reader must remember of earlier lines. It is stored, so it never holds their text.
    memo: dict[str, Any] = field(default_factory=dict)
    steps: Steps | None = None  # in a replay, the reader tells this what was said and called
    limit: float = math.inf  # a reader may stop once it has passed this position

    position: int = 0  # after the last whole line that was read; it begins at `start`
    unfinished: bool = False  # the reader stopped at the limit
    requests: list[Request] = field(default_factory=list)
    reports: list[UsageReport] = field(default_factory=list)
    missed: list[Call] = field(default_factory=list)  # failed calls that no hook is told of
    covered: dict[Spender, Span] = field(default_factory=dict)
    skipped: int = 0  # whole lines that could not be understood
    cut: bool = False  # the last line is unfinished
    problem: str = ""  # why the transcript, or the rest of it, could not be read

    def __post_init__(self) -> None:
        self.position = max(self.position, self.start)  # unpickling runs this too

    def cover(self, session: str, agent: str, at: float) -> None:
        """Declare that `requests` holds all of this agent's spend at this time.

        That goes without saying at the time of each request that is not a copy. Between the first
        and the last such time, this read replaces what an earlier release has recorded.
        """
        if at:
            first, last = self.covered.get((session, agent), (at, at))
            self.covered[session, agent] = (min(first, at), max(last, at))

    def coverage(self, since: float) -> Iterator[Coverage]:
        """What this read has covered, for a caller that takes only the requests from a time on."""
        for request in self.requests:
            if not (request.copied or request.amends):
                self.cover(request.session, request.agent, request.at)
        for (session, agent), (first, last) in self.covered.items():
            yield Coverage(session, agent, max(first, since), last)


def pieces(first: Extract, piece_bytes: int) -> Iterator[Extract]:
    """Extracts to be filled one after another, so that no transcript is ever held whole."""
    extract = first
    while True:
        extract.limit = extract.start + piece_bytes
        yield extract
        if not extract.unfinished:
            return
        # The piece that was handed on must keep the memo of its own position.
        extract = Extract(extract.path, extract.position, deepcopy(extract.memo), extract.steps)
