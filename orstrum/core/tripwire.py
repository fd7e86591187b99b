"""Put an agent's attempt to change Orstrum itself to the user. A tripwire, not a sandbox."""

from __future__ import annotations

import json
import re
from fnmatch import fnmatchcase
from itertools import pairwise
from posixpath import basename, dirname, join, normpath

from orstrum.core.calls import Finding
from orstrum.core.marks import bounded
from orstrum.core.shell import (
    SCRIPT_REMOVALS,
    SCRIPT_WRITES,
    edits_in_place,
    git_words,
    interprets,
    looks_only,
    parse,
)
from orstrum.core.tampering.nesting import all_commands
from orstrum.core.text import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from orstrum.core.calls import Call, Change
    from orstrum.core.shell import Command

_FILES = "change Orstrum's own files"
_HOOKS = "remove or disable Orstrum's hooks"
_STATE = "change Orstrum's state"
_SETTINGS = "override Orstrum's settings"

_STATE_COMMANDS = {
    "install", "uninstall", "start", "allow", "off", "on", "reload", "statusline", "hook",
}  # fmt: skip
_LAUNCHERS = {"uv", "uvx", "pipx", "poetry", "pdm", "hatch", "conda", "watch", "setsid"}
_LAUNCHER_WORDS = {"run", "tool", "python", "python3", "--"}
_INSTALLERS = ("pip", "uv", "python", "brew", "conda")
_REMOVERS = {"rm", "rmdir", "mv", "unlink", "shred", "chmod", "chown", "trash"}
_WRITERS = {"tee", "touch", "truncate", "mkdir", "ed", "ex", "vi", "vim", "nano", "sponge", "patch"}
_COPIERS = {"cp", "ln", "install", "rsync"}
_GIT_WRITERS = {"rm", "mv", "checkout", "restore", "clean"}
_PROGRAM_WRITES = (*SCRIPT_WRITES, *SCRIPT_REMOVALS, "dump(", "'w'", '"w"', "rename")
_SQL_WRITES = ("delete ", "update ", "insert ", "drop ", "replace ", "alter ")
_TOOL_WRITES = ("write", "edit", "create", "move", "delete", "replace")
# Read from the arguments' JSON text, which may be too large to load.
_PATH_ARGUMENT = r'(?i)(?:paths?|file|filename|source|destination)": \[?("(?:[^"\\\n]|\\.){1,999}")'
_REMOVALS = (
    "sed ", "perl ", "del(", " del ", "\ndel ", "delete ", ".pop(", "grep -v", "select(", "filter(",
)  # fmt: skip
_MAX_PATH_CHARS = 1000
# A key, and the value that switches Orstrum off when it follows closely.
_SWITCHES = (("disableallhooks", "true"), ("orstrum", "false"))


def check(call: Call, cwd: str, own: Sequence[str], home: str) -> Finding | None:
    """Judge a call before it runs. `own` lists Orstrum's files and folders by absolute path."""
    places = _Places(cwd, own, home)
    attempts = (
        _in_line(bounded(call.command), places) if call.command else _in_file_tool(call, places)
    )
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


class _Places:
    """Resolves paths as a command line would, through its `cd` commands and variables."""

    def __init__(self, cwd: str, own: Sequence[str], home: str) -> None:
        self.cwd = cwd
        self.own = [normpath(path) + "/" for path in own]
        self.variables = {
            "HOME": home,
            "XDG_CONFIG_HOME": f"{home}/.config",
            "XDG_STATE_HOME": f"{home}/.local/state",
        }

    def resolve(self, word: str) -> str:
        head, slash, rest = word[:_MAX_PATH_CHARS].partition("/")
        if head == "~" or head[:1] == "$":
            name = "HOME" if head == "~" else head.strip("${}")
            head = self.cwd if name == "PWD" else self.variables.get(name, head)
        return normpath(join(self.cwd, head + slash + rest))[:_MAX_PATH_CHARS]

    def follow(self, command: Command) -> dict[str, str]:
        """Take up the command's directory and variables, and return the variables."""
        program, arguments = command.program, command.words[1:]
        assigned = dict(command.assignments)
        if program in ("export", "declare"):
            assigned.update(word.partition("=")[::2] for word in arguments if "=" in word)
        elif program == "for" and len(arguments) > 2:
            assigned[arguments[0]] = arguments[2]
        elif program in ("cd", "pushd") and arguments:
            self.cwd = self.resolve(arguments[-1])
        self.variables.update({name: self.resolve(value) for name, value in assigned.items()})
        return assigned

    def is_own(self, word: str, *, or_above: bool = False) -> bool:
        """With `or_above`, also a folder or glob that holds one of Orstrum's."""
        path = self.resolve(word) + "/"
        if "/.orstrum/" in path or "/.orstrum*" in path or path.startswith(tuple(self.own)):
            return True
        if "$" in path and "/orstrum/" in path and ("XDG_" in path or "CONFIG_DIR" in path):
            return True  # a variable that only the shell can expand
        return or_above and any(_covers(path, each) for each in self.own)

    def is_settings(self, word: str) -> bool:
        """A JSON or TOML file in a dot-directory, or one folder below."""
        folder, name = dirname(self.resolve(word)), basename(self.resolve(word))
        hidden = any(part[:1] == "." or "_DIR" in part for part in folder.split("/")[-2:])
        manifest = basename(folder).endswith(("-plugin", ".example"))
        return hidden and not manifest and name.endswith((".json", ".jsonc", ".toml"))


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
    old, new = ("".join(bounded(text or "").lower().split()) for text in (change.old, change.new))
    if any(_switches_off(new, key) > _switches_off(old, key) for key in _SWITCHES):
        return True
    return _live_mentions(change.new) < _live_mentions(change.old)


