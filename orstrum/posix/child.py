"""A child process that runs as if nothing stood between it and the user's shell."""

import ctypes
import errno
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import NoReturn

with suppress(ImportError):  # the command line must load on Windows too
    import resource
    import termios

PASSED_SIGNALS = ("INT", "TERM", "HUP", "QUIT", "USR1", "USR2", "ALRM")
WITNESS_SECONDS = 0.2  # how long a signal may take to end the witness
_PR_SET_CHILD_SUBREAPER = 36


class Child:
    """The child shares this process's streams, terminal and process group.

    A signal for this process alone is passed on to the child. A signal for the whole group, such
    as Ctrl-C, has reached the child already. To tell the two apart, an idle shell waits in the
    same group. It is called the witness, and only a signal for the group ends it.
    """

    def __init__(self, words: Sequence[str], variables: Mapping[str, str]) -> None:
        self.exit_code: int | None = None  # negative if a signal has ended the child
        self._signals: SimpleQueue[int] = SimpleQueue()
        self._terminal = termios.tcgetattr(0) if os.isatty(0) else None
        _adopt_orphans()
        # A parent that ignores this signal passes that on, and no exit code would ever come.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for name in PASSED_SIGNALS:
            number = signal.Signals[f"SIG{name}"]
            if signal.getsignal(number) != signal.SIG_IGN:  # nohup's choice stands
                signal.signal(number, lambda number, _: self._signals.put(number))
        self.witness = _start_witness()
        self.pid = _spawn(words, variables)

    def poll(self) -> None:
        """Pass on the signals that have come, and collect every process that has ended."""
        if not self._signals.empty():
            self._pass_signals_on()
        with suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if pid == 0:
                    break
                if pid == self.pid:
                    self.exit_code = os.waitstatus_to_exitcode(status)

    def restore_terminal(self) -> None:
        """Undo the settings that a killed program has left, unless this is a background job."""
        with suppress(termios.error, OSError):  # the terminal may have gone
            if self._terminal and os.tcgetpgrp(0) == os.getpgrp():
                termios.tcsetattr(0, termios.TCSANOW, self._terminal)

    def _pass_signals_on(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.witness.wait(WITNESS_SECONDS)
        numbers = [self._signals.get() for _ in range(self._signals.qsize())]
        if self.witness.returncode is not None:
            self.witness.communicate()
            self.witness = _start_witness()
            # The witness ends only once, however often the user has pressed Ctrl-C.
            numbers = [number for number in numbers if number != numbers[0]]
        if self.exit_code is None:
            for number in numbers:
                with suppress(PermissionError):  # the child may have become another user's
                    os.kill(self.pid, number)


def exit_like(exit_code: int) -> NoReturn:
    """End as the child did. A shell's loop stops at Ctrl-C only if its job dies of that signal."""
    if exit_code >= 0:
        raise SystemExit(exit_code)
    number = -exit_code
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # SIGKILL has no handler to reset
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    raise SystemExit(128 + number)  # a container's first process outlives its own signal


def _adopt_orphans() -> None:
    """Keep a process that detaches itself among the descendants. Only Linux can."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _spawn(words: Sequence[str], variables: Mapping[str, str]) -> int:
    program, *arguments = words
    if not program:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    # Python ignores these two signals, and the child must not inherit that.
    defaults = (signal.SIGPIPE, signal.SIGXFSZ)
    try:
        return os.posix_spawnp(program, list(words), variables, setsigdef=defaults)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    # A shell runs a script that has no #! line, and so do env and nohup.
    script = ["/bin/sh", shutil.which(program) or program, *arguments]
    return os.posix_spawn(script[0], script, variables, setsigdef=defaults)


def _start_witness() -> "subprocess.Popen[bytes]":
    script = f"trap exit {' '.join(PASSED_SIGNALS)}; read line"
    return subprocess.Popen(
        ["/bin/sh", "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
