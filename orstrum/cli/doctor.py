"""`orstrum doctor`."""

from collections import defaultdict

import click
from rich.table import Table
from rich.text import Text

from orstrum.cli import session_choice
from orstrum.cli.render import terminal
from orstrum.core.model.text import plain
from orstrum.hook import lifecycle
from orstrum.hosts.install.checks import Check
from orstrum.queries.doctor import checks
from orstrum.store import salvage

NO_SERVER = "hooks run without Orstrum's server, which is slower but gives the same answers"


@click.command()
@click.option("--repair", is_flag=True, help="Set a damaged database aside, and keep its rows.")
def doctor(repair: bool) -> None:
    """Check the set-up, and name the fix for each fault."""
    if repair:
        click.echo(salvage.repair() or "The database is not damaged.")
    parts: defaultdict[str, list[Check]] = defaultdict(list)
    for part, check in checks(session_choice.directory()):
        parts[part].append(check)
    for cause in lifecycle.fallback_causes():
        parts["State"].append(Check("note", f"{NO_SERVER} ({cause})"))

    console = terminal.console()
    for part, found in parts.items():
        console.print(Text(part, "bold"), _table(found), sep="\n")
    faults = [check for found in parts.values() for check in found if check.fix]
    if faults:
        console.print(f"\n{len(faults)} to fix.")
        raise SystemExit(1)
    console.print("\nAll is well.")


def _table(found: list[Check]) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(width=7, justify="right")
    table.add_column(width=12)
    table.add_column(overflow="fold")
    for check in found:
        text = plain(check.found, 1000)
        if check.fix:
            table.add_row(Text("FAULT", "bold red"), check.subject, text)
            table.add_row("", "", Text(f"Fix: {plain(check.fix, 1000)}", "bold"))
        elif check.subject == "note":
            table.add_row(Text("note", "yellow"), "", text)
        else:
            table.add_row(Text("ok", "green"), check.subject, text)
    return table
