"""An interactive program in a private tmux server."""

import shlex
import shutil
import subprocess
import tempfile
import time

import pytest


class Terminal:
    def __init__(self, argv, cwd, env):
        if not shutil.which("tmux"):
            pytest.skip("tmux is not installed")
        self.folder = tempfile.TemporaryDirectory(dir="/tmp")  # a socket's path must be short
        self.cwd, self.env = cwd, env
        self._tmux("new-session", "-d", "-x", "200", "-y", "60", shlex.join(map(str, argv)))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._tmux("kill-server")
        self.folder.cleanup()

    @property
    def screen(self):
        return self._tmux("capture-pane", "-p", "-J", "-S", "-500")

    def send(self, text):
        self.press("C-u")  # a refused prompt is put back into the input box
        self._tmux("send-keys", "-l", text)
        time.sleep(0.7)  # sooner, Enter would count as part of a paste
        self.press("Enter")

    def press(self, key):
        self._tmux("send-keys", key)

    def wait(self, text, *, count=1, seconds=60):
        """Wait for text, however the screen wraps it."""
        deadline = time.monotonic() + seconds
        while " ".join(self.screen.split()).count(text) < count:
            assert time.monotonic() < deadline, f"{text!r} never showed:\n{self.screen}"
            time.sleep(0.1)

    def _tmux(self, *words):
        command = ["tmux", "-u", "-S", f"{self.folder.name}/socket", "-f", "/dev/null", *words]
        done = subprocess.run(command, cwd=self.cwd, env=self.env, capture_output=True, text=True)
        return done.stdout
