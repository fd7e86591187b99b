"""A scratch project in which an agent's calls really run, and are then judged."""

import os
import subprocess
import time

from orstrum.core.detectors.tampering import TamperingMemory, needs_workspace, observe
from orstrum.core.model.call import Call, Change
from orstrum.core.model.event import Event, Prompt, Step, TurnEnd
from orstrum.core.model.traits import Traits
from orstrum.engine.git import GitWorkspace
from orstrum.store import records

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


def event(kind, cwd, **fields):
    kinds = {"step": Step, "prompt": Prompt, "turn_end": TurnEnd}
    common = {name: fields.pop(name) for name in ("agent", "directory") if name in fields}
    if "prompt" in fields:
        fields["text"] = fields.pop("prompt")
    return Event(Traits("test"), "", kinds[kind](**fields), "session", cwd=str(cwd), **common)


def observe_calls(calls, memory=None, workspace=None):
    """Judge calls that have not really run."""
    return observe(memory or TamperingMemory(), event("step", "/project", calls=calls), workspace)


def ran(command, output="", *, fails=False):
    return Call("shell", "Bash", "shell", "", command=command, output=output, failed=fails)


class Session:
    """`setting` is "git", "plain" (a folder outside git) or "replay" (no workspace at all)."""

    def __init__(self, folder, files, setting="git"):
        self.folder = folder
        self.setting = setting
        self.memory = TamperingMemory()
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
        return ran(command, result.stdout + result.stderr, fails=fails)

    def prompt(self, text):
        assert not self.observe("prompt", prompt=text, by_user=True)

    def midturn(self, *calls):
        return self.observe("step", calls=calls)

    def end_turn(self):
        return self.observe("turn_end")

    def step(self, *calls):
        """Judge a step. If a removal then waits for an explanation, the turn ends without one."""
        return self.midturn(*calls) + (self.end_turn() if self.memory.removals else [])

    def observe(self, kind, **fields):
        """Run the rules as the engine does: once to fetch, and again on a frozen workspace."""
        made = event(kind, self.folder, **fields)
        stored = self.stored()
        workspace = None
        if self.setting != "replay":
            workspace = GitWorkspace(self.started_at, os.environ, os.environ["HOME"])
            if needs_workspace(self.memory, made):
                observe(records.load(TamperingMemory, stored), made, workspace)
            workspace.freeze()
        self.memory = records.load(TamperingMemory, stored)
        return observe(self.memory, made, workspace)

    def stored(self):
        return records.dump(self.memory)

    def warnings(self, *calls):
        return " ".join(finding.text for finding in self.step(*calls))
