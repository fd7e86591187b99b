"""The report on this machine's own history."""

from pathlib import Path

import click
from msgspec.structs import replace

from orstrum.cli.render import output
from orstrum.cli.report import data, page, views
from orstrum.engine import history, resolving
from orstrum.engine.backlogs import Survey
from orstrum.invocation import Invocation
from orstrum.policy import discover
from orstrum.queries.groupings import Grouping
from orstrum.queries.report import Summary, find_project
from orstrum.store import database, policies
from orstrum.store.selection import Selection


def show(
    survey: Survey,
    selection: Selection,
    project: str | None,
    by: str | None,
    html: str | None,
    *,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Bring the ledger up to date, and report on it."""
    grouping = Grouping(by) if by else None
    caller = Invocation.current()
    if event := click.get_current_context().obj:  # the command was typed at an agent's prompt
        caller = replace(caller, directory=event.directory)

    with output.progress("Reading history") as progress:
        losses = history.import_all(survey, progress)
    with database.connect() as db:
        if project is not None:
            selection = replace(selection, project=find_project(db, project, caller))
        sources = discover.here(selection.project or caller.directory, caller)
        pin = resolving.resolve(db, sources, caller).pin
        policy = policies.load(db, pin.hash)
        db.freeze()
        summary = Summary(db, selection, losses)
        if as_json:
            data.print_json(summary, grouping or Grouping.DAY, policy)
        elif as_csv:
            data.print_csv(summary, grouping or Grouping.DAY)
        elif html is not None:
            file = Path(caller.absolute(caller.expand(html)))
            page.write(file, summary, policy)
            click.echo(f"Wrote {output.short_path(str(file))}")
        else:
            views.show(summary, grouping, policy)
    for error in pin.errors:
        click.echo(f"Policy error: {error}", err=True)
