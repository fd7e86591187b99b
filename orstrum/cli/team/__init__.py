"""`orstrum team …`."""

import click

from orstrum.cli.team import changes, listings, membership

team = click.Group(
    "team",
    help="Share budgets through a PostgreSQL server.",
    commands=[
        changes.init,
        changes.set_budget,
        changes.unset,
        changes.add,
        changes.remove,
        changes.void,
        changes.accept,
        changes.free,
        membership.join,
        membership.leave,
        listings.status,
        listings.records,
        listings.slices,
        listings.log,
    ],
)
