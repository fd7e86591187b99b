"""The job that runs `notify.command`, and what `doctor` learns from it."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from orstrum import paths
from orstrum.core.model.text import clock, plain
from orstrum.hosts.install.checks import Check
from orstrum.invocation import Invocation
from orstrum.posix import signals
from orstrum.store import files

HANGING_SECONDS = 5  # from then on, `doctor` reports a command that is still running
KILL_SECONDS = 60
FIX = "Mend notify.command in your policy. The next notification that succeeds clears this."


def main(notification: str, *command: str) -> None:
    """Run the command, and leave word for `doctor` if that goes wrong."""
    caller = Invocation.current()
    try:
        process = subprocess.Popen(
            [caller.expand(command[0]), *command[1:]],
            stdin=subprocess.PIPE,
            cwd=caller.home,  # so that a relative path never names a repository's file
            start_new_session=True,
        )
    except OSError as error:
        _note(command, f"could not be started: {error.strerror}")
        return
    try:
        process.communicate(f"{notification}\n".encode(), HANGING_SECONDS)
    except subprocess.TimeoutExpired:
        _note(command, f"hung: it had not ended after {HANGING_SECONDS} seconds")
        try:
            process.wait(KILL_SECONDS)
        except subprocess.TimeoutExpired:
            signals.kill_group(process.pid)
            return
    if process.returncode:
        _note(command, f"failed with exit code {process.returncode}")
    else:
        _failure_file().unlink(missing_ok=True)


def check(command: Sequence[str], caller: Invocation) -> Check:
    program = plain(command[0], 300)
    with suppress(OSError, ValueError):
        failure = json.loads(_failure_file().read_bytes())
        if failure["command"] == list(command):
            when = clock(failure["at"], time.time(), caller.zone)
            return Check("notify", f"at {when}, {program} {failure['problem']}", FIX)
    path = caller.expand(command[0])
    if not shutil.which(os.path.join(caller.home, path) if os.sep in path else path):
        fix = "Give notify.command the full path of a program, and each argument by itself."
        return Check("notify", f"{program} is not a program that can be run", fix)
    return Check("notify", f"notify.command runs {program}")


def _note(command: Sequence[str], problem: str) -> None:
    failure = {"at": time.time(), "command": command, "problem": problem}
    files.write(_failure_file(), json.dumps(failure).encode())


def _failure_file() -> Path:
    return Path(paths.state_dir(), "notify-failure.json")
