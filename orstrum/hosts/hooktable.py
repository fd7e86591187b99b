"""Installing into a host that lists its hooks, by event, in a JSON file."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from orstrum import hosts
from orstrum.errors import OrstrumError
from orstrum.hosts import launcher, settings
from orstrum.hosts.checks import Check
from orstrum.hosts.fields import table, tables, text
from orstrum.hosts.settings import Settings


@dataclass(frozen=True)
class HookTable:
    host: str
    programs: tuple[str, ...]
    roles: Mapping[str, str]  # the launcher's role for each event
    grouped: bool  # hooks stand in groups, as in Claude Code; if not, the file has a version
    endings: Mapping[str, str] = field(default_factory=dict)  # where `|| true` will not do
    extras: Mapping[str, str] = field(default_factory=dict)  # further keys of each hook
    comments: bool = False  # the host accepts them in this file

    @property
    def file(self) -> Path:
        return Path(hosts.hooks_file(self.host))

    def present(self) -> bool:
        folder = Path(hosts.events(self.host).config_dir())
        return folder.exists() or any(map(shutil.which, self.programs))

    def installed(self) -> bool:
        """A file that never names Orstrum is not parsed, and so is free to be broken."""
        if not settings.mentions(self.file, hosts.LAUNCHER):
            return False
        return any(map(_commands, table(settings.read(self.file).get("hooks")).values()))

    def command(self, event: str) -> str:
        """Keep this text as it is: Codex withdraws its approval of a command that changes.

        It succeeds even with the launcher gone, since hosts take a failure for a veto. The
        variable is cleared for a host that Claude Code has started, whose session is another.
        """
        words = shlex.join([str(launcher.shared() / "launch"), self.host, self.roles[event]])
        return f"CLAUDE_CODE_SESSION_ID= {words} {self.endings.get(event, '|| true')}"

    def install(self) -> list[str]:
        with settings.editing(self.file, comments=self.comments) as edited:
            if not self.grouped:
                edited.setdefault("version", 1)
            hooks = edited.setdefault("hooks", {})
            for event in self.roles:
                if not (isinstance(hooks, dict) and isinstance(hooks.setdefault(event, []), list)):
                    raise OrstrumError(
                        f"In {self.file}, hooks must be an object with a list for {event}."
                        f" {settings.ADVICE}"
                    )
            launcher.install(launcher.shared())
            # A hook that is right stays in its place, by which Codex remembers its approval.
            for event in self._outdated(edited):
                _remove(hooks[event])
                hook = {"type": "command", "command": self.command(event), **self.extras}
                hooks[event].append({"hooks": [hook]} if self.grouped else hook)
        return [f"Installed in {self.file}. It runs from the next session on."]

    def uninstall(self) -> list[str]:
        if not self.installed():
            return []
        with settings.editing(self.file) as edited:
            hooks, before = table(edited.get("hooks")), settings.original(self.file)
            for event, entries in list(hooks.items()):
                emptied = isinstance(entries, list) and _remove(entries) and not entries
                if emptied and table(before.get("hooks")).get(event) != []:
                    del hooks[event]
            if not hooks and "hooks" not in before:
                edited.pop("hooks", None)
            only_ours = {key: edited[key] for key in edited if key != "version"} == before
            if not self.grouped and "version" not in before and (only_ours or not hooks):
                edited.pop("version", None)
        return [f"Removed the hooks from {self.file}."]

    def checks(self) -> list[Check]:
        outdated = self._outdated(settings.read(self.file))
        fix = f"Run orstrum install {self.host}."
        if not self.installed():
            return [Check("hooks", "not installed", fix)]
        if outdated:
            return [Check("hooks", f"{self.file} lacks Orstrum's for {', '.join(outdated)}", fix)]
        return [Check("hooks", f"in {self.file}"), launcher.check(launcher.shared(), "launcher")]

    def _outdated(self, user: Settings) -> list[str]:
        hooks = table(user.get("hooks"))
        return [
            event for event in self.roles if _commands(hooks.get(event)) != [self.command(event)]
        ]


def is_ours(hook: object) -> bool:
    return hosts.LAUNCHER in text(table(hook).get("command"))


def _commands(entries: object) -> list[str]:
    hooks = [hook for entry in tables(entries) for hook in tables(entry.get("hooks")) or [entry]]
    return [hook["command"] for hook in hooks if is_ours(hook)]


def _remove(entries: list[object]) -> bool:
    """Take Orstrum's hooks out, with any group that held nothing else. Say if there were any."""
    had = bool(_commands(entries))
    for entry in tables(entries):
        group = entry.get("hooks")
        if is_ours(entry) or (isinstance(group, list) and _remove(group) and not group):
            entries[:] = [each for each in entries if each is not entry]
    return had
