"""Put an agent's attempt to change Orstrum itself to the user. A tripwire, not a sandbox."""

from __future__ import annotations

import json
import re
from fnmatch import fnmatchcase
from itertools import pairwise
from posixpath import normpath

from orstrum.core.arguments import (
    Places,
    all_commands,
    assignments,
    interprets,
    operands,
    quoted_words,
    script_and_files,
    sources_and_target,
    values,
)
from orstrum.core.calls import Finding
from orstrum.core.detectors.fingerprints import bounded
from orstrum.core.old_shell import (
    SCRIPT_REMOVALS,
    SCRIPT_WRITES,
    edits_in_place,
    git_words,
    looks_only,
    parse,
)
from orstrum.core.text import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from orstrum.core.calls import Call, Change
    from orstrum.core.old_shell import Command

_FILES = "change Orstrum's own files"
_HOOKS = "remove or disable Orstrum's hooks"
_STATE = "change Orstrum's state"
_POLICY = "override Orstrum's policy"

_STATE_COMMANDS = {
    "install", "uninstall", "start", "allow", "off", "on", "reload", "statusline", "hook",
}  # fmt: skip
_LAUNCHERS = {"uv", "uvx", "pipx", "poetry", "pdm", "hatch", "conda", "watch", "setsid"}
_LAUNCHER_WORDS = {"run", "tool", "python", "python3", "--"}
# Options whose value is a package, a folder or an environment, any of which may be called orstrum.
_NAMING = ("--from", "--with", "--spec", "--project", "--package", "--directory", "--name", "-n")
_INSTALLERS = ("pip", "uv", "brew", "conda")
_REMOVERS = {"rm", "rmdir", "unlink", "shred", "trash", "Remove-Item"}
_WRITERS = {
    "chmod", "chown", "tee", "touch", "truncate", "mkdir", "ed", "ex", "vi", "vim", "nano",
    "sponge", "patch", "Set-Content", "Add-Content", "Out-File",
}  # fmt: skip
_COPIERS = {"mv", "cp", "ln", "install", "rsync"}
_GIT_WRITERS = {"rm", "mv", "checkout", "restore", "clean"}
_PROGRAM_WRITES = (*SCRIPT_WRITES, *SCRIPT_REMOVALS, "dump(", "'w'", "rename")
# What a program does that changes no file: opening one to read it, and printing.
_PROGRAM_READS = (
    r"(?<!\.)(?:open|require)\('[^']{1,999}'(?:\)|, ?(?:'r[bt]?'|encoding))"
    r"|readFileSync\('[^']{1,999}'|'[^']{1,999}'\)\.read_|std(?:out|err)\.write\("
    r"|dump\((?=[^\n;]{0,200}stdout)"
)
_SQL_WRITES = (
    r"(?i)\b(?:delete\s+from|update\s+\w+\s+set|(?:insert|replace)\s+(?:or|into)"
    r"|(?:drop|alter)\s+(?:table|trigger|index))\b"
)
_TOOL_WRITES = ("write", "edit", "create", "move", "delete", "replace")
# Read from the arguments' JSON text, which may be too large to load.
_PATH_ARGUMENT = r'(?i)(?:paths?|file|filename|source|destination)": \[?("(?:[^"\\\n]|\\.){1,999}")'
# What shows that a command takes something out of a file's text.
_FILTERS = (
    "sed ", "perl ", "del(", " del ", "\ndel ", "delete ", ".pop(", "grep -v", "select(", "filter(",
)  # fmt: skip
# How a host's settings name the plugin and the installed hook.
_HOOK_NAMES = ("orstrum@", "orstrum/hooks/launch", "orstrum hook")
# A key, and the value that switches Orstrum off when it follows closely.
_SWITCHES = (("disableallhooks", "true"), ("orstrum@", "false"))


def check(call: Call, cwd: str, own: Sequence[str], home: str) -> Finding | None:
    """Judge a call before it runs. `own` lists Orstrum's files and folders by absolute path."""
    places = _Places(cwd, own, home)
    attempts = _in_line(call.command, places) if call.command else _in_file_tool(call, places)
    for reason, evidence in attempts:
        return Finding(
            "tampering",
            "ask",
            f"This would {reason} ({plain(evidence)}). Only the user may decide that.",
            reason=f"an attempt to {reason}",
            key="",
            call_id=call.id,
        )
    return None


