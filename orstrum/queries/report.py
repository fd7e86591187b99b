"""Everything that `report` shows of a period."""

from __future__ import annotations

import time
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

from orstrum.core.model.policy import Policy
from orstrum.core.model.units import HOUR, WEEK, nanos
from orstrum.engine.history import Losses
from orstrum.store import cursors, report_sums, sessions
from orstrum.store.database import Database
from orstrum.store.report_sums import Spender, Totals

MAIN_AGENT = "main"
NO_PROJECT = "(unknown)"
NO_TOOL = "(no tool)"
TOOL_FEES = "(tool fees)"
HOST_MARGIN_NANOS = nanos(0.01)


class Gauge(NamedTuple):
    """A weekly limit, and the percentage of it that was used by each of the week's days."""

    percents: dict[date, float | None]
    account: str = ""  # of a subscription
    budget_nanos: int = 0  # of a budget


class Summary:
    """Each figure is read when it is first wanted, so keep the database open and unchanging."""

    def __init__(self, db: Database, since: float, losses: Losses) -> None:
        self.db = db
        self.since = since
        self.losses = losses
        self.now = time.time()
        self.bad_lines = cursors.skipped(db)
        self.assumed_models = report_sums.assumed_models(db, since)
        self.unmeasured = report_sums.unmeasured(db, since)
        self.actions = report_sums.actions(db, since)
        self.pruned_until = report_sums.pruned_until(db, since)
        self.higher_figures = [
            each
            for each in report_sums.host_figures(db, since)
            if each.host_nanos >= each.ledger_nanos + HOST_MARGIN_NANOS
        ]

    @cached_property
    def days(self) -> dict[date, Totals]:
        return report_sums.by_day(self.db, self.since)

    @cached_property
    def spenders(self) -> dict[Spender, Totals]:
        return report_sums.by_spender(self.db, self.since)

    def rows(self, by: str) -> dict[str, Totals]:
        """Days in their order, and anything else with the dearest first."""
        if by == "day":
            return {day.isoformat(): sums for day, sums in self.days.items()}
        if by == "model":
            models = report_sums.by_model(self.db, self.since)
            return {model or TOOL_FEES: sums for model, sums in models.items()}
        if by == "tool":
            tools = report_sums.by_tool(self.db, self.since)
            return {tool or NO_TOOL: sums for tool, sums in tools.items()}
        unnamed = MAIN_AGENT if by == "agent" else NO_PROJECT
        spent = self.spenders.items()
        return report_sums.gather(
            (getattr(spender, by) or unnamed, sums) for spender, sums in spent
        )

    def gauges(self, policy: Policy) -> list[Gauge]:
        """The last seven days, whatever the period: each subscription, then the budget."""
        start = self.now - WEEK
        week = days_between(date.fromtimestamp(start), date.fromtimestamp(self.now))
        found = []
        for account in report_sums.accounts(self.db):
            percents: dict[date, float | None] = dict.fromkeys(week)
            for hour, peak in sessions.load_account(self.db, account).peaks.items():
                day = date.fromtimestamp(min((int(hour) + 0.5) * HOUR, self.now))
                if day in percents:
                    percents[day] = max(peak, percents[day] or 0)
            if any(percent is not None for percent in percents.values()):
                found.append(Gauge(percents, account=account))
        if budget := nanos(policy.budget.week_usd or 0):
            days = report_sums.by_day(self.db, start)
            spent = 0
            percents = {}
            for day in week:
                spent += days.get(day, Totals()).nanos
                percents[day] = 100 * spent / budget
            found.append(Gauge(percents, budget_nanos=budget))
        return found


def days_between(first: date, last: date) -> list[date]:
    return [first + timedelta(days=offset) for offset in range((last - first).days + 1)]
