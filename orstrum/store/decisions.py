"""The inputs of a stored audit event, as the types that the rules decided from."""

import json
from typing import Any

from orstrum.core.model.ceiling import Allowance
from orstrum.core.usage.modes import ModeInputs
from orstrum.store import records
from orstrum.store.trail import Row


def figures(row: Row) -> dict[str, Any]:
    return dict(json.loads(row.inputs))


def mode_inputs(row: Row) -> ModeInputs:
    return records.load(ModeInputs, row.inputs)


def allowance(row: Row) -> Allowance:
    return records.load(Allowance, row.inputs)
