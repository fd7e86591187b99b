"""Check plain data against the model, and word each problem for the person who must fix it."""

from __future__ import annotations

import json
from typing import Any

from pydantic_core import ErrorDetails, SchemaValidator, ValidationError

from orstrum.core.text import plain
from orstrum.errors import OrstrumError
from orstrum.policy import model

_SHOWN_PROBLEMS = 3
_NOT_A_SWITCH = "is neither true nor false. Write one of them."
_WRONG_TYPE = {
    "dict_type": "is not an object. Write keys and values inside { }, or leave it out.",
    "bool_type": _NOT_A_SWITCH,
    "bool_parsing": _NOT_A_SWITCH,
}
_VALIDATOR = SchemaValidator(model.POLICY_FILE)


def validate(data: object) -> dict[str, Any]:
    """The keys that the data sets, each in its one effective form."""
    try:
        contents: dict[str, Any] = _VALIDATOR.validate_python(data)
    except ValidationError as error:
        raise OrstrumError(_summary(error.errors())) from None
    contents.pop(model.SCHEMA_KEY, None)
    return contents


def _summary(problems: list[ErrorDetails]) -> str:
    # Under another version, the other complaints may well be wrong.
    problems = [problem for problem in problems if problem["loc"] == ("version",)] or problems
    shown = " ".join(map(_explain, problems[:_SHOWN_PROBLEMS]))
    more = len(problems) - _SHOWN_PROBLEMS
    return f"{shown} ({more} more after these.)" if more > 0 else shown


def _explain(problem: ErrorDetails) -> str:
    place = [plain(part, 60) for part in problem["loc"] if isinstance(part, str)]
    key = ".".join(place)
    if problem["type"] == "extra_forbidden":
        return f"{key} is not a known key. {_suggestion(place)}"
    if problem["type"] == "missing":
        return f"{key} is missing. Give it in dollars per million tokens."
    if problem["type"] == "value_error":
        reason = str(problem["ctx"]["error"])
    else:
        reason = _WRONG_TYPE.get(problem["type"], "is not plain text. Correct it or leave it out.")
    if place[-1:] == ["[key]"]:
        key = f"a key in {'.'.join(place[:-2])}"
    elif len(place) < len(problem["loc"]):
        key = f"an item of {key}"
    return f"{key or 'a key'} is {_shown(problem['input'])}, which {reason}"


def _shown(value: object) -> str:
    try:
        return plain(json.dumps(value, ensure_ascii=False), 60)
    except ValueError:  # Python refuses to print a number of thousands of digits
        return "huge"


def _suggestion(place: list[str]) -> str:
    from difflib import get_close_matches

    *parents, written = place
    keys = {name: key["schema"]["fields"] for name, key in model.SECTIONS.items()}
    if not parents:
        known = ["version", *keys]
    else:
        known = [*(model.RATES["fields"] if len(parents) > 1 else keys[parents[0]])]
    bare = written.lower().rpartition(".")[2]
    if bare == "preset":
        return "Run orstrum start with the preset's name, which writes its figures."
    homes = {key: name for name in keys for key in keys[name]}
    for guess in get_close_matches(bare, [*known, *homes], n=1):
        if guess in known:
            return f"Did you mean {guess}?"
        return f'Did you mean "{homes[guess]}": {{"{guess}": ...}}?'
    return f"Remove it, or use one of {', '.join(known)}."
