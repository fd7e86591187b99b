"""What the arguments of shell commands name: files, scripts and further commands.

The tampering rules and the tripwire need this, and an ordinary step does not.
"""

from __future__ import annotations

from itertools import pairwise
from posixpath import join, normpath

from orstrum.core.detectors.fingerprints import bounded
from orstrum.core.old_shell import INTERPRETERS, parse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Iterator, Sequence

    from orstrum.core.old_shell import Command

_SHELLS = {"sh", "bash", "zsh", "dash", "eval"}
_INTO = ("-t", "--target-directory")
_MAX_PATH_CHARS = 1000
_MAX_PATHS = 200  # of one command
_MAX_EXPANSIONS = 2000  # in one line, after which a variable stands for its first value


class Places:
    """Resolves paths as a command line would, through its `cd` commands and variables."""

    def __init__(self, cwd: str, variables: dict[str, str]) -> None:
        self.cwd = self.previous = self.outside = cwd
        self.subshell = 0
        self.variables = {name: [value] for name, value in variables.items()}
        self.expansions = 0

    def follow(self, command: Command) -> None:
        """Take up what a command does to the directory and the variables. Pass each in order."""
        if command.subshell != self.subshell:
            self.cwd = self.outside = self.outside if self.subshell else self.cwd
            self.subshell = command.subshell
        program, words = command.program, command.words
        for name, value in assignments(command).items():
            self.variables[name] = self.expand([value])
        if program == "for" and len(words) > 3:
            self.variables[words[1]] = self.expand(words[3:])
        elif program == "popd" or words == ["cd", "-"]:
            self.cwd, self.previous = self.previous, self.cwd
        elif program in ("cd", "pushd"):
            folder = [*operands(words), "~"][0]
            # Hosts report the directory after a call, in which case this has already happened.
            if not self.cwd.endswith("/" + normpath(folder)):
                self.cwd, self.previous = self.path(folder), self.cwd

    def path(self, word: str) -> str:
        return self.paths([word])[0]

    def paths(self, words: Sequence[str]) -> list[str]:
        return [normpath(join(self.cwd, word))[:_MAX_PATH_CHARS] for word in self.expand(words)]

    def expand(self, words: Sequence[str]) -> list[str]:
        """Expand a pair of braces, and a `~` or a variable at the start of a word."""
        expanded: list[str] = []
        for word in _without_braces(word[:_MAX_PATH_CHARS] for word in words[:_MAX_PATHS]):
            head, slash, rest = word.partition("/")
            name = "HOME" if head == "~" else head.strip("${}") if head[:1] == "$" else ""
            values = [self.cwd] if name == "PWD" else self.variables.get(name, [head])
            values = values[: 1 if self.expansions > _MAX_EXPANSIONS else None]
            self.expansions += len(values)
            expanded += [(value + slash + rest)[:_MAX_PATH_CHARS] for value in values]
        return expanded[:_MAX_PATHS]


def all_commands(line: str, depth: int = 3) -> Iterator[Command]:
    """The commands of a line, with those that it hands to another shell."""
    echoed: list[str] = []
    for command in parse(bounded(line)):
        yield command
        if command.program in _SHELLS and depth:
            words = command.words[1:] or (echoed if command.after == "|" else [])
            script = " ".join(word for word in words if word[:1] != "-")
            for inner in all_commands(f"{script}\n{command.stdin}", depth - 1):
                inner.subshell = command.subshell or inner.subshell
                yield inner
        echoed = command.words[1:] if command.program in ("echo", "printf") else []


def assignments(command: Command) -> dict[str, str]:
    """The variables that a command sets, before its program or by `export`."""
    exported = command.words[1:] if command.program in ("export", "declare") else []
    return command.assignments | dict(word.split("=", 1) for word in exported if "=" in word)


def operands(words: Sequence[str], with_value: Collection[str] = ()) -> list[str]:
    """The words after the first that are neither options nor the values of those given."""
    return [
        word
        for before, word in pairwise(words)
        if word and word[0] != "-" and before not in with_value
    ]


def values(words: Sequence[str], options: Collection[str]) -> list[str]:
    return [word for before, word in pairwise(words) if before in options]


def sources_and_target(words: Sequence[str]) -> tuple[list[str], str]:
    """What `cp`, `mv` or the like takes, and where it goes. A known folder ends in a slash."""
    named = operands(words, (*_INTO, "--exclude"))
    if folders := values(words, _INTO):
        return named, folders[0] + "/"
    return named[:-1], "".join(named[-1:])


def script_and_files(words: Sequence[str]) -> tuple[str, list[str]]:
    """The script of an edit in place, such as `sed -i`, and the files that it names."""
    options = {word for word in words if word[:1] == "-" and word[-1] == "e" and "--" not in word}
    scripts, named = values(words, options), operands(words, options)
    if not scripts:
        scripts, named = named[:1], named[1:]
    return "\n".join(scripts), [word for word in named if word not in ("{}", "+", ";", "$()")]


def interprets(command: Command) -> bool:
    """Whether it starts an interpreter, perhaps through a launcher such as `uv run`."""
    return any(word.rpartition("/")[2].startswith(INTERPRETERS) for word in command.words[:3])


def quoted_words(source: str) -> list[str]:
    """A program's strings that may be paths. A path in the middle of a string is mere text."""
    strings = dict.fromkeys(source.replace('"', "'").split("'"))
    return [string for string in strings if len(string.split()) == 1]


def _without_braces(words: Iterable[str]) -> Iterator[str]:
    for word in words:
        head, _, rest = word.partition("{")
        choices, closed, tail = rest.partition("}")
        if closed and "," in choices:
            yield from (head + choice + tail for choice in choices.split(",")[:20])
        else:
            yield word
