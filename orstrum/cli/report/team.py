"""`orstrum report --team`."""

import os
from datetime import date

import click
from msgspec import Struct

from orstrum.cli import time_options
from orstrum.cli.render import layout, output
from orstrum.cli.report import data, views
from orstrum.cli.report.labels import Row
from orstrum.cli.team import calls, listings
from orstrum.core.model.ceiling import CALENDAR, PeriodKind
from orstrum.core.model.text import plain
from orstrum.queries.report import calendar_rows
from orstrum.store import report_sums
from orstrum.store.report_sums import Totals
from orstrum.store.selection import Selection
from orstrum.team import projects, schema
from orstrum.team import views as server_views
from orstrum.team.connection import Connection

OVERVIEW = ("day", "member", "project", "branch", "model")
UNKNOWN = "(unknown)"
LATEST = 2**36  # seconds; PostgreSQL has no later time to compare with
OWN_ROWS = "This is only your own spend. An administrator's or a reader's URL shows everybody's."


class _Spend(Struct, frozen=True):
    tables: dict[str, dict[str, Totals]]
    sees_all: bool
    doubted_records: int


def show(
    selection: Selection, project: str | None, by: str | None, *, as_json: bool, as_csv: bool
) -> None:
    if by and by not in (*CALENDAR, *server_views.COLUMNS):
        raise click.UsageError(f"The team's server does not know the spend by {by}.")
    groupings = [by] if by else list(OVERVIEW)
    if as_json or as_csv:
        groupings = groupings[:1]
    name = _project_name(project) if project else None

    def read(server: Connection) -> _Spend:
        tables = {each: _rows(server, each, selection, name) for each in groupings}
        return _Spend(tables, schema.about(server).sees_all, server_views.count_doubted(server))

    spend = calls.call(read)
    rows = spend.tables[groupings[0]]
    records = [{"key": key, **_figures(sums)} for key, sums in rows.items()]
    if as_json:
        total = _figures(report_sums.add(rows.values()))
        summary = {"by": groupings[0], "total": total, "rows": records, "avoidable": []}
        output.print_json({**data.period(selection), **summary})
        return
    if as_csv:
        data.write_csv(records)
    else:
        _print_tables(spend, selection)
    if spend.doubted_records:
        click.echo(listings.of_doubted(spend.doubted_records), err=True)
    if not spend.sees_all:
        click.echo(OWN_ROWS, err=True)


def _project_name(given: str) -> str:
    of_folder = projects.of(given) if os.path.isdir(given) else ""
    return of_folder or projects.from_option(given)


def _rows(
    server: Connection, by: str, selection: Selection, project: str | None
) -> dict[str, Totals]:
    until = min(selection.until, LATEST)
    found = server_views.spend(server, by, selection.since, until, project, selection.host or None)
    sums = {
        each.key: Totals(each.input, each.output, each.cache_read, each.cache_write, each.nanos)
        for each in found
    }
    if by == "project":  # a login can be tied to the end of a name that others report in full
        sums = report_sums.gather((projects.in_full(key, sums), each) for key, each in sums.items())
    if by not in CALENDAR:
        return report_sums.gather((key or UNKNOWN, each) for key, each in sums.items())
    days = report_sums.gather((date.fromtimestamp(float(at)), each) for at, each in sums.items())
    return calendar_rows(dict(sorted(days.items())), PeriodKind(by))


def _figures(sums: Totals) -> data.Record:
    """The server is told neither how many requests there were nor which prices were assumed."""
    return data.figures(sums) | {"assumed_usd": None, "requests": None}


def _print_tables(spend: _Spend, selection: Selection) -> None:
    since = f"since {time_options.local(selection.since)}" if selection.since else "in all history"
    if not any(spend.tables.values()):
        click.echo(f"The team's server has no such spend {since}.")
        return
    sections = [[layout.bold(f"The team's spend {since}")]]
    for by, table in spend.tables.items():
        rows = [Row(plain(key, 200), sums) for key, sums in table.items()]
        sections.append(views.whole_table(by.capitalize(), rows, layout.width()))
    layout.echo(sections)
