"""The commands that show the team's budgets, records, slices and log."""

import time
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

import click
from rich.table import Table

from orstrum.cli import time_options
from orstrum.cli.render import output, terminal
from orstrum.cli.team import calls, options
from orstrum.core.model.text import clock, dollars, plain
from orstrum.core.model.units import NANOS_PER_USD
from orstrum.team import views
from orstrum.team.connection import Row


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def status(as_json: bool) -> None:
    """Show each budget, with what is spent and held."""
    levels, doubted = calls.call(lambda server: (views.levels(server), views.count_doubted(server)))
    if as_json:
        output.print_json(
            {"budgets": [_level_json(level) for level in levels], "doubted_records": doubted}
        )
        return
    _print(
        [_level_row(level) for level in levels],
        "No budget is set. Set one: orstrum team set --day 50",
    )
    if any(level.unconfirmed_usd for level in levels):
        click.echo("Expired slices hold the unconfirmed amounts. See orstrum team slices.")
    if doubted:
        click.echo(of_doubted(doubted))


@click.command()
@options.member
@click.option("--count", type=click.IntRange(1, 10**6), default=30, help="Default: 30.")
def records(member: str | None, count: int) -> None:
    """List the doubted and the newest records of spend."""
    _print(calls.call(lambda server: views.records(server, member, count)), "There is no record.")


@click.command()
def slices() -> None:
    """List the slices that sessions hold."""
    _print(calls.call(views.slices), "No slice is held.")


@click.command()
def log() -> None:
    """List every change that an administrator has made."""
    _print(calls.call(views.changes), "Only an administrator or a reader sees the log.")


def of_doubted(count: int) -> str:
    records = output.counted(count, "doubted record")
    return f"Not counted in full above: {records}. See orstrum team records."


def _level_json(level: views.BudgetLevel) -> Row:
    return {
        "period": level.period,
        "project": level.project,
        "member": level.member,
        "cap_usd": float(level.cap_usd),
        "spent_usd": float(level.spent_usd),
        "held_usd": float(level.held_usd),
        "unconfirmed_usd": float(level.unconfirmed_usd),
        "zone": level.zone,
        "ends_at": time_options.iso(level.ends_at.timestamp()),
    }


def _level_row(level: views.BudgetLevel) -> Row:
    whose = "team"
    if level.project:
        whose = f"project {level.project}"
    elif level.member:
        whose = f"member {level.member}"
    return {
        "budget": f"{whose} {level.period}",
        "spent": level.spent_usd,
        "of": level.cap_usd,
        "held": level.held_usd,
        "unconfirmed": level.unconfirmed_usd,
        "ends": level.ends_at,
    }


def _print(rows: Sequence[Row], if_none: str) -> None:
    if not rows:
        click.echo(if_none)
        return
    table = Table(box=None, pad_edge=False)
    for name, value in rows[0].items():
        heading = name.removesuffix("_usd").removesuffix("_at")
        is_amount = isinstance(value, Decimal)
        table.add_column(heading, justify="right" if is_amount else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row.values()))
    terminal.console().print(table)


def _cell(value: object) -> str:
    if isinstance(value, Decimal):
        return dollars(int(value * NANOS_PER_USD))
    if isinstance(value, datetime):
        return clock(value.timestamp(), time.time())
    if isinstance(value, bool):
        return "yes" if value else "no"
    return plain(str(value), 400)
