"""An interactive program in a private tmux server."""

import re
import shlex
import shutil
import subprocess
import tempfile
from contextlib import suppress

import psutil
import pytest

from tests.support.cli import eventually
from tests.support.servers import is_running

# The hint that each host shows during a turn.
BUSY = re.compile(r"esc (to )?interrupt|\(esc to cancel|esc cancel", re.IGNORECASE)


class Terminal:
    def __init__(self, argv, cwd, env):
        if not shutil.which("tmux"):
            pytest.skip("tmux is not installed")
        self.folder = tempfile.TemporaryDirectory(dir="/tmp")  # a socket's path must be short
        self.cwd = cwd
        self.env = env
        size = ("-x", "200", "-y", "60")
        command = shlex.join(map(str, argv))
        self.pid = int(self._tmux("new-session", "-dP", "-F#{pane_pid}", *size, command))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        """Close the window, and let the program run its last hooks before the test goes on."""
        self._tmux("kill-server")
        self.folder.cleanup()
        try:
            eventually(lambda: not is_running(self.pid))
        except AssertionError:
            with suppress(psutil.Error):
                psutil.Process(self.pid).kill()
            raise

    @property
    def screen(self):
        """The window, with what has scrolled out of it."""
        return self._tmux("capture-pane", "-p", "-J", "-S", "-500")

    def send(self, text):
        """Type a line once no turn is under way, and submit it."""
        self.await_rest()
        self.press("C-u")  # a refused prompt is put back into the input box
        self._tmux("send-keys", "-l", text)
        last_letters = "".join(text.split())[-20:]
        self._await(lambda: self._before_cursor().endswith(last_letters), f"{text!r} to be typed")
        # A host takes an Enter that closely follows a letter for part of a paste.
        self.press("End", "Enter")

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def confirm(self, question):
        """Take a dialog's first choice. A dialog ignores the keys that come just after it opens."""

        def is_answered():
            is_open = question in _unwrapped(self._tmux("capture-pane", "-p", "-J"))
            if is_open:
                self.press("Enter")
            return not is_open

        self.wait(question)
        self._await(is_answered, f"{question!r} to be answered")

    def wait(self, text, *, count=1):
        """Wait for text, however the screen wraps it."""
        self._await(lambda: _unwrapped(self.screen).count(text) >= count, f"{count} of {text!r}")

    def await_rest(self):
        self._await(lambda: not BUSY.search(self._tmux("capture-pane", "-p")), "the turn to end")

    def _await(self, condition, subject):
        try:
            eventually(condition)
        except AssertionError:
            raise AssertionError(f"Waited in vain for {subject}:\n{self.screen}") from None

    def _before_cursor(self):
        """All that stands before the cursor, without spaces."""
        shown = self._tmux("display", "-p", "#{cursor_x} #{cursor_y}", ";", "capture-pane", "-p")
        cursor, *rows = shown.split("\n")
        column, row = map(int, cursor.split())
        return "".join("".join([*rows[:row], rows[row][:column]]).split())

    def _tmux(self, *words):
        command = ["tmux", "-u", "-S", f"{self.folder.name}/socket", "-f", "/dev/null", *words]
        done = subprocess.run(command, cwd=self.cwd, env=self.env, capture_output=True, text=True)
        return done.stdout


def _unwrapped(text):
    return " ".join(text.split())
