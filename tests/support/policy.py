"""Every policy key by its dotted name, with its default."""

from orstrum.core.model.policy_keys import Section
from orstrum.policy.presets import preset


def flattened(model, prefix=""):
    for name, value in model:
        if isinstance(value, Section):
            yield from flattened(value, f"{prefix}{name}.")
        elif prefix and not prefix.startswith("system."):
            yield prefix + name, model.model_dump(mode="json")[name]


DEFAULTS = dict(flattened(preset("default")))
