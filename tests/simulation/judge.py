"""Whether the core's answers are right, by what the provider has really charged."""

from collections import Counter
from datetime import datetime, timedelta
from functools import lru_cache

from msgspec import Struct

from orstrum.core.model.units import DAY, MINUTE, nanos

DOUBT_SECONDS = 15 * MINUTE  # for this long, a killed request may still turn out to be charged


class Charge(Struct, frozen=True):
    session: object
    agent: str
    at: float


class Limit(Struct, frozen=True):
    key: str
    nanos: int
    owner: tuple
    period: str  # "day", "week", "month" or ""

    def covers(self, session, agent):
        return self.owner in ((), (session.project,), (session.id,), (session.id, agent))


class Judge:
    """It shares no code with the core: it names a period by its first date."""

    def __init__(self, world):
        self.world = world
        self.charges = []
        self.doubtful = []
        self.raised = Counter()

    def doubt(self, session, agent):
        self.doubtful.append(Charge(session, agent.name, self.world.now))

    def allow(self, session, key, amount):
        (limit,) = (each for each in self._limits(session, "") if each.key == key)
        self.raised[key, limit.owner, self._first_date(limit, self.world.now)] += amount

    def admitted(self, session, agent):
        for limit in self._limits(session, agent.name):
            total = self._charged(limit) + self._under_way(limit) + session.cost
            self._require(total <= limit.nanos, f"{session.id} passes {limit} with {total}")

    def waited(self, session, agent):
        self._require_misfit(session, agent, counting_others=True)

    def stopped(self, session, agent, *, may_wait):
        self._require_misfit(session, agent, counting_others=not may_wait)

    def _require_misfit(self, session, agent, *, counting_others):
        for limit in self._limits(session, agent.name):
            total = self._charged(limit, generously=True) + self._in_doubt(limit) + session.cost
            total += self._under_way(limit, only_unseen=not counting_others)
            if total > limit.nanos:
                return
        self._require(False, f"{session.id}/{agent.name} is refused a request that fits")

    def _limits(self, session, agent):
        rules = session.policy.ceilings
        stated = [("ceilings.session_usd", rules.session_usd, (session.id,), "")]
        if agent:
            stated.append(("ceilings.subagent_usd", rules.subagent_usd, (session.id, agent), ""))
        for period in ("day", "week", "month"):
            name = f"{period}_usd"
            stated.append((f"ceilings.{name}", getattr(rules, name), (), period))
            of_project = getattr(rules.project, name)
            stated.append((f"ceilings.project.{name}", of_project, (session.project,), period))
        for key, usd, owner, period in stated:
            if usd:
                first = self._first_date(Limit(key, 0, owner, period), self.world.now)
                yield Limit(key, nanos(usd) + self.raised[key, owner, first], owner, period)

    def _charged(self, limit, *, generously=False):
        """`generously` adds what may count too: spend from just before the period, or after it."""
        world = self.world
        first = self._first_date(limit, world.now)
        total = 0
        for charge in self.charges:
            if not limit.covers(charge.session, charge.agent):
                continue
            counts = self._first_date(limit, charge.at) == first
            if generously and not counts:
                unread = any(each.at == charge.at for _, each in charge.session.unread)
                counts = (unread and not charge.session.gated) or (
                    world.now < charge.at and self._first_date(limit, charge.at - 2 * DAY) <= first
                )
            total += charge.session.cost * counts
        return total

    def _under_way(self, limit, *, only_unseen=False):
        """Without a gate, a long request cannot be told from one that was interrupted."""
        return sum(
            session.cost
            for session, agent in self.world.agents("awaiting")
            if limit.covers(session, agent.name) and not (only_unseen and session.gated)
        )

    def _in_doubt(self, limit):
        now = self.world.now
        recent = [each for each in self.doubtful if now - each.at <= DOUBT_SECONDS]
        return sum(each.session.cost for each in recent if limit.covers(each.session, each.agent))

    def _first_date(self, limit, at):
        return _first_date(limit.period, at, self.world.zone) if limit.period else None

    def _require(self, holds, problem):
        assert holds, "\n".join([*self.world.log[-40:], problem])


@lru_cache(4096)
def _first_date(period, at, zone):
    date = datetime.fromtimestamp(at, zone).date()
    days_in = {"day": 0, "week": date.weekday(), "month": date.day - 1}[period]
    return date - timedelta(days=days_in)
