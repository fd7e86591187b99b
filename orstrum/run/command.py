"""A command and its descendants, run so that they cannot tell that anything stands above them."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import NoReturn

import psutil
from psutil import Process

from orstrum import paths, processes

with suppress(ImportError):  # `orstrum --help` loads every command, on Windows too
    import resource
    import termios

PASSED_SIGNALS = ("INT", "TERM", "HUP", "QUIT", "USR1", "USR2")
POLL_SECONDS = 0.1
KILL_AFTER_SECONDS = 10
WITNESS_SECONDS = 0.2
_PR_SET_CHILD_SUBREAPER = 36


class Command:
    """The command shares this process's streams, terminal and process group."""

    def __init__(self, words: Sequence[str], variables: Mapping[str, str]) -> None:
        self.exit_code: int | None = None  # negative where a signal has ended it
        self._signals: SimpleQueue[int] = SimpleQueue()
        self._descendants: dict[int, Process] = {}
        self._looked_at = set(psutil.pids())
        self._terminal = termios.tcgetattr(0) if os.isatty(0) else None
        if sys.platform == "linux":  # a detached process then stays a descendant
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        for name in PASSED_SIGNALS:
            number = signal.Signals[f"SIG{name}"]
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda number, _: self._signals.put(number))
        self._witness = _start_witness()
        # Python ignores these two, and the command must not inherit that.
        defaults = (signal.SIGPIPE, signal.SIGXFSZ)
        self.pid = os.posix_spawnp(words[0], list(words), variables, setsigdef=defaults)

    def wait_briefly(self) -> None:
        time.sleep(POLL_SECONDS)
        while not self._signals.empty():
            self._pass_on(self._signals.get())
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.pid:
                    self.exit_code = os.waitstatus_to_exitcode(ended[1])

    def descendants(self) -> list[Process]:
        """The command's living processes, parents first, without Orstrum's own helpers."""
        self._notice_new_processes()
        helpers = {self._witness.pid}
        found = []
        for process in self._descendants.values():
            with suppress(psutil.Error):
                # The server, above all, also answers sessions that are not this run's.
                is_helper = paths.is_python_command(processes.arguments(process))
                if is_helper or helpers & {process.pid, process.ppid()}:
                    helpers.add(process.pid)
                elif process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def end(self) -> None:
        """Ask every process to end, and kill those that are still there ten seconds later."""
        kill_at = time.monotonic() + KILL_AFTER_SECONDS
        self._send(signal.SIGTERM)
        while self.descendants() and time.monotonic() < kill_at:
            self.wait_briefly()
        while self._send(signal.SIGKILL) and time.monotonic() < kill_at + KILL_AFTER_SECONDS:
            self.wait_briefly()
        if self._terminal:  # a program that was killed has not put the terminal back
            with suppress(termios.error):
                if os.tcgetpgrp(0) == os.getpgrp():
                    termios.tcsetattr(0, termios.TCSANOW, self._terminal)

    def _send(self, number: int) -> bool:
        """Signal every process, and say whether there was any."""
        sent = False
        for process in self.descendants():
            with suppress(psutil.Error):
                process.send_signal(number)
                sent = True
        return sent

    def _pass_on(self, number: int) -> None:
        """Ctrl-C reaches the whole process group, so the command must not get it a second time."""
        try:
            self._witness.wait(WITNESS_SECONDS)
        except subprocess.TimeoutExpired:
            if self.exit_code is None:
                os.kill(self.pid, number)
        else:
            self._witness.communicate()
            self._witness = _start_witness()

    def _notice_new_processes(self) -> None:
        """Look at each process on the machine only once, since this goes on all night."""
        pids = set(psutil.pids())
        parents = {}
        for pid in pids - self._looked_at:
            with suppress(psutil.Error):
                process = Process(pid)
                parents[process] = process.ppid()
        self._looked_at = pids
        while children := [each for each, parent in parents.items() if self._is_ours(parent)]:
            for child in children:
                self._descendants[child.pid] = child
                del parents[child]
        self._descendants = {pid: each for pid, each in self._descendants.items() if pid in pids}

    def _is_ours(self, pid: int) -> bool:
        return pid == os.getpid() or pid in self._descendants


def exit_like(exit_code: int) -> NoReturn:
    """End as the command did. A shell's loop stops at Ctrl-C only if its job dies of that."""
    if exit_code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-exit_code, signal.SIG_DFL)
        os.kill(os.getpid(), -exit_code)
        exit_code = 128 - exit_code  # a container's first process outlives its own signal
    raise SystemExit(exit_code)


def _start_witness() -> "subprocess.Popen[bytes]":
    """A process that ends at a signal for the whole group, and so tells those from the others."""
    script = f"trap exit {' '.join(PASSED_SIGNALS)}; read line"
    return subprocess.Popen(
        ["/bin/sh", "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
