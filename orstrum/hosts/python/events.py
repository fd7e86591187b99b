"""A guard calls the engine itself, so there is nothing to translate."""

from orstrum.core.model.traits import Traits
from orstrum.invocation import Invocation

TRAITS = Traits("python")
ACCOUNT = "python"


def config_dir(caller: Invocation) -> str:
    """A guard draws on no plan and has no directory, so all guards share one account."""
    return ACCOUNT
