"""A run's command and its descendants, which are the only processes that a run may end."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import psutil
from psutil import Process

from orstrum import paths, processes
from orstrum.posix.child import Child

POLL_SECONDS = 0.1
KILL_AFTER_SECONDS = 10


class Command:
    def __init__(self, words: Sequence[str], variables: Mapping[str, str]) -> None:
        self._descendants: dict[int, Process] = {}
        self._helpers: set[Process] = set()
        self._known_pids = set(psutil.pids())
        self._child = Child(words, variables)

    @property
    def exit_code(self) -> int | None:
        """None while the command runs, and negative if a signal has ended it."""
        return self._child.exit_code

    def wait_briefly(self) -> None:
        time.sleep(POLL_SECONDS)
        self._child.poll()

    def descendants(self) -> list[Process]:
        """The command's living processes, parents first, without Orstrum's own helpers."""
        self._notice_new_processes()
        found = []
        for process in self._descendants.values():
            with suppress(psutil.Error):
                if self._is_helper(process):
                    self._helpers.add(process)
                elif process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def end(self) -> None:
        """Ask every process to end, and kill those that are still there ten seconds later."""
        kill_at = time.monotonic() + KILL_AFTER_SECONDS
        give_up_at = kill_at + KILL_AFTER_SECONDS
        self._signal_all(Process.terminate)
        while self.descendants() and time.monotonic() < kill_at:
            self.wait_briefly()
        while self._signal_all(Process.kill) and time.monotonic() < give_up_at:
            self.wait_briefly()
        self._child.restore_terminal()

    def _signal_all(self, send: Callable[[Process], None]) -> bool:
        """Signal every process, and say whether there was any."""
        sent = False
        for process in self.descendants():
            with suppress(psutil.Error):
                send(process)
                sent = True
        return sent

    def _is_helper(self, process: Process) -> bool:
        """Whether this is Orstrum's own process, or was started by one.

        The server and `notify.command` can start under a run, but they serve other sessions too.
        """
        return (
            process in self._helpers
            or process.pid == self._child.witness.pid
            or self._descendants.get(process.ppid()) in self._helpers
            or paths.is_python_command(processes.arguments(process))
        )

    def _notice_new_processes(self) -> None:
        """Look at each process on the machine only once, since this goes on all night."""
        pids = set(psutil.pids())
        parent_pids = {}
        for pid in pids - self._known_pids:
            with suppress(psutil.Error):
                process = Process(pid)
                parent_pids[process] = process.ppid()
        self._known_pids = pids
        while children := [each for each, pid in parent_pids.items() if self._is_ours(pid)]:
            for child in children:
                self._descendants[child.pid] = child
                del parent_pids[child]
        for pid in self._descendants.keys() - pids:
            self._helpers.discard(self._descendants.pop(pid))

    def _is_ours(self, pid: int) -> bool:
        if pid == os.getpid():
            return True
        # While the run was suspended, a descendant's id may have passed to a stranger.
        descendant = self._descendants.get(pid)
        return descendant is not None and not _has_lost_its_id(descendant)


def _has_lost_its_id(process: Process) -> bool:
    try:
        return Process(process.pid) != process
    except psutil.Error:
        return False
