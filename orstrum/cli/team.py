"""`orstrum team …`."""

import shlex
import sys
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

import click
from rich.table import Table

from orstrum.cli import session_choice, time_options
from orstrum.cli.render import output, terminal
from orstrum.core.model.ceiling import PeriodKind
from orstrum.core.model.text import clock, dollars, plain
from orstrum.core.model.units import NANOS_PER_USD
from orstrum.errors import OrstrumError
from orstrum.hosts.install import extras
from orstrum.invocation import Invocation
from orstrum.team import address, administration, connection, projects, schema, views
from orstrum.team.address import Address
from orstrum.team.administration import Budget, Login
from orstrum.team.connection import Connection, Row

Result = TypeVar("Result")

PERIODS = (PeriodKind.DAY, PeriodKind.WEEK, PeriodKind.MONTH)
MAX_URL_CHARACTERS = 10_000
MAX_USD = 10**7
ID = click.IntRange(1, 2**62)
NO_TEAM = f"No team is set. Set {address.VARIABLE}, or give a URL to orstrum team join."


def call(work: Callable[[Connection], Result]) -> Result:
    """Run `work` on this command's server, once its schema and the login have been checked."""

    def checked(server: Connection) -> Result:
        schema.about(server)
        return work(server)

    return connection.call(_address(), checked)


def _address() -> Address:
    if found := address.find(Invocation.current(), session_choice.directory()):
        return found
    raise OrstrumError(NO_TEAM)


def _change(work: Callable[[Connection], str]) -> None:
    click.echo(plain(call(work), 400))


def _usd(text: str) -> int:
    """Dollars as people type them: 50, 12.50, $50 or 1,000. A budget of 0 stops all work."""
    whole, _, cents = text.strip().removeprefix("$").partition(".")
    first, *groups = whole.split(",")
    digits = f"{first}{''.join(groups)}{cents}"
    if digits.isascii() and digits.isdecimal() and all(len(group) == 3 for group in groups):
        amount = Decimal(f"0{whole.replace(',', '')}.{cents}")
        if amount <= MAX_USD:
            return int(amount * NANOS_PER_USD)
    raise ValueError(f"give dollars from 0 to {MAX_USD:,}, such as 50 or 12.50")


def _name(text: str) -> str:
    if not (text.strip() and text.isprintable() and len(text) <= 200):
        raise ValueError("give one line of at most 200 characters")
    return text.strip()


def _project(text: str) -> str:
    return _name(projects.from_option(text))


def _budgets(
    periods: Sequence[PeriodKind], project: str | None, member: str | None
) -> list[Budget]:
    if not periods:
        raise click.UsageError("Give --day, --week or --month.")
    if project and member:
        raise click.UsageError("Give either --project or --member.")
    return [Budget(period, project, member) for period in periods]


def _keep_out_of_session() -> None:
    if session_choice.prompt_event():
        # The marketplace plugin's program is on no PATH.
        program = shlex.quote(str(Path(sys.executable).with_name("orstrum")))
        command = f"{program} team {click.get_current_context().info_name}"
        raise OrstrumError(f"A session would keep the secret URL. Use a terminal: {command}")


project_option = click.option(
    "--project", type=_project, metavar="NAME", help="A git remote, or the end of one: acme/shop."
)
member_option = click.option("--member", type=_name, metavar="NAME", help="A person or a fleet.")


@click.group()
def team() -> None:
    """Share budgets through a PostgreSQL server."""


@team.command()
@click.option("--contact", type=_name, metavar="TEXT", help="Whom a stop tells people to ask.")
def init(contact: str | None) -> None:
    """Create or migrate the schema."""
    extras.provide("team", "psycopg")
    before = connection.call(_address(), schema.migrate)
    state = "was already" if before == schema.latest_version() else "is now"
    click.echo(f"The team's schema {state} at version {schema.latest_version()}.")
    if contact:
        _change(lambda server: administration.set_contact(server, contact))


@team.command("set")
@click.option("--day", type=_usd, metavar="USD", help="For each calendar day.")
@click.option("--week", type=_usd, metavar="USD", help="For each week, from Monday.")
@click.option("--month", type=_usd, metavar="USD", help="For each calendar month.")
@project_option
@member_option
@click.option("--zone", type=_name, metavar="NAME", help="Where the periods turn. Default: UTC.")
def set_budget(
    project: str | None, member: str | None, zone: str | None, **amounts: int | None
) -> None:
    """Set a budget for the team, a project or a member."""
    caps = {period: cap for period in PERIODS if (cap := amounts[period]) is not None}
    budgets = _budgets(list(caps), project, member)

    def work(server: Connection) -> list[str]:
        return [administration.set_budget(server, b, zone, caps[b.period]) for b in budgets]

    for done in call(work):
        click.echo(plain(done, 400))