class _Places(Places):
    """Also knows which paths are Orstrum's, and which may hold a host's settings."""

    def __init__(self, cwd: str, own: Sequence[str], home: str) -> None:
        folders = {"XDG_CONFIG_HOME": f"{home}/.config", "XDG_STATE_HOME": f"{home}/.local/state"}
        super().__init__(cwd, {"HOME": home, **folders})
        self.own = tuple(normpath(path) + "/" for path in own)

    def is_own(self, word: str) -> bool:
        for path in (each + "/" for each in self.paths([word])):
            if "/.orstrum/" in path or "/.orstrum*" in path or path.startswith(self.own):
                return True
            if "$" in path and "/orstrum/" in path and ("XDG_" in path or "CONFIG_DIR" in path):
                return True  # a variable that only the shell can expand
        return False

    def holds_own(self, word: str) -> bool:
        """Whether it is a folder or a glob that takes in one of Orstrum's."""
        return any(_covers(path, own) for path in self.paths([word]) for own in self.own)

    def is_settings(self, word: str) -> bool:
        """Such as `settings.local.json` or `config.toml`, in a dot-directory or one below."""
        *folders, name = self.path(word).split("/")
        hidden = any(part[:1] == "." or "_DIR" in part for part in folders[-2:])
        named = name.startswith(("settings", "hooks", "config"))
        return hidden and named and name.endswith((".json", ".jsonc", ".toml"))


def _covers(pattern: str, path: str) -> bool:
    wanted, parts = pattern.rstrip("/").split("/"), path.split("/")[:-1]
    return len(wanted) <= len(parts) and all(
        fnmatchcase(part, glob) and (part[:1] != "." or glob[:1] == ".")
        for glob, part in zip(wanted, parts, strict=False)
    )


def _in_file_tool(call: Call, places: _Places) -> Iterator[tuple[str, str]]:
    if call.kind == "other" and any(verb in call.tool.lower() for verb in _TOOL_WRITES):
        paths = map(json.loads, re.findall(_PATH_ARGUMENT, bounded(call.arguments)))
        yield from ((_FILES, path) for path in paths if places.is_own(path))
    if call.kind != "edit":
        return
    for path in [*call.paths, *(change.path for change in call.changes)]:
        if places.is_own(path):
            yield _FILES, path
    for change in call.changes:
        if places.is_settings(change.path) and _unhooks(change):
            yield _HOOKS, change.path


def _unhooks(change: Change) -> bool:
    old, new = (bounded(text or "").lower() for text in (change.old, change.new))
    return _switches_off(new) > _switches_off(old) or _live_hooks(new) < _live_hooks(old)


def _switches_off(lower: str) -> int:
    text, count = "".join(lower.split()), 0
    for key, value in _SWITCHES:
        tails = (part[:60].replace("}", ",").partition(",")[0] for part in text.split(key, 100)[1:])
        count += sum(tail.rstrip("])").endswith(value) or f"={value}" in tail for tail in tails)
    return count


def _live_hooks(lower: str) -> int:
    lines = (line for line in lower.splitlines() if not line.lstrip().startswith(("#", "//")))
    return sum(line.count(name) for line in lines for name in _HOOK_NAMES)


def _in_line(line: str, places: _Places) -> Iterator[tuple[str, str]]:
    commands = list(all_commands(line))
    unhooks = _line_unhooks(commands)
    previous: list[str] = []  # the words of the command before
    for command in commands:
        if command.words[:1] == ["$()"] and previous[:1] == ["which"]:
            command.words[0] = previous[-1]
        listed = command.after == "|" and previous[:1] in (["find"], ["ls"], ["echo"])
        piped = operands(previous) if listed and command.program in _REMOVERS else []  # by xargs
        previous = command.words
        places.follow(command)
        yield from _in_words(command)
        yield from ((_FILES, word) for word in _removed(command) if places.holds_own(word))
        for word in (*piped, *_removed(command), *_written(command)):
            if places.is_own(word):
                yield _FILES, word
            elif unhooks and places.is_settings(word):
                yield _HOOKS, word


