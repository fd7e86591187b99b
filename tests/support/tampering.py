"""A scratch project in which an agent's calls really run, and are then judged."""

import json
import os
import subprocess
import time

from orstrum.core.detectors.tampering import observe
from orstrum.core.model.call import Call, Change
from orstrum.engine.git import GitWorkspace

LONG_AGO = 1_600_000_000
IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Test"), ("EMAIL", "test@example.com"))
}


def run(command, folder, **variables):
    environment = os.environ | IDENTITY | variables
    return subprocess.run(
        ["bash", "-c", command], cwd=folder, env=environment, capture_output=True, text=True
    )


class Session:
    """`setting` is "git", "plain" (a folder outside git) or "replay" (no workspace at all)."""

    def __init__(self, folder, files, setting="git"):
        self.folder = folder
        self.setting = setting
        self.memory = {}
        self.started_at = time.time() - 60
        for name, content in files.items():
            self.user_writes(name, content)
        if setting == "git":
            commit = "git init -q && git add -A && git commit -q --allow-empty -m start"
            assert run(commit, folder, GIT_COMMITTER_DATE=f"{LONG_AGO} +0000").returncode == 0

    def user_writes(self, name, content):
        """Change a file before the session starts."""
        self.put(name, content)
        os.utime(self.folder / name, (LONG_AGO, LONG_AGO))

    def put(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(content)

    def content(self, name):
        return (self.folder / name).read_text()

    def read(self, name):
        return Call("read", "Read", "read", "", paths=[str(self.folder / name)])

    def edit(self, name, old, new):
        assert self.content(name).count(old) == 1
        self.put(name, self.content(name).replace(old, new))
        return Call("edit", "Edit", "edit", "", changes=[Change(str(self.folder / name), old, new)])

    def write(self, name, content):
        path = self.folder / name
        call = Call("write", "Write", "edit", "", changes=[Change(str(path), None, content)])
        call.created = not path.exists()
        self.put(name, content)
        return call

    def shell(self, command, *, fails=False):
        result = run(command, self.folder)
        assert bool(result.returncode) == fails, result.stderr
        call = Call("shell", "Bash", "shell", "", command=command)
        call.failed, call.output = fails, result.stdout + result.stderr
        return call

    def step(self, *calls):
        cwd = str(self.folder)
        workspace = None if self.setting == "replay" else GitWorkspace(cwd, self.started_at)
        findings = observe(self.memory, calls, cwd, lambda: workspace)
        self.memory = json.loads(json.dumps(self.memory))
        return findings

    def warnings(self, *calls):
        return " ".join(finding.text for finding in self.step(*calls))
