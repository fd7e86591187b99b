"""The JSON records in state and audit, and what the rules may ask of the world outside.

Only type checkers import this module. Times are epoch seconds and money is in nanodollars.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Protocol, TypedDict

from orstrum.core.model.request import Request
from orstrum.core.workspace import Workspace

Mode = Literal["normal", "conserve", "wrap_up", "pause"]


class Reading(TypedDict):
    percent: float
    resets_at: float | None
    at: float  # when it was measured, or for one that is not live, when it was received
    live: bool  # it came with a response; otherwise its age is unknown


class Pair(TypedDict):
    """Two readings of one window, far enough apart to show what a point costs."""

    since: float
    until: float
    points: float


class Window(TypedDict):
    """A limit as it stands now."""

    percent: float
    resets_at: float | None
    source: str  # "measured", "estimated" or "metered"
    at: float | None  # when it was measured, if that is known
    model: str  # empty unless the limit is one model's


class Allowance(TypedDict):
    """All that decides whether one more request fits under one ceiling."""

    key: str
    ceiling: int
    spent: int
    reserved: int  # for requests that are under way or not yet on record
    estimate: int


class Situation(TypedDict):
    """All that decides a mode, apart from the policy."""

    now: float
    weeks: list[Window]
    five_hours: list[Window]
    allowances: list[Allowance]
    usual: int  # what one of the agent's requests costs while its cache is warm
    closing: bool  # a ceiling has already called for wrap_up


class Runner(TypedDict):
    """An agent's claim on the session's ceiling."""

    expected: int  # its count of requests in the ledger, once all that were allowed are there
    estimate: int  # of its next request; 0 until it has made one
    landed: int  # the cost of its response that is not in the ledger yet, where that is known
    asking: bool  # the last expected request is under way
    responses: int  # the host's count when that request was allowed
    at: float


class Start(TypedDict):
    """What is reserved for a subagent between the call that starts it and its start."""

    nanos: int
    model: str  # if the call names one
    at: float


class Objection(TypedDict):
    """A stop or denial, as `allow` and `status` need it."""

    key: str
    reason: str
    agent: str
    subject: str  # the tool, or the digests of the paths
    ceiling: int
    estimate: int
    prompts: int  # how often the user had spoken


class Ledger(Protocol):
    """Recorded spend, as one session sees it."""

    def agents(self) -> dict[str, tuple[int, int]]:
        """Each agent's spend and count of requests."""

    def tools(self, agent: str) -> dict[str, int]: ...

    def recent(self, agent: str) -> list[Request]:
        """The agent's last few requests, oldest first."""

    def session_since(self, start: float) -> int: ...

    def plan_since(self, start: float) -> int:
        """What the account's sessions have drawn from its plan."""

    def machine_since(self, start: float) -> int: ...

    def machine_reaches(self, start: float, amount: int) -> float:
        """The time by which the machine's spend since `start` came to more than `amount`."""


class Machine(Protocol):
    """The file system, for the few rules that need it. A replay has none."""

    home: str

    def resolve(self, base: str, path: str) -> str:
        """The absolute path, with links followed."""

    def in_main_checkout(self, path: str) -> str:
        """The file that one in a linked git worktree stands for. Any other stands for itself."""

    def own_files(self) -> Sequence[str]: ...

    def workspace(self, started_at: float) -> Workspace: ...
