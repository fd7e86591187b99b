"""Where Codex keeps its settings and its history."""

from orstrum.hosts.common.folders import Unreadable
from orstrum.invocation import Invocation


def config_dir(caller: Invocation) -> str:
    return caller.absolute(caller.get("CODEX_HOME") or caller.expand("~/.codex"))


def other_config_dirs(caller: Invocation, unreadable: Unreadable) -> list[str]:
    return []
