"""`orstrum report`."""

import click

from orstrum.cli import session_choice, time_options
from orstrum.cli.render import output
from orstrum.cli.report import data, views
from orstrum.engine import history, jobs, pinning
from orstrum.invocation import Invocation
from orstrum.policy import discover
from orstrum.queries.report import Summary
from orstrum.store import database, policies

GROUPS = ("day", "project", "session", "model", "agent", "tool")


@click.command()
@click.option(
    "--since", type=time_options.start, metavar="WHEN", help="A date, or an age (24h). Default: 7d."
)
@click.option("--all", "everything", is_flag=True, help="Cover all history.")
@click.option("--by", type=click.Choice(GROUPS), help="One table, with a row for each of these.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
def report(
    since: float | None, everything: bool, by: str | None, as_json: bool, as_csv: bool
) -> None:
    """Show what was spent, and what Orstrum warned of or stopped."""
    if everything and since is not None:
        raise click.UsageError("Give either --since or --all.")
    if as_json and as_csv:
        raise click.UsageError("Give either --json or --csv.")
    start = 0 if everything else time_options.ago("7d") if since is None else since
    with output.progress("Reading history") as progress:
        losses = jobs.run(history.import_all, progress)
    with database.connect() as db:
        pin = pinning.resolve(
            db,
            discover.here(session_choice.directory(), Invocation.current()),
            Invocation.current(),
        ).pin
        db.execute("BEGIN")  # every figure is of one moment, while hooks go on writing
        summary = Summary(db, start, losses)
        if as_json:
            data.print_json(summary, by or "day")
        elif as_csv:
            data.print_csv(summary, by or "day")
        else:
            views.show(summary, by, policies.load(db, pin.hash))
    for error in pin.errors:
        click.echo(f"Policy error: {error}", err=True)
