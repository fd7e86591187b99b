"""Where Gemini CLI keeps its settings and its history."""

import os

from orstrum.hosts.common.folders import Unreadable
from orstrum.invocation import Invocation


def config_dir(caller: Invocation) -> str:
    return caller.absolute(os.path.join(caller.get("GEMINI_CLI_HOME") or caller.home, ".gemini"))


def other_config_dirs(caller: Invocation, unreadable: Unreadable) -> list[str]:
    return [os.path.join(caller.home, ".cache", ".gemini")]  # used inside the macOS sandbox
