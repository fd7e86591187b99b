"""Sharing work among forked processes, with its results in order and few of them in memory."""

from __future__ import annotations

import fcntl
import os
import pickle
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, BinaryIO, NoReturn, TypeVar

from orstrum.errors import OrstrumError

Job = TypeVar("Job")
Result = TypeVar("Result")

MAX_WORKERS = 4  # more would only wait for the one process that writes
NICENESS = 10  # the parent is the slowest stage, and should have a core to itself
PIPE_BYTES = 2**20  # how far a worker can run ahead


@contextmanager
def results(
    work: Callable[[Job], Iterator[Result]], jobs: Sequence[Job], weights: Sequence[int]
) -> Iterator[Iterator[Result]]:
    """Everything that `work` yields for each job in turn. The workers start at once.

    A process pool would hold each job's results whole, and its idle workers outlive a killed
    parent. These end at their next write.
    """
    loads = [0] * min(os.cpu_count() or 1, MAX_WORKERS, len(jobs))
    owners = []
    for weight in weights:
        owners.append(loads.index(min(loads)))
        loads[owners[-1]] += weight
    pipes: list[BinaryIO] = []
    children = []
    try:
        for worker in range(len(loads)):
            reading, writing = os.pipe()
            with suppress(AttributeError, OSError):  # only Linux can
                fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            pipes.append(os.fdopen(reading, "rb"))
            if (child := os.fork()) == 0:
                own = [job for job, owner in zip(jobs, owners, strict=True) if owner == worker]
                _serve(work, own, writing, pipes)
            children.append(child)
            os.close(writing)
        yield chain.from_iterable(_receive(pipes[owner]) for owner in owners)
    finally:
        for child in children:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
        for pipe in pipes:
            pipe.close()


def _serve(
    work: Callable[[Job], Iterator[Result]], jobs: list[Job], writing: int, others: list[BinaryIO]
) -> NoReturn:
    try:
        os.nice(NICENESS)
        for other in others:
            other.close()
        with open(writing, "wb") as pipe:
            try:
                for job in jobs:
                    for result in work(job):
                        pickle.dump(result, pipe)
                    pickle.dump(None, pipe)
                    pipe.flush()
            except Exception as error:
                pickle.dump(error, pipe)
    finally:
        os._exit(0)  # closing the parent's database or lock from here would harm it


def _receive(pipe: BinaryIO) -> Iterator[Any]:
    try:
        while (result := pickle.load(pipe)) is not None:
            if isinstance(result, Exception):
                raise result
            yield result
    except (EOFError, pickle.UnpicklingError):
        raise OrstrumError("A worker process was killed. Run this again to carry on.") from None
