"""`orstrum schema`."""

from __future__ import annotations

from typing import Any

import click
from pydantic.json_schema import GenerateJsonSchema

from orstrum.cli.render.output import print_json
from orstrum.core.model.policy import PolicyFile


@click.command()
def schema() -> None:
    """Print the policy's JSON Schema, for editors."""
    print_json(json_schema())


def json_schema() -> dict[str, Any]:
    schema = PolicyFile.model_json_schema(schema_generator=_Untitled)
    return {"$schema": _Untitled.schema_dialect, **schema, "title": "Orstrum policy"}


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False  # "Conserve At" would add nothing to conserve_at
