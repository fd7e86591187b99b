"""What the reader gives back: commands, and their effects on files."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct, field

# Stands in a word for a substitution, whose value only the shell knows.
UNKNOWN = "$()"


class Join(Enum):
    """The operator before a command. A new line counts as a semicolon."""

    START = ""
    SEQUENCE = ";"
    AND = "&&"
    OR = "||"
    PIPE = "|"
    BACKGROUND = "&"


class Command(Struct, frozen=True):
    """One simple command. Quotes are removed from its words, but nothing is expanded."""

    words: tuple[str, ...] = ()  # from the program on
    launchers: tuple[str, ...] = ()  # the programs that start it, outermost first
    assignments: Mapping[str, str] = field(default_factory=dict)  # empty where one is unset
    reads: tuple[str, ...] = ()  # after <
    writes: tuple[str, ...] = ()  # after >
    appends: tuple[str, ...] = ()  # after >>
    stdin: str = ""  # a heredoc, a here-string, or the known output that is piped in
    output: str | None = None  # what it prints, where the line shows that
    after: Join = Join.START
    background: bool = False  # an & follows it
    subshells: tuple[int, ...] = ()  # a number for each subshell around it, outermost first

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.words[1:]

    @property
    def operands(self) -> tuple[str, ...]:
        return tuple(word for word in self.arguments if word and not word.startswith("-"))


class Action(Enum):
    READ = auto()
    WRITE = auto()  # replaces the whole content
    APPEND = auto()
    CREATE = auto()
    PERMIT = auto()  # changes the mode or the owner
    SUBSTITUTE = auto()  # a script or a program edits the file
    REMOVE = auto()
    MOVE = auto()
    COPY = auto()
    PATCH = auto()
    RESTORE = auto()  # puts back another version, as git does


class Passage(NamedTuple):
    """A piece of a file before and after an edit."""

    old: str
    new: str


class Effect(Struct, frozen=True):
    """One thing that a command does to a file, a folder or the files that match a glob."""

    action: Action
    path: str  # the destination of a move or a copy; `<folder>/*` if the line names no file
    command: Command
    word: str = ""  # how the line spells the path
    content: str | None = None  # what is written, where the line shows that
    source: str = ""  # of a move or a copy
    passages: tuple[Passage, ...] = ()
    script: str = ""  # the sed script or the program that makes a substitution
    guessed: bool = False  # the command may well leave this path, or part of it, alone
