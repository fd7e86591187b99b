"""`orstrum doctor`."""

from __future__ import annotations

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


@click.command()
@click.option("--repair", is_flag=True, help="Set a damaged database aside, and keep its rows.")
def doctor(repair: bool) -> None:
    """Check the install, the policy, the state and the samples."""
    if repair:
        click.echo(salvage.repair() or "The database is not damaged.")
    console, faults = terminal.console(), 0
    parts: dict[str, Table] = {}
    for part, check in [*checks(session_choice.directory()), *_fallbacks()]:
        if part not in parts:
            parts[part] = Table.grid(padding=(0, 1))
            parts[part].add_column(width=7, justify="right")
            parts[part].add_column(width=12)
            parts[part].add_column(overflow="fold")
        mark = Text("FAULT", "bold red") if check.fix else Text("ok", "green")
        parts[part].add_row(mark, check.subject, plain(check.found, 1000))
        if check.fix:
            parts[part].add_row("", "", Text(f"Fix: {plain(check.fix, 1000)}", "bold"))
            faults += 1
    for part, table in parts.items():
        console.print(Text(part, "bold"), table, sep="\n")
    console.print(f"\n{faults} to fix." if faults else "\nAll is well.")
    raise SystemExit(1 if faults else 0)


def _fallbacks() -> list[tuple[str, Check]]:
    slower = "hooks run without Orstrum's server, which is slower but just as right"
    return [
        ("State", Check("note", f"{slower} ({cause})")) for cause in lifecycle.fallback_causes()
    ]
