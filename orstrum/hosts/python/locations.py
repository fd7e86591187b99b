"""A guard draws on no plan and has no directory, so all guards share one account."""

from orstrum.invocation import Invocation

ACCOUNT = "python"


def config_dir(caller: Invocation) -> str:
    return ACCOUNT
