"""Codex's shared background process, in which the hooks of interactive sessions run.

The daemon keeps the environment of the launch that started it, and gives that to the hooks of
every later session. Neither a hook's payload nor its variables say that it runs there.
"""

import json
from pathlib import Path

from orstrum import processes
from orstrum.hosts.common.fields import table


def is_ancestor(config_dir: str, pid: int) -> bool:
    """Whether the process descends from the daemon, and so has the daemon's environment."""
    try:
        record = json.loads(Path(config_dir, "app-server-daemon/daemon.pid").read_bytes())
    except (OSError, ValueError):  # No daemon is running.
        return False
    return any(each.pid == table(record).get("pid") for each in processes.lineage(pid))
