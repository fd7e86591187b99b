"""Work that runs in a process of its own, apart from the caller's terminal and signals."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from orstrum import paths
from orstrum.errors import OrstrumError

Result = TypeVar("Result")
Progress = Callable[[float], None]


@dataclass(frozen=True)
class Job:
    module: str
    arguments: tuple[str, ...]


@dataclass(frozen=True)
class Outcome:
    result: object = None
    error: Exception | None = None


def start(module: str, *arguments: str, wait_seconds: float = 0) -> None:
    """Run a job detached, so that it outlives the hook if it takes longer than the wait."""
    # An inherited pipe would hold the host up until the child ends.
    child = subprocess.Popen(
        paths.python_command(module, *arguments),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    with suppress(subprocess.TimeoutExpired):
        child.wait(wait_seconds)


def run(job: Callable[[Progress], Result], progress: Progress | None = None) -> Result:
    """Call `job` in another process, and return its result or raise its error.

    A command writes at length through this. If the user suspended a process that held the
    database's write lock, every session would wait. The job and its result must pickle.
    """
    with subprocess.Popen(
        paths.python_command(__name__),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as child:
        assert child.stdin and child.stdout
        try:
            pickle.dump(job, child.stdin)
            child.stdin.close()
            while not isinstance(message := pickle.load(child.stdout), Outcome):
                if progress:
                    progress(message)
        except EOFError:
            raise OrstrumError("The work was ended from outside. Run this again.") from None
        finally:
            child.terminate()
    if message.error:
        raise message.error
    return cast(Result, message.result)


def main() -> None:
    """The other end of `run`."""
    job: Callable[[Progress], Any] = pickle.load(sys.stdin.buffer)
    reported = -1

    def report(share: float) -> None:
        # A hundred messages fit in the pipe, so a suspended reader never holds the job up.
        nonlocal reported
        if int(share * 100) > reported:
            reported = int(share * 100)
            os.write(sys.stdout.fileno(), pickle.dumps(share))

    try:
        outcome = Outcome(result=job(report))
    except Exception as error:
        outcome = Outcome(error=error)
    pickle.dump(outcome, sys.stdout.buffer)
    sys.stdout.flush()
