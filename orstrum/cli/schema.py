"""`orstrum schema`."""

from __future__ import annotations

import click

from orstrum.cli.output import print_json


@click.command()
def schema() -> None:
    """Print the policy's JSON Schema, for editors."""
    from orstrum.policy.schema import json_schema

    print_json(json_schema())
