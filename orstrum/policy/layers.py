"""From the layers' bytes to one effective policy.

The parsers are slow to import, so they load only when there is a layer to parse.
"""

from __future__ import annotations

import json
import re

from orstrum.core.text import plain
from orstrum.errors import OrstrumError
from orstrum.policy.merge import overlay, restrain
from orstrum.policy.places import MAX_BYTES
from orstrum.policy.presets import over_defaults

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from orstrum.core.policy import Policy
    from orstrum.policy.merge import Contents
    from orstrum.policy.places import Layer

_THRESHOLDS = ("conserve_at", "wrap_up_at")
# A ceiling's own key counts too, in case the section's name is the very mistake.
_HARD_LIMITS = r"(?i)\b(ceilings?|scopes?|(session|subagent|tool)_usd)\b"


class Resolution:
    __slots__ = ("policy", "errors", "notes", "refuse", "valid")

    def __init__(
        self,
        policy: Policy,
        errors: list[str],
        notes: list[str],
        refuse: bool,
        valid: dict[str, Contents],
    ) -> None:
        self.policy = policy
        self.errors = errors  # one for each broken layer
        self.notes = notes  # what a layer asked for and did not get
        self.refuse = refuse  # a broken layer may have been meant to set a hard limit
        self.valid = valid  # each layer's last valid contents, for the next `resolve`


def parse(layer: Layer) -> Contents:
    """The keys that one layer sets, validated."""
    from orstrum.policy.text import read
    from orstrum.policy.validate import validate

    try:
        if layer.unreadable:
            raise OrstrumError(f"it cannot be read: {layer.unreadable}. Fix it or remove it.")
        if len(layer.data) > MAX_BYTES:
            raise OrstrumError(f"it is larger than {MAX_BYTES // 1024} KB. Shorten it.")
        return validate(read(_text(layer)))
    except OrstrumError as error:
        raise OrstrumError(f"{_name(layer)}: {error}") from None


def resolve(layers: Sequence[Layer], last_valid: Mapping[str, Contents]) -> Resolution:
    """Lay the layers over the defaults, earliest first. A broken one gives way to `last_valid`."""
    contents: dict[Layer, Contents] = {}
    errors: dict[Layer, str] = {}
    for layer in layers:
        try:
            contents[layer] = parse(layer)
        except OrstrumError as error:
            errors[layer] = str(error)
            contents[layer] = last_valid.get(layer.name, {})

    policy, notes = _combine(contents)
    while policy["week"]["conserve_at"] > policy["week"]["wrap_up_at"]:
        layer = next(layer for layer in reversed(layers) if _thresholds(contents[layer]))
        if layer in errors:
            # Its old thresholds clash as well. Its limits must outlive them.
            week = contents[layer]["week"]
            rest = {key: value for key, value in week.items() if key not in _THRESHOLDS}
            contents[layer] = {**contents[layer], "week": rest}
        else:
            errors[layer] = _out_of_order(layer, contents[layer], policy)
            contents[layer] = last_valid.get(layer.name, {})
        policy, notes = _combine(contents)

    valid = {layer.name: contents[layer] for layer in layers if layer not in errors}
    valid |= {layer.name: last_valid[layer.name] for layer in errors if layer.name in last_valid}
    refuse = any(re.search(_HARD_LIMITS, _text(layer)) for layer in errors)
    messages = [errors[layer] for layer in layers if layer in errors]
    return Resolution(policy, messages, notes, refuse, valid)


def _combine(layers: dict[Layer, Contents]) -> tuple[Policy, list[str]]:
    taken: list[Contents] = []
    own: Contents = {}
    notes: list[str] = []
    for layer, contents in layers.items():
        if layer.repository:
            if any(contents.get("prices", {}).values()):
                notes.append(
                    f"{_name(layer)}: prices is ignored, as a repository cannot set it. "
                    "Move it to your own policy."
                )
            contents, loosened = restrain(contents, own)
            if loosened:
                notes.append(
                    f"{_name(layer)}: your own policy still holds for {', '.join(loosened)}, "
                    "as a repository can only tighten it."
                )
        else:
            own = overlay(own, contents)
        taken.append(contents)
    return over_defaults(taken), notes


def _thresholds(contents: Contents) -> list[str]:
    return [key for key in _THRESHOLDS if key in contents.get("week", {})]


def _out_of_order(layer: Layer, contents: Contents, policy: Policy) -> str:
    week = policy["week"]
    inherited = [key for key in _THRESHOLDS if key not in _thresholds(contents)]
    return (
        f"{_name(layer)}: week.conserve_at ({week['conserve_at']}) is above week.wrap_up_at "
        f"({week['wrap_up_at']}). Lower the first or raise the second"
        + (f"; {inherited[0]} is inherited, so you can set it here too." if inherited else ".")
    )


def _text(layer: Layer) -> str:
    return layer.data.decode(json.detect_encoding(layer.data), errors="replace")


def _name(layer: Layer) -> str:
    return plain(layer.name, 400)
