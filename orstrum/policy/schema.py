"""The policy file's JSON Schema, which gives editors completion."""

from __future__ import annotations

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import TypedDictField

from orstrum.policy import model
from orstrum.policy.presets import preset


class _Described(GenerateJsonSchema):
    def typed_dict_field_schema(self, schema: TypedDictField) -> JsonSchemaValue:
        return {**super().typed_dict_field_schema(schema), **schema["metadata"]}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False  # "Conserve At" would add nothing to conserve_at


def json_schema() -> JsonSchemaValue:
    schema = _Described().generate(model.POLICY_FILE)
    for section, defaults in preset("default").items():
        if isinstance(defaults, dict):
            for key, default in defaults.items():
                schema["properties"][section]["properties"][key]["default"] = default
    about = {"title": "Orstrum policy", "description": "Every key is optional."}
    return {"$schema": _Described.schema_dialect, **about, **schema}
