"""The report in a terminal: the overview, or one table. A section is a list of lines."""

from collections.abc import Iterator, Sequence

import click

from orstrum import colours
from orstrum.cli import time_options
from orstrum.cli.render import layout
from orstrum.cli.render.layout import bold, dim
from orstrum.cli.render.output import counted
from orstrum.cli.report import advice, caveats, chart, labels
from orstrum.cli.report.labels import Row
from orstrum.cli.report.table import Table
from orstrum.core.model.policy import Policy
from orstrum.core.model.text import dollars
from orstrum.queries import report_charts
from orstrum.queries.groupings import Grouping
from orstrum.queries.report import MAIN_AGENT, Summary, days_between
from orstrum.store import report_sums
from orstrum.store.report_sums import Totals

TOP = 5
MAX_DAYS = 14
MAX_ACTIONS = 8
ACTION_MARGIN = 9


def show(summary: Summary, by: Grouping | None, policy: Policy) -> None:
    width = layout.width()
    sections = [_heading(summary, width)]
    if by:
        sections.append(whole_table(by.capitalize(), labels.rows(summary, by), width))
    else:
        sections += _gauges(summary, policy, width)
        sections += _breakdowns(summary, width)
        sections.append(_actions(summary, width))
    sections.append(layout.wrap_each(caveats.sentences(summary), width))
    sections.append(_avoidable(summary, policy, width))
    layout.echo(sections)


def whole_table(title: str, rows: Sequence[Row], width: int) -> list[str]:
    if not rows:
        return []
    total = Row("Total", report_sums.add(row.sums for row in rows))
    table = Table([*rows, total], width)
    return [*table.lines(title, rows), bold(table.figures(total))]


def _heading(summary: Summary, width: int) -> list[str]:
    total = summary.total
    if total == Totals():
        return [bold(line) for line in layout.wrap(labels.no_spend(summary), width)]
    headline = f"{labels.cost(total)} {labels.period(summary)}"
    basis = f"{counted(total.requests, 'request')} at API prices"
    if layout.cells(f"{headline} · {basis}") <= width:
        return [f"{bold(headline)} · {basis}"]
    return [*map(bold, layout.wrap(headline, width)), basis]


def _gauges(summary: Summary, policy: Policy, width: int) -> Iterator[list[str]]:
    gauges = report_charts.gauges(summary, policy)
    for gauge in gauges:
        title = layout.wrap(labels.gauge_title(gauge, gauges), width)
        yield [*map(bold, title), *chart.lines(gauge, policy, width)]


def _breakdowns(summary: Summary, width: int) -> list[list[str]]:
    if not summary.days:
        return []
    subagents = [row for row in labels.rows(summary, Grouping.AGENT) if row.label != MAIN_AGENT]
    sections = {
        "Day": _day_rows(summary),
        "Session": labels.top(labels.rows(summary, Grouping.SESSION), TOP),
        "Subagent": labels.top(subagents, TOP),
        "Tool": labels.top(labels.rows(summary, Grouping.TOOL), TOP),
    }
    table = Table([row for rows in sections.values() for row in rows], width)
    return [table.lines(title, rows) for title, rows in sections.items() if rows]


def _day_rows(summary: Summary) -> list[Row]:
    days = days_between(min(summary.days), summary.last_day)
    if len(days) > MAX_DAYS:  # a quiet day is worth a row only in a short period
        days = list(summary.days)
    rows = [Row(time_options.day(day), summary.days.get(day, Totals())) for day in days]
    if len(rows) > MAX_DAYS:
        return [labels.pool(rows[:-MAX_DAYS], "earlier"), *rows[-MAX_DAYS:]]
    return rows


def _actions(summary: Summary, width: int) -> list[str]:
    notes = [dim(note) for note in labels.action_notes(summary, MAX_ACTIONS)]
    if not summary.actions:
        return notes or [labels.NOTHING_DONE]
    lines = [f"{bold('What Orstrum did')} · {labels.action_counts(summary.actions)}"]
    room = width - ACTION_MARGIN
    for action in labels.gravest(summary.actions, MAX_ACTIONS):
        label = click.style(
            action.type.ljust(ACTION_MARGIN), colours.ACTIONS[action.type], bold=True
        )
        facts = map(dim, layout.wrap(labels.action_facts(action), room))
        reason = layout.wrap(labels.action_reason(action), room)
        lines += layout.hang(label, [*facts, *reason])
    return lines + notes


def _avoidable(summary: Summary, policy: Policy, width: int) -> list[str]:
    found = advice.worth_showing(summary, policy)
    if not found:
        return []
    names = labels.session_names(summary)
    total = sum(each.nanos for each in found)
    share = sum(each.share for each in found)
    lines = [f"{bold('Avoidable costs')} · {dollars(total)}, {share:.0%} of the spend"]
    figure_width = len(dollars(found[0].nanos))
    room = width - figure_width - 2
    for each in found:
        figure = bold(dollars(each.nanos).rjust(figure_width)) + "  "
        sessions = [f"{names.get(id, '')} {dollars(nanos)}" for id, nanos in each.sessions.items()]
        body = [
            *map(bold, layout.wrap(each.title, room)),
            *map(dim, layout.wrap(f"Most in {', '.join(sessions)}", room)),
            *map(dim, layout.wrap_each(advice.offset_notes(each), room)),
            *layout.wrap(each.fix, room),
        ]
        lines += layout.hang(figure, body)
    return lines
