"""Codex's shared background process, in which the hooks of interactive sessions run.

The daemon keeps the environment of the launch that started it, and gives that to the hooks of
every later session. Neither a hook's payload nor its variables say that it runs there.
"""

import json
import subprocess
from pathlib import Path

from orstrum.hosts.common.fields import table


def is_ancestor(config_dir: str, pid: int) -> bool:
    """Whether the process descends from the daemon, and so has the daemon's environment."""
    try:
        record = json.loads(Path(config_dir, "app-server-daemon/daemon.pid").read_bytes())
        parents = _parents()
    except (OSError, ValueError):  # No daemon is running.
        return False
    while pid in parents:
        pid = parents.pop(pid)
        if pid == table(record).get("pid"):
            return True
    return False


def _parents() -> dict[int, int]:
    """The parent of each process."""
    command = ["ps", "-A", "-o", "pid=", "-o", "ppid="]
    listing = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    pairs = (line.split() for line in listing.splitlines())
    return {int(pid): int(parent) for pid, parent in pairs}
