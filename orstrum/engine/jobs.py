"""Work that is too slow for a hook, run in a process of its own."""

from __future__ import annotations

import os
import sys

from orstrum import paths

# The child finds the packages where this process did, as hooks/launch has it do.
PROGRAM = "import sys; sys.path += sys.argv[1].split(':'); from {} import main; main(*sys.argv[2:])"


def command(module: str, *arguments: str) -> list[str]:
    """The command line that runs `module.main(*arguments)`."""
    path = ":".join([os.path.dirname(paths.PACKAGE), *sys.path])
    return [
        sys.executable,
        "-I",
        "-S",
        "-X",
        "utf8",
        "-c",
        PROGRAM.format(module),
        path,
        *arguments,
    ]


def start(module: str, *arguments: str, wait_seconds: float = 0) -> None:
    """Run a job detached, so that it outlives the hook if it takes longer than the wait."""
    import subprocess

    # An inherited pipe would hold the host up until the child ends.
    child = subprocess.Popen(
        command(module, *arguments),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    if wait_seconds:
        from contextlib import suppress

        with suppress(subprocess.TimeoutExpired):
            child.wait(wait_seconds)
