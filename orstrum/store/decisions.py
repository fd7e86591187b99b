"""The inputs of a stored audit event, as the types that the rules decided from."""

import json
from typing import Any

from pydantic import TypeAdapter

from orstrum.core.model.ceiling import Allowance
from orstrum.core.usage.modes import ModeInputs
from orstrum.store.trail import Row

_MODE_INPUTS = TypeAdapter(ModeInputs)
_ALLOWANCE = TypeAdapter(Allowance)


def figures(row: Row) -> dict[str, Any]:
    return dict(json.loads(row.inputs))


def mode_inputs(row: Row) -> ModeInputs:
    return _MODE_INPUTS.validate_python(figures(row))


def allowance(row: Row) -> Allowance:
    return _ALLOWANCE.validate_python(figures(row))