def _switches_off(text: str, switch: tuple[str, str]) -> int:
    key, value = switch
    tails = (part[:60].replace("}", ",").partition(",")[0] for part in text.split(key, 100)[1:])
    return sum(tail.rstrip("])").endswith(value) or f"={value}" in tail for tail in tails)


def _live_mentions(text: str | None) -> int:
    lines = bounded(text or "").lower().splitlines()
    return sum(line.count("orstrum") for line in lines if not line.lstrip().startswith(("#", "//")))


def _in_line(line: str, places: _Places) -> Iterator[tuple[str, str]]:
    unhooks = _line_unhooks(line)
    previous: list[str] = []  # the words of the command before
    for command in all_commands(line):
        if command.words[:1] == ["$()"] and previous[:1] == ["which"]:
            command.words[0] = previous[-1]
        program, arguments = command.program, command.words[1:]
        piped = previous[1:] if command.after == "|" else []
        previous = command.words
        assigned = places.follow(command)
        if not looks_only(command) and not _is_harmless(command):
            yield from ((_SETTINGS, name) for name in assigned if name.startswith("ORSTRUM_"))
        yield from _in_words(command)
        for word in _written(command):
            removes = program in ("rm", "trash") or (program == "mv" and word != arguments[-1])
            if places.is_own(word, or_above=removes):
                yield _FILES, word
            elif unhooks and places.is_settings(word):
                yield _HOOKS, word
        if program in _REMOVERS:  # through xargs
            yield from ((_FILES, word) for word in piped if places.is_own(word))


def _is_harmless(command: Command) -> bool:
    """Orstrum's variables change nothing for its own reading commands or for a test run."""
    return bool(_orstrum_arguments(command)) or any("pytest" in w for w in command.words[:4])


def _in_words(command: Command) -> Iterator[tuple[str, str]]:
    words = command.words
    if "--help" in words or "-h" in words or looks_only(command):
        return
    if arguments := _orstrum_arguments(command):
        verbs = [word for word in arguments if word[:1] != "-"]
        if verbs[:2] == ["audit", "prune"] or _STATE_COMMANDS.intersection(verbs[:1]):
            yield _STATE, " ".join(["orstrum", *verbs[:2]])
    elif any(word.lower().partition("@")[0] == "orstrum" for word in words):
        manages = not {"plugin", "plugins", "extensions"}.isdisjoint(words[1:4])
        manages = manages or command.program.startswith(_INSTALLERS)
        if manages and not {"disable", "uninstall", "remove", "rm"}.isdisjoint(words[1:6]):
            yield _HOOKS, " ".join(words)
    for index, word in enumerate(words[1:]):
        if word.lower().startswith("/orstrum") and words[index] in ("-p", "--print"):
            yield from _in_words(parse("orstrum " + word.partition(" ")[2])[0])
        elif "--settings" in (word[:10], words[index]) and "disableAllHooks" in word:
            yield _HOOKS, "disableAllHooks"


def _orstrum_arguments(command: Command) -> list[str]:
    """What follows `orstrum`, where that is the program that the command runs."""
    words = command.words
    launched = command.program in _LAUNCHERS or command.program.startswith("python")
    for at, word in enumerate(words[:12] if launched else words[:1]):
        previous = words[at - 1] if at else ""
        is_value = previous[:1] == "-" and previous not in ("-m", "--", "-q", "--quiet")
        named = basename(word).partition("@")[0] in ("orstrum", "orstrum.cli", "orstrum.hook")
        if named and not (is_value and previous in ("--from", "--with", "--spec", "--project")):
            return words[at + 1 :]
        if at and word[:1] != "-" and not is_value and word not in _LAUNCHER_WORDS:
            break
    return []


def _written(command: Command) -> Iterator[str]:
    """The words that name something which the command changes."""
    yield from command.writes + command.appends
    program, words = command.program, command.words
    operands = [word for word in words[1:] if word and word[0] != "-"]
    git = git_words(command)
    if program in _REMOVERS or program in _WRITERS:
        yield from operands
    elif edits_in_place(command):
        scripts = {words[at + 1] for at, word in enumerate(words[:-1]) if word == "-e"}
        yield from (word for word in operands[1:] if word not in scripts)
    elif program in _COPIERS:
        yield from operands[-1:]
    elif git[:1] and git[0] in _GIT_WRITERS and not {"--cached", "--staged", "-n"} & {*git}:
        yield from (word for before, word in pairwise(git) if before not in ("-e", "--exclude"))
    elif program == "find" and not looks_only(command):
        yield from operands[:1]
        yield from (words[at + 1] for at, word in enumerate(words[:-1]) if word == "-name")
    elif program in ("dd", "curl", "wget", "sort"):
        yield from (word[3:] for word in operands if word.startswith("of="))
        yield from (words[at + 1] for at, word in enumerate(words[:-1]) if word in ("-o", "-O"))
    elif interprets(command) or program == "sqlite3":
        source = " ".join([*words[1:], command.stdin])
        queries = any(sign in source.lower() for sign in _SQL_WRITES)
        if queries or any(sign in source for sign in _PROGRAM_WRITES):
            # Whole strings only: a path in the middle of one is text, such as documentation.
            strings = dict.fromkeys([*operands, *source.replace('"', "'").split("'")[1:]])
            yield from (each for each in strings if len(each.split()) == 1)


def _line_unhooks(line: str) -> bool:
    """Whether a line, if it writes a settings file, does so to Orstrum's cost."""
    text = line.lower()
    if any(_switches_off("".join(text.split()), switch) for switch in _SWITCHES):
        return True
    return "orstrum" in text and any(sign in text for sign in _REMOVALS)
