"""Work in forked processes, which start at once since they have nothing to import.

Only a process with one thread may use this. The server starts a job instead.
"""

import heapq
import math
import os
import pickle
import signal
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from operator import itemgetter
from typing import Any, BinaryIO, NoReturn, TypeVar, cast

from msgspec import Struct

from orstrum import posix
from orstrum.errors import OrstrumError

Job = TypeVar("Job")
Result = TypeVar("Result")
Progress = Callable[[float], None]  # hears the share that is done

MAX_WORKERS = 4  # more would only wait for the one process that writes
NICENESS = 19  # the parent is the slowest stage, and should have a core to itself
TICKETS = 2048  # of two bytes each, so that they fit in any pipe
PIPE_BYTES = 2**20  # how far a worker can run ahead
BUFFER_BYTES = 2**14  # most results are small, and each write would wake the parent


class _Finished(Struct, frozen=True):
    result: object


def apart(job: Callable[[Progress], Result], progress: Progress) -> Result:
    """Call `job` in a process that the terminal's signals do not reach.

    A command writes at length through this. If the user suspended a process that held the
    database's write lock, every session would wait.
    """

    def run(pipe: BinaryIO) -> None:
        os.setsid()
        reported = -1

        def report(share: float) -> None:
            # A hundred messages fit in the pipe, so a suspended reader never holds the job up.
            nonlocal reported
            if int(share * 100) > reported:
                reported = int(share * 100)
                _send(share, pipe)

        _send(_Finished(job(report)), pipe)

    with _child(run, []) as pipe:
        while not isinstance(message := _next_message(pipe), _Finished):
            progress(message)
    return cast(Result, message.result)


@contextmanager
def meanwhile(job: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Start `job` on another core. The block gets a function that waits for its result."""

    def result() -> Result:
        with suppress(Exception):
            return cast(Result, _next_message(pipe))
        return job()  # an error that has come through the pipe would lack its traceback

    with _child(lambda pipe: _send(job(), pipe), []) as pipe:
        yield result


@contextmanager
def results(
    work: Callable[[Job], Iterator[Result]], jobs: Sequence[Job]
) -> Iterator[Iterator[Result]]:
    """Everything that `work` yields for each job in turn. The workers start at once.

    A process pool would hold each job's results whole, and its idle workers outlive a killed
    parent. These end at their next write.
    """
    pipes: list[BinaryIO] = []
    with _tickets() as tickets, ExitStack() as children:
        for _ in range(min(os.cpu_count() or 1, MAX_WORKERS, len(jobs))):
            pipes.append(children.enter_context(_child(partial(_work, work, jobs, tickets), pipes)))
        of_each_worker = [iter(partial(_next_message, pipe), None) for pipe in pipes]
        yield (result for _, result in heapq.merge(*of_each_worker, key=itemgetter(0)))


def _tickets() -> BinaryIO:
    """A pipe that gives each number to one worker, so that the one with more time does more."""
    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        pipe.write(array("H", range(TICKETS)))
    return open(reading, "rb", buffering=0)


def _work(
    work: Callable[[Job], Iterator[Result]], jobs: Sequence[Job], tickets: BinaryIO, pipe: BinaryIO
) -> None:
    """Send each result with the number of its ticket, and then None."""
    os.nice(NICENESS)
    share = math.ceil(len(jobs) / TICKETS)
    while ticket := tickets.read(2):
        (number,) = array("H", ticket)
        for job in jobs[number * share : (number + 1) * share]:
            for result in work(job):
                pickle.dump((number, result), pipe)
    pickle.dump(None, pipe)


@contextmanager
def _child(run: Callable[[BinaryIO], None], siblings: list[BinaryIO]) -> Iterator[BinaryIO]:
    """The reading end of a pipe that `run` writes to in a child, which ends with this block."""
    reading, writing = os.pipe()
    posix.widen_pipe(writing, PIPE_BYTES)
    with open(reading, "rb", buffering=BUFFER_BYTES) as pipe:
        child = os.fork()
        if child == 0:
            _be_child(run, writing, [pipe, *siblings])
        os.close(writing)
        try:
            yield pipe
        finally:
            # Where this program was started with SIGCHLD ignored, a child that has ended is gone.
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def _be_child(run: Callable[[BinaryIO], None], writing: int, unused: list[BinaryIO]) -> NoReturn:
    try:
        for each in unused:  # or else no write would fail once the parent has gone
            each.close()
        with open(writing, "wb", buffering=BUFFER_BYTES) as pipe:
            try:
                run(pipe)
            except Exception as error:
                _send(error, pipe)
    finally:
        os._exit(0)  # closing the parent's database or lock from here would harm it


def _send(message: object, pipe: BinaryIO) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _next_message(pipe: BinaryIO) -> Any:
    try:
        message = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        raise OrstrumError("A worker process was killed. Run this again to carry on.") from None
    if isinstance(message, Exception):
        raise message
    return message