@team.command()
@click.option("--day", is_flag=True, help="The daily budget.")
@click.option("--week", is_flag=True, help="The weekly budget.")
@click.option("--month", is_flag=True, help="The monthly budget.")
@project_option
@member_option
def unset(project: str | None, member: str | None, **chosen: bool) -> None:
    """Remove a budget."""
    budgets = _budgets([period for period in PERIODS if chosen[period]], project, member)
    for done in call(lambda server: [administration.unset_budget(server, b) for b in budgets]):
        click.echo(plain(done, 400))


@team.command()
@click.argument("name", type=_name)
@click.option(
    "--project", type=_project, metavar="NAME", help="Count all of its spend for this project."
)
@click.option("--reader", is_flag=True, help="For a dashboard: it reads all, and spends nothing.")
def add(name: str, project: str | None, reader: bool) -> None:
    """Create a login for a person or a CI fleet, and print its URL."""
    _keep_out_of_session()
    login = Login.new(name)
    _change(lambda server: administration.add_login(server, login, project, is_reader=reader))
    click.echo("This URL is its secret, and is shown only once:")
    click.echo(connection.url_for(_address(), login.role, login.password))


@team.command()
@click.argument("name", type=_name)
def remove(name: str) -> None:
    """Revoke a login."""
    _change(lambda server: administration.remove_login(server, name))


@team.command(context_settings={"allow_extra_args": True})
def join() -> None:
    """Read a URL from standard input, and keep it."""
    _keep_out_of_session()
    if click.get_current_context().args:  # click's own error would print the secret
        raise click.UsageError("Give the URL on standard input, where no process list shows it.")
    if sys.stdin.isatty():
        text = click.prompt("The team's URL", hide_input=True, err=True)
    else:
        text = sys.stdin.buffer.read(MAX_URL_CHARACTERS).decode(errors="replace")
    found = Address(address.clean(text), "standard input")
    extras.provide("team", "psycopg")
    about = connection.call(found, schema.about)
    caller = Invocation.current()
    address.keep(caller, found)
    click.echo(f"Joined the team as {plain(about.name)}. Its budgets apply from the next request.")
    if caller.get(address.VARIABLE):
        click.echo(f"{address.VARIABLE} is set, and comes first for as long as it is.")


@team.command()
def leave() -> None:
    """Forget the joined team."""
    caller = Invocation.current()
    file = address.joined_file(caller)
    click.echo("Left the team." if file.exists() else "No team was joined.")
    file.unlink(missing_ok=True)
    if caller.get(address.VARIABLE):
        click.echo(f"{address.VARIABLE} is still set, so its team's budgets apply.")


@team.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def status(as_json: bool) -> None:
    """Show each budget, with what is spent and held."""
    levels, doubted = call(lambda server: (views.levels(server), views.count_doubted(server)))
    if as_json:
        output.print_json({"budgets": [*map(_level_json, levels)], "doubted_records": doubted})
        return
    _print([*map(_level_row, levels)], "No budget is set. Set one: orstrum team set --day 50")
    if any(level.unconfirmed_usd for level in levels):
        click.echo("Expired slices hold the unconfirmed amounts. See orstrum team slices.")
    if doubted:
        count = output.counted(doubted, "doubted record")
        click.echo(f"Not counted above: {count}. See orstrum team records.")


@team.command()
@member_option
@click.option("--count", type=click.IntRange(1, 10**6), default=30, help="Default: 30.")
def records(member: str | None, count: int) -> None:
    """List the doubted and the newest records of spend."""
    _print(call(lambda server: views.records(server, member, count)), "There is no record.")


@team.command()
@click.argument("record", type=ID)
def void(record: int) -> None:
    """Take a record out of every budget."""
    _change(lambda server: administration.void_record(server, record))


@team.command()
@click.argument("record", type=ID)
def accept(record: int) -> None:
    """Count a doubted or void record after all."""
    _change(lambda server: administration.accept_record(server, record))


@team.command()
def slices() -> None:
    """List the slices that sessions hold."""
    _print(call(views.slices), "No slice is held.")


@team.command()
@click.argument("slice", type=ID)
def free(slice: int) -> None:
    """Free the slice of a session that has vanished."""
    _change(lambda server: administration.free_slice(server, slice))


@team.command()
def log() -> None:
    """List every change that an administrator has made."""
    _print(call(views.changes), "Only an administrator or a reader sees the log.")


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
