"""The report for a person: the overview, or one table."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import pairwise

import click

from orstrum import colours
from orstrum.cli import time_options
from orstrum.cli.render import output
from orstrum.cli.render.output import counted
from orstrum.cli.report import caveats, chart, layout
from orstrum.cli.report.layout import bold, dim
from orstrum.cli.report.table import Row, Table
from orstrum.core.model.policy import Policy
from orstrum.core.model.text import dollars, plain
from orstrum.queries.report import MAIN_AGENT, Summary, days_between
from orstrum.store import report_sums
from orstrum.store.report_sums import ACTIONS, Totals

TOP = 5
MAX_DAYS = 14
MAX_ACTIONS = 8
ID_CHARACTERS = 8


def show(summary: Summary, by: str | None, policy: Policy) -> None:
    width = layout.width()
    sections = _table(summary, by, width) if by else _overview(summary, policy, width)
    notes = [line for each in caveats.sentences(summary) for line in layout.wrap(each, width)]
    layout.echo([line for lines in (*sections, notes) if lines for line in ("", *lines)][1:])


def _table(summary: Summary, by: str, width: int) -> Iterator[list[str]]:
    rows = _rows(summary, by)
    total = Row("Total", report_sums.add(row.sums for row in rows))
    yield _heading(summary, total.sums)
    if rows:
        table = Table([*rows, total], width)
        yield [*table.lines(by.capitalize(), rows), bold(table.figures(total))]


def _overview(summary: Summary, policy: Policy, width: int) -> Iterator[list[str]]:
    yield _heading(summary, report_sums.add(summary.days.values()))
    gauges = summary.gauges(policy)
    for gauge in gauges:
        title = "The weekly limit, at its highest each day"
        if gauge.budget_nanos:
            title = f"Spend so far against the week's budget of {dollars(gauge.budget_nanos)}"
        elif sum(bool(each.account) for each in gauges) > 1:
            title += f" · {layout.fit(output.short_path(gauge.account), width - len(title) - 3)}"
        yield [bold(title), *chart.lines(gauge, policy, width)]
    if summary.days:
        yield from _breakdowns(summary, width)
    yield _actions(summary, width)


def _heading(summary: Summary, total: Totals) -> list[str]:
    period = "in all history"
    if summary.since:
        period = f"since {time_options.local(summary.since)}"
    if total == Totals() and summary.unmeasured:
        return [bold(f"Spend {period} was not measured.")]
    if total == Totals():
        return [bold(f"No spend was found {period}.")]
    cost = dollars(total.nanos) + "*" * bool(total.assumed_nanos)
    return [f"{bold(f'{cost} {period}')} · {counted(total.requests, 'request')} at API prices"]


def _breakdowns(summary: Summary, width: int) -> Iterator[list[str]]:
    today = date.fromtimestamp(summary.now)
    span = days_between(min(summary.days), max(today, *summary.days))
    # A quiet day is worth a row only in a short period.
    days = span if len(span) <= MAX_DAYS else list(summary.days)
    day_rows = [Row(time_options.day(day), summary.days.get(day, Totals())) for day in days]
    if len(day_rows) > MAX_DAYS:
        day_rows = [_rest(day_rows[:-MAX_DAYS], "earlier"), *day_rows[-MAX_DAYS:]]
    sections = {
        "Day": day_rows,
        "Session": _top(_rows(summary, "session")),
        "Subagent": _top([row for row in _rows(summary, "agent") if row.label != MAIN_AGENT]),
        "Tool": _top(_rows(summary, "tool")),
    }
    table = Table([row for rows in sections.values() for row in rows], width)
    return (table.lines(title, rows) for title, rows in sections.items() if rows)


def _top(rows: list[Row]) -> list[Row]:
    return rows if len(rows) <= TOP + 1 else [*rows[:TOP], _rest(rows[TOP:], "more")]


def _rest(rows: Sequence[Row], word: str) -> Row:
    return Row(f"{len(rows):,} {word}", report_sums.add(row.sums for row in rows), pooled=True)


def _rows(summary: Summary, by: str) -> list[Row]:
    """The rows with their keys as a person knows them."""
    if by == "day":
        return [Row(f"{day} {day:%a}", sums) for day, sums in summary.days.items()]
    rows = summary.rows(by)
    if by not in ("session", "agent"):
        return [Row(output.short_path(key), sums) for key, sums in rows.items()]
    projects: dict[str, str] = {}
    for spender in summary.spenders:
        key, project = getattr(spender, by), os.path.basename(spender.project)
        projects[key] = project if projects.get(key, project) == project else ""
    ids = _short_ids(rows)
    return [Row(plain(f"{ids[key]} {projects.get(key, '')}"), sums) for key, sums in rows.items()]


def _short_ids(ids: Iterable[str]) -> dict[str, str]:
    """The start of each id: enough to tell it from the others, as `--session` needs."""
    lengths = dict.fromkeys(sorted(ids), ID_CHARACTERS)
    for first, second in pairwise(lengths):
        while first[: lengths[second]] == second[: lengths[second]]:
            lengths[second] += 1
        lengths[first] = max(lengths[first], lengths[second])
    return {id: id[:length] for id, length in lengths.items()}


def _actions(summary: Summary, width: int) -> list[str]:
    pruned = []
    if summary.pruned_until:
        until = time_options.local(summary.pruned_until)
        pruned = [dim(f"Warnings and stops before {until} were pruned.")]
    if not summary.actions:
        return pruned or ["Orstrum warned of nothing and stopped nothing."]
    times = {type: sum(a.times for a in summary.actions if a.type == type) for type in ACTIONS}
    counts = ", ".join(counted(count, type) for type, count in times.items() if count)
    lines = [f"{bold('What Orstrum did')} · {counts}"]
    gravest = sorted(summary.actions, key=lambda action: (ACTIONS.index(action.type), -action.at))
    for action in sorted(gravest[:MAX_ACTIONS], key=lambda action: action.at):
        facts = [time_options.local(action.at), f"session {action.session[:ID_CHARACTERS]}"]
        facts += [f"subagent {action.agent[:ID_CHARACTERS]}"] * bool(action.agent)
        facts += [f"{action.times:,} times"] * (action.times > 1)
        reason = plain(action.reason, 400)
        if action.key and action.key not in reason:
            reason += f" ({plain(action.key)})"
        label = f"{action.type:9}"
        margins = [click.style(label, colours.OBJECTIONS[action.type], bold=True)]
        room = width - len(label)
        body = [*map(dim, layout.wrap(plain(" · ".join(facts), 200), room))]
        body += layout.wrap(reason, room)
        margins += [" " * len(label)] * (len(body) - 1)
        lines += [margin + text for margin, text in zip(margins, body, strict=True)]
    if hidden := len(gravest[MAX_ACTIONS:]):
        lines.append(dim(f"{hidden:,} more: orstrum why --session ID, or orstrum report --json"))
    return lines + pruned
