"""Markers, by which hooks/limited knows where a limit is set when Python cannot tell it.

A marker is a copy of a valid policy file, at that file's path within the markers' folder. Its name
ends in ".closed" if a fault must end the turn under that file, and otherwise in ".open". Since it
is a copy, it stops applying as soon as the file is edited or removed.
"""

from __future__ import annotations

import subprocess
from contextlib import suppress
from pathlib import Path

from orstrum import paths
from orstrum.invocation import Invocation
from orstrum.policy import discover, layers
from orstrum.store import files


def leave(directory: str, caller: Invocation) -> None:
    """Mark each policy file that applies in this directory."""
    found = discover.layers(discover.here(directory, caller))
    in_files = [layer for layer in found if Path(layer.name).is_absolute()]
    fail_closed = layers.resolve(in_files, {}).policy.ceilings.fail_closed
    for layer in in_files:
        alone = layers.resolve([layer], {})
        if alone.errors:  # it may be a link to some other file, which must not be copied
            continue
        limits = alone.policy.has_hard_limit
        with suppress(OSError):  # hooks/limited can do without a marker
            _write(layer.name, layer.data, closed=limits and fail_closed)


def limited(directory: str, caller: Invocation) -> bool:
    """Whether a fault must end a turn in this directory, judged without the policy reader."""
    command = ["/bin/sh", paths.data_path("hooks", "limited"), directory]
    done = subprocess.run(command, env=caller.variables, capture_output=True, check=False)
    return done.returncode == 0


def _write(policy_file: str, data: bytes, *, closed: bool) -> None:
    state = Path(paths.state_dir())
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    stem = f"{state}/markers{policy_file}"
    Path(f"{stem}.open" if closed else f"{stem}.closed").unlink(missing_ok=True)
    files.write(Path(f"{stem}.closed" if closed else f"{stem}.open"), data)
