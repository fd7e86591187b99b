"""`orstrum report`: its options.

What shows a report is imported late. Most of that time goes to the policy's models, and in a long
history the search for new transcripts takes just as long, so the two run side by side.
"""

import math
import time

import click
from msgspec.structs import replace

from orstrum import hosts
from orstrum.cli import time_options
from orstrum.engine import backlogs
from orstrum.invocation import Invocation
from orstrum.posix import workers
from orstrum.queries.groupings import Grouping
from orstrum.store import database
from orstrum.store.selection import Selection

HOSTS = (*hosts.NAMES, "python")  # the last is what the Python API records


@click.command()
@click.option(
    "--since", type=time_options.start, metavar="WHEN", help="A date, or an age (24h). Default: 7d."
)
@click.option("--until", type=time_options.end, metavar="WHEN", help="The last date, or an age.")
@click.option("--all", "everything", is_flag=True, help="Cover all history.")
@click.option("--project", metavar="NAME|PATH", help="Only this repository, with its worktrees.")
@click.option("--host", type=click.Choice(HOSTS, case_sensitive=False), help="Only this host.")
@click.option(
    "--by",
    type=click.Choice([*map(str, Grouping), "member"], case_sensitive=False),
    help="One table, with a row for each of these.",
)
@click.option("--team", is_flag=True, help="The team's spend, from its server.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--html", metavar="FILE", help="Write one page with charts and every table.")
def report(
    since: float | None,
    until: float | None,
    everything: bool,
    project: str | None,
    host: str | None,
    by: str | None,
    team: bool,
    as_json: bool,
    as_csv: bool,
    html: str | None,
) -> None:
    """Show what was spent, and what could be saved."""
    if as_json + as_csv + (html is not None) > 1:
        raise click.UsageError("Give only one of --json, --csv and --html.")
    selection = replace(_period(since, until, everything), host=host or "")
    if team and html is not None:
        raise click.UsageError("--team has no page. docs/teams.md shows how to build a dashboard.")
    if team:
        from orstrum.cli.report import team as of_team

        of_team.show(selection, project, by, as_json=as_json, as_csv=as_csv)
    elif by == "member":
        raise click.UsageError("--by member needs --team.")
    else:
        with workers.meanwhile(_survey) as survey:
            from orstrum.cli.report import own

            found = survey()
        own.show(found, selection, project, by, html, as_json=as_json, as_csv=as_csv)


def _survey() -> backlogs.Survey:
    with database.connect() as db:
        return backlogs.survey(db, Invocation.current())


def _period(since: float | None, until: float | None, everything: bool) -> Selection:
    """Without `since`, it begins a week before its end, or before now if the end lies ahead."""
    if everything and since is not None:
        raise click.UsageError("Give either --since or --all.")
    end = math.inf if until is None else until
    if everything:
        return Selection(until=end)
    if since is None:
        return Selection(time_options.week_before(min(end, time.time())), end)
    if since >= end:
        raise click.UsageError("--since must be before --until.")
    return Selection(since, end)
