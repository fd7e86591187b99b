"""Everything that `report` shows of a period."""

import os
import time
from collections.abc import Callable
from datetime import date, timedelta
from functools import cached_property

from msgspec import Struct

from orstrum.core.avoidable import Kind
from orstrum.core.model.ceiling import PeriodKind
from orstrum.core.model.text import plain
from orstrum.core.model.units import nanos
from orstrum.engine import projects
from orstrum.engine.history import Losses
from orstrum.errors import OrstrumError
from orstrum.invocation import Invocation
from orstrum.queries.groupings import Grouping
from orstrum.store import cursors, report_actions, report_sums, week_shares
from orstrum.store.database import Database, storable
from orstrum.store.report_sums import Spender, Totals
from orstrum.store.selection import Selection

MAIN_AGENT = "main"
NO_PROJECT = "(unknown)"
NO_BRANCH = "(no branch)"
NO_TOOL = "(no tool)"
TOOL_FEES = "(tool fees)"
HOST_MARGIN_NANOS = nanos(0.01)


class SessionFacts(Struct, frozen=True):
    date: date  # of its first request in the period
    project: str
    branch: str
    week_percent: float | None  # the points of its plan's week that it has used, where measured


class Avoidable(Struct, frozen=True):
    kind: Kind
    sessions: dict[str, int]  # the nanodollars of each, the dearest first

    @property
    def nanos(self) -> int:
        return sum(self.sessions.values())

    @property
    def offset_nanos(self) -> int:
        """What the total loses to the sessions in which the remedy would have cost more."""
        return -sum(each for each in self.sessions.values() if each < 0)


class Summary:
    """Each figure is read when it is first wanted, so keep the database open and unchanging."""

    def __init__(self, db: Database, selection: Selection, losses: Losses) -> None:
        self.db = db
        self.selection = selection
        self.losses = losses
        self.now = time.time()
        self.bad_lines = cursors.skipped(db)
        self.assumed_models = report_sums.assumed_models(db, selection)
        self.unmeasured = report_sums.unmeasured(db, selection)
        self.actions = report_actions.actions(db, selection)
        self.pruned_until = report_actions.pruned_until(db, selection)
        self.higher_figures = [
            each
            for each in report_sums.host_figures(db, selection)
            if each.host_nanos >= each.ledger_nanos + HOST_MARGIN_NANOS
        ]

    @cached_property
    def days(self) -> dict[date, Totals]:
        return report_sums.by_day(self.db, self.selection)

    @cached_property
    def total(self) -> Totals:
        return report_sums.add(self.days.values())

    @property
    def last_day(self) -> date:
        """The end of a period is the first moment after it."""
        last = date.fromtimestamp(min(self.now, self.selection.until - 0.001))
        return max([last, *self.days])

    @cached_property
    def spenders(self) -> list[Spender]:
        """In the order of their first requests."""
        found = report_sums.spenders(self.db, self.selection)
        return sorted(found, key=lambda spender: spender.first_at)

    @cached_property
    def avoidable(self) -> list[Avoidable]:
        """The dearest first. A kind is left out if avoiding it would have cost more."""
        kinds = report_sums.avoidable(self.db, self.selection)
        found = [Avoidable(kind, sessions) for kind, sessions in kinds.items()]
        worthwhile = [each for each in found if each.nanos > 0]
        return sorted(worthwhile, key=lambda each: -each.nanos)

    @cached_property
    def sessions(self) -> dict[str, SessionFacts]:
        found = {}
        for spender in self.spenders:
            if spender.session not in found:
                found[spender.session] = SessionFacts(
                    date=date.fromtimestamp(spender.first_at),
                    project=spender.project,
                    branch=report_sums.last_branch(self.db, self.selection, spender.session),
                    week_percent=week_shares.points(self.db, [spender.session]),
                )
        return found

    def rows(self, by: Grouping) -> dict[str, Totals]:
        """Parts of the calendar in their order, and anything else with the dearest first."""
        match by:
            case Grouping.DAY | Grouping.WEEK | Grouping.MONTH:
                return calendar_rows(self.days, PeriodKind(by))
            case Grouping.PROJECT:
                return self._by_spender(lambda spender: spender.project or NO_PROJECT)
            case Grouping.SESSION:
                return self._by_spender(lambda spender: spender.session)
            case Grouping.HOST:
                return self._by_spender(lambda spender: spender.host)
            case Grouping.AGENT:
                return self._by_spender(lambda spender: spender.agent or MAIN_AGENT)
            case Grouping.BRANCH:
                return _named(report_sums.by_branch(self.db, self.selection), NO_BRANCH)
            case Grouping.MODEL:
                return _named(report_sums.by_model(self.db, self.selection), TOOL_FEES)
            case Grouping.TOOL:
                return _named(report_sums.by_tool(self.db, self.selection), NO_TOOL)

    def _by_spender(self, key: Callable[[Spender], str]) -> dict[str, Totals]:
        return report_sums.gather((key(spender), spender.totals) for spender in self.spenders)


def find_project(db: Database, given: str, caller: Invocation) -> str:
    """The project that a user means by the name of its folder, or by a path within it."""
    known = report_sums.projects(db)
    namesakes = [each for each in known if os.path.basename(each) == storable(given)]
    if len(namesakes) > 1:
        paths = ", ".join(plain(each, 300) for each in namesakes)
        raise OrstrumError(f"Several projects are called {plain(given)}: {paths}. Give a path.")
    if namesakes:
        return namesakes[0]
    path = caller.absolute(caller.expand(given))
    if storable(path) in known:  # its folder may be gone
        return path
    if os.path.isfile(path):
        path = os.path.dirname(path)
    if not os.path.isdir(path):
        raise OrstrumError(
            f"{plain(given, 300)} is no folder, and no project has that name."
            " orstrum report --all --by project lists them."
        )
    return projects.project_of(path, caller.home)


def by_period(days: dict[date, Totals], kind: PeriodKind) -> dict[date, Totals]:
    """Days added up under the first day of their week or month, in the calendar's order."""
    periods = report_sums.gather((kind.first_day(day), sums) for day, sums in days.items())
    return dict(sorted(periods.items()))


def calendar_rows(days: dict[date, Totals], kind: PeriodKind) -> dict[str, Totals]:
    form = "%Y-%m" if kind is PeriodKind.MONTH else "%Y-%m-%d"
    return {first.strftime(form): sums for first, sums in by_period(days, kind).items()}


def days_between(first: date, last: date) -> list[date]:
    return [first + timedelta(days=offset) for offset in range((last - first).days + 1)]


def _named(rows: dict[str, Totals], unnamed: str) -> dict[str, Totals]:
    return {key or unnamed: sums for key, sums in rows.items()}
