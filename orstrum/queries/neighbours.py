"""What the other replayed sessions had spent at each moment, for the limits that they share.

A replay changes nobody's spend. So sessions can be replayed one by one, each against what the
others had really spent by then, which comes to the same as interleaving them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from orstrum.core.ceilings.memory import MemoryLedger, Timeline
from orstrum.core.model.ceiling import MACHINE, Scope, ScopeKind
from orstrum.core.model.request import Request


def timelines(sessions: Iterable[tuple[str, Sequence[Request]]]) -> dict[Scope, Timeline]:
    """The spend of the machine and of each project, from each session's project and requests."""
    by_scope: dict[Scope, list[Request]] = defaultdict(list)
    for project, requests in sessions:
        by_scope[MACHINE] += requests
        by_scope[Scope(ScopeKind.PROJECT, project)] += requests
    return {scope: _timeline(requests) for scope, requests in by_scope.items()}


class SharedLedger(MemoryLedger):
    """One session's ledger, which also holds what the others have spent before `now`."""

    def __init__(self, everyone: Mapping[Scope, Timeline], own: Sequence[Request]) -> None:
        super().__init__()
        self.now = 0.0
        self._everyone = everyone
        self._own = _timeline(own if everyone else ())

    def spent(self, scope: Scope, since: float = 0) -> int:
        spent = super().spent(scope, since)
        if everyone := self._everyone.get(scope):
            spent += everyone.between(since, self.now) - self._own.between(since, self.now)
        return spent

    def machine_reaches(self, start: float, amount: int) -> float:
        return self._everyone[MACHINE].reaches(start, amount)


def _timeline(requests: Iterable[Request]) -> Timeline:
    timeline = Timeline()
    for request in sorted(requests, key=lambda request: request.at):
        timeline.add(request.nanos, request.at)
    return timeline
