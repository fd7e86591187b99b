"""Orstrum for the Claude Agent SDK: `ClaudeAgentOptions(plugins=[plugin()])`.

The SDK runs Claude Code, so it needs no `Guard`. It loads the same plugin as any other session.
"""

import sys
from pathlib import Path
from typing import Literal, TypedDict

from orstrum import paths
from orstrum.core.model.digest import digest
from orstrum.hosts.claude import setup
from orstrum.hosts.install import launcher, settings
from orstrum.invocation import Invocation


class LocalPlugin(TypedDict):
    type: Literal["local"]
    path: str


def plugin() -> LocalPlugin:
    """Write a copy of the plugin that runs this Python, and return its entry for `plugins`."""
    folder = Path(Invocation.current().install_dir, "sdk", digest(sys.executable), "orstrum")
    launcher.install(folder / "hooks")
    for name in setup.FILES:
        settings.replace(folder / name, Path(paths.data_path(name)).read_bytes(), 0o644)
    return {"type": "local", "path": str(folder)}
