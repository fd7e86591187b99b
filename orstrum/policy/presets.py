"""The shipped presets. default.json holds every default; the others hold their differences."""

from __future__ import annotations

import json

from orstrum.errors import OrstrumError
from orstrum.paths import data_path
from orstrum.policy.merge import overlay

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.policy import Policy
    from orstrum.policy.merge import Contents

NAMES = ("relaxed", "default", "strict")


def preset(name: str) -> Policy:
    if name not in NAMES:
        raise OrstrumError(f"There is no preset {name!r}. Choose one of {', '.join(NAMES)}.")
    return over_defaults([_read(name)])


def over_defaults(layers: list[Contents]) -> Policy:
    """The whole policy that these contents make, later over earlier."""
    policy = _read("default")
    for contents in layers:
        policy = overlay(policy, contents)
    limits = policy["ceilings"]["tool_usd"].items()
    policy["ceilings"]["tool_usd"] = {tool: limit for tool, limit in limits if limit is not None}
    return policy  # type: ignore[return-value]


def _read(name: str) -> Contents:
    with open(data_path("presets", f"{name}.json"), "rb") as file:
        contents: Contents = json.load(file)
    return contents
