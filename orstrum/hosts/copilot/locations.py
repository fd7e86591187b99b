"""Where Copilot CLI keeps its settings and its history."""

from orstrum.hosts.common.folders import Unreadable
from orstrum.invocation import Invocation


def config_dir(caller: Invocation) -> str:
    return caller.absolute(caller.get("COPILOT_HOME") or caller.expand("~/.copilot"))


def other_config_dirs(caller: Invocation, unreadable: Unreadable) -> list[str]:
    return []
