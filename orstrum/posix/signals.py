"""What Orstrum does with POSIX signals. The thin client must not wait for this module to load."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def unsuspended() -> Iterator[None]:
    """Put off Ctrl-Z while a lock is held, since every session would wait for that lock."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def kill_group(leader: int) -> None:
    os.killpg(leader, signal.SIGKILL)