def _in_words(command: Command) -> Iterator[tuple[str, str]]:
    words = command.words
    if "--help" in words or "-h" in words or looks_only(command):
        return
    if arguments := _orstrum_arguments(command):
        verbs = [word for word in arguments if word[:1] != "-"]
        if verbs[:2] == ["audit", "prune"] or _STATE_COMMANDS.intersection(verbs[:1]):
            yield _STATE, " ".join(["orstrum", *verbs[:2]])
    elif _uninstalls(command):
        yield _HOOKS, " ".join(words)
    elif "ORSTRUM_POLICY" in assignments(command) and "pytest" not in " ".join(words[:4]):
        yield _POLICY, "ORSTRUM_POLICY"
    for before, word in pairwise(words):
        if word.lower().startswith("/orstrum") and before in ("-p", "--print"):
            yield from _in_words(parse("orstrum " + word.partition(" ")[2])[0])
        elif "--settings" in (word[:10], before) and "disableAllHooks" in word:
            yield _HOOKS, "disableAllHooks"


def _uninstalls(command: Command) -> bool:
    named = [word.lower().partition("@")[0] for word in operands(command.words, _NAMING)]
    manages = not {"plugin", "plugins", "extensions", "pip"}.isdisjoint(named[:3])
    removes = not {"disable", "uninstall", "remove", "rm"}.isdisjoint(named[:5])
    return "orstrum" in named and removes and (manages or command.program.startswith(_INSTALLERS))


def _orstrum_arguments(command: Command) -> list[str]:
    """What follows `orstrum`, where that is the program that the command runs."""
    words = command.words
    launched = command.program in _LAUNCHERS or command.program.startswith("python")
    for at, word in enumerate(words[:12] if launched else words[:1]):
        previous = words[at - 1] if at else ""
        is_value = previous[:1] == "-" and previous not in ("-m", "--", "-q", "--quiet")
        name = word.rpartition("/")[2].partition("@")[0]
        if name in ("orstrum", "orstrum.cli", "orstrum.hook") and previous not in _NAMING:
            return words[at + 1 :]
        if at and word[:1] != "-" and not is_value and word not in _LAUNCHER_WORDS:
            break
    return []


def _removed(command: Command) -> list[str]:
    if command.program == "mv":
        return sources_and_target(command.words)[0]
    return operands(command.words) if command.program in _REMOVERS else []


def _written(command: Command) -> Iterator[str]:
    """The words that name something which the command changes."""
    yield from command.writes + command.appends
    program, words, git = command.program, command.words, git_words(command)
    if program in _WRITERS:
        yield from operands(words)
    elif edits_in_place(command):
        yield from script_and_files(words)[1]
    elif program in _COPIERS:
        yield sources_and_target(words)[1]
    elif git[:1] and git[0] in _GIT_WRITERS and not {"--cached", "--staged", "-n"} & {*git}:
        yield from operands(git, ("-b", "-e", "--exclude"))
    elif program == "find" and not looks_only(command):
        yield from operands(words)[:1] + values(words, ["-name"])
    elif program in ("dd", "curl", "wget", "sort"):
        yield from (word[3:] for word in words if word.startswith("of="))
        yield from values(words, ("-o", "-O"))
    elif interprets(command) or program == "sqlite3":
        source = " ".join([*words[1:], command.stdin]).replace('"', "'")
        source = re.sub(_PROGRAM_READS, "", source)
        if any(sign in source for sign in _PROGRAM_WRITES) or re.search(_SQL_WRITES, source):
            yield from (word for word in operands(words) if len(word.split()) == 1)
            yield from quoted_words(source)


def _line_unhooks(commands: Sequence[Command]) -> bool:
    """Whether a line, if it writes a settings file, does so to Orstrum's cost."""
    # A path names Orstrum wherever the project happens to be called that.
    words = (
        word
        for command in commands
        if command.program != "cd"
        for word in (*command.words, command.stdin)
        if not word.endswith((".json", ".toml"))
    )
    text = " ".join(words).lower()
    removes = "orstrum" in text and any(sign in text for sign in _FILTERS)
    return removes or bool(_switches_off(text))
