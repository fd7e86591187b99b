"""A reader of shell command lines: which programs run, with which words, writing where.

It expands nothing and takes any text in one pass. `shlex` is too slow to import at every step,
and knows no heredocs.
"""

from __future__ import annotations

INTERPRETERS = ("python", "node", "ruby", "perl", "php")
# What shows that inline code changes a file.
SCRIPT_WRITES = (
    ".write(",
    ".writelines(",
    ".write_text(",
    ".write_bytes(",
    "writeFile",
    "inplace=",
)
SCRIPT_REMOVALS = ("unlink", "os.remove", "rmtree", "rmSync")

# Every character that can end a run of ordinary text maps to NUL, so `str.find` skips the run.
_MARKS = str.maketrans(dict.fromkeys(" \t\r\n'\"\\`$#;&|()<>", "\0"))
_OPERATORS = ("&&", "||", "|&", ";", "|", "&")
_REDIRECTS = ("<<<", "<<-", "&>>", "<<", "&>", ">>", ">&", ">|", "<&", "<>", "<", ">")
_KEYWORDS = {"!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done"}
# Programs that run the rest of their words, each with its options that take a value.
_WRAPPERS = {
    "command": (),
    "env": ("-u", "-C"),
    "exec": (),
    "nice": ("-n",),
    "nohup": (),
    "stdbuf": ("-i", "-o", "-e"),
    "sudo": ("-u", "-g"),
    "time": ("-f", "-o"),
    "timeout": ("-s", "-k"),
    "xargs": ("-n", "-I", "-P", "-L", "-d"),
}
_LOOKING = """
    : [ [[ ag awk basename bat case cat cd cmp column comm cut date df diff dirname du echo egrep
    esac fd fgrep file find for free grep head hexdump id jobs jq less ls lsof md5sum more netstat
    nl nm nproc objdump od pgrep popd printenv printf ps pushd pwd readelf readlink realpath rg sed
    seq sha1sum sha256sum sort ss stat strings tac tail tee test tr tree true type uname uniq wc
    whereis which whoami xxd zcat
"""
_LOOKING_GIT = """
    blame cat-file describe diff grep log ls-files ls-tree merge-base reflog rev-list rev-parse
    shortlog show status
"""
_GIT_LISTINGS = {"branch", "remote", "stash", "tag", "worktree"}
_GIT_LISTING_WORDS = {"list", "show", "-a", "-l", "-r", "-v", "-vv", "--list", "--show-current"}
_LOOKING_PROGRAMS = frozenset(_LOOKING.split())


class Command:
    """One simple command. A substitution stands in its words as `$()`."""

    __slots__ = ("words", "assignments", "writes", "appends", "stdin", "after", "subshell")

    def __init__(self, after: str = "") -> None:
        self.words: list[str] = []  # unquoted, from the program on
        self.assignments: dict[str, str] = {}
        self.writes: list[str] = []
        self.appends: list[str] = []
        self.stdin = ""  # the body of a heredoc or here-string
        self.after = after  # "", ";" (a new line too), "&&", "||", "|" or "&"
        self.subshell = 0  # a number for the outermost parentheses around it

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""


def parse(text: str) -> list[Command]:
    """List the commands of a line. Those in a substitution precede the one that holds it."""
    return _Reader(text).read()


def looks_only(command: Command) -> bool:
    """Whether the command is known to change no file and to run nothing of the project's."""
    if command.writes or command.appends or edits_in_place(command):
        return False
    program, rest = command.program, command.words[1:]
    if program == "git":
        verb, *rest = git_words(command) or ["status"]
        if verb in _GIT_LISTINGS:
            return _GIT_LISTING_WORDS.issuperset(rest) if rest else verb != "stash"
        return verb in _LOOKING_GIT.split()
    if program == "find":
        runs = [rest[at + 1] for at, word in enumerate(rest[:-1]) if word.startswith("-exec")]
        edits = "sed" in runs and "-n" not in rest
        return "-delete" not in rest and _LOOKING_PROGRAMS.issuperset(runs) and not edits
    if program == "tee":
        return all(word.startswith(("-", "/dev/")) for word in rest)
    if program == "sort":
        return "-o" not in rest
    return not program or program in _LOOKING_PROGRAMS


def edits_in_place(command: Command) -> bool:
    """Whether this is `sed -i`, `perl -i`, `yq -i` or `awk -i inplace`."""
    if command.program not in ("sed", "gsed", "perl", "yq"):
        return command.program in ("awk", "gawk") and "inplace" in command.words
    return any(
        word.startswith("--in-place") or (word[:1] == "-" and word[1:].lstrip("0Enprsz")[:1] == "i")
        for word in command.words[1:]
    )


def git_words(command: Command) -> list[str]:
    """A git command's words from its verb on, and none for any other program."""
    if command.program != "git":
        return []
    return command.words[_past_options(command.words, 1, ("-C", "-c", "--git-dir")) :]


def _past_options(words: list[str], at: int, with_value: tuple[str, ...]) -> int:
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in with_value else 1
    return at


def _unwrap(command: Command) -> None:
    """Take keywords, assignments and wrappers off the front, so that the program comes first."""
    words, at = command.words, 0
    while at < len(words):
        word = words[at]
        name, equals, value = word.partition("=")
        wrapper = word.rpartition("/")[2]
        if word in _KEYWORDS:
            at += 1
        elif equals and name.isidentifier():
            command.assignments[name] = value
            at += 1
        elif words[at : at + 2] == ["command", "-v"]:
            words[at : at + 2] = ["which"]
        elif wrapper in _WRAPPERS:
            at = _past_options(words, at + 1, _WRAPPERS[wrapper])
            at += wrapper == "timeout"  # its duration
        else:
            break
    del words[:at]


class _Level:
    """The command being read at one depth of substitution."""

    __slots__ = ("closer", "command", "pieces", "redirect", "quoted", "depth")

    def __init__(self, closer: str) -> None:
        self.closer = closer
        self.command = Command()
        self.pieces: list[str] = []  # of the current word
        self.redirect = ""  # the operator that the current word belongs to
        self.quoted = False  # between double quotes
        self.depth = 0  # of parentheses


class _Reader:
    """Each `read_` method takes a position in the text and returns where to go on."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.commands: list[Command] = []
        self.level = _Level("")
        self.outer: list[_Level] = []
        self.subshells = 0  # opened so far
        self.heredocs: list[tuple[Command, str]] = []  # whose bodies start on the next line

    def read(self) -> list[Command]:
        marks = self.text.translate(_MARKS)
        at = 0
        while at < len(marks):
            mark = marks.find("\0", at)
            if mark == at:
                at = self.read_mark(at)
            else:
                end = mark if mark > 0 else len(marks)
                self.level.pieces.append(self.text[at:end])
                at = end
        while self.outer:
            self.end_substitution()
        self.end_command("")
        return self.commands

    def read_mark(self, at: int) -> int:
        text, level = self.text, self.level
        mark = text[at]
        if mark == "\\":
            escaped = text[at + 1 : at + 2]
            if escaped != "\n":
                kept = level.quoted and escaped not in '"\\$`'
                level.pieces.append(mark + escaped if kept else escaped)
            return at + 2
        if text.startswith("$((", at) or (text.startswith("((", at) and not level.quoted):
            level.pieces.append("$()" if mark == "$" else ":")  # arithmetic: its < is no redirect
            return self.find("))", at) + 2
        if text.startswith("$(" if level.quoted else ("$(", "<(", ">("), at):
            self.start_substitution(")")
            return at + 2
        if mark == "`" and level.closer == "`":
            self.end_substitution()
        elif mark == "`":
            self.start_substitution("`")
        elif mark == '"':
            level.quoted = not level.quoted
            level.pieces.append("")
        elif level.quoted or mark in "$\0" or (mark == "#" and level.pieces):
            level.pieces.append(mark)
        else:
            return self.read_unquoted(at)
        return at + 1

    def read_unquoted(self, at: int) -> int:
        text, level = self.text, self.level
        mark = text[at]
        if mark == "'":
            end = self.find("'", at + 1)
            level.pieces.append(text[at + 1 : end])
            return end + 1
        if mark == "#":
            return self.find("\n", at)
        if mark == "\n":
            self.end_command("")
            return self.read_heredocs(at + 1)
        if mark in " \t\r":
            self.end_word()
        elif mark == ")" and level.closer == ")" and not level.depth:
            self.end_substitution()
        elif mark in "()":
            self.end_command("")
            self.subshells += not level.depth
            level.depth = max(0, level.depth + (1 if mark == "(" else -1))
        elif text.startswith(_REDIRECTS, at):
            return self.read_redirect(at)
        else:
            operator = next(each for each in _OPERATORS if text.startswith(each, at))
            self.end_command("|" if operator == "|&" else operator)
            return at + len(operator)
        return at + 1

    def read_redirect(self, at: int) -> int:
        level = self.level
        operator = next(each for each in _REDIRECTS if self.text.startswith(each, at))
        if len(level.pieces) == 1 and level.pieces[0].isdigit():
            level.pieces.clear()  # the 2 of 2>
        self.end_word()
        if "[[" not in level.command.words[:3]:  # there it compares
            level.redirect = operator
        return at + len(operator)

    def read_heredocs(self, at: int) -> int:
        for command, delimiter in self.heredocs:
            start, end = at, self.find("\n", at)
            while at < len(self.text) and self.text[at:end].strip() != delimiter:
                at, end = end + 1, self.find("\n", end + 1)
            command.stdin = self.text[start:at]
            at = end + 1
        self.heredocs.clear()
        return at

    def find(self, closer: str, at: int) -> int:
        """What is never closed runs to the end of the text."""
        found = self.text.find(closer, at)
        return found if found >= 0 else len(self.text)

    def start_substitution(self, closer: str) -> None:
        self.level.pieces.append("$()")
        self.outer.append(self.level)
        self.level = _Level(closer)

    def end_substitution(self) -> None:
        self.end_command("")
        self.level = self.outer.pop()

    def end_word(self) -> None:
        level = self.level
        if not level.pieces:
            return
        word, redirect, command = "".join(level.pieces), level.redirect, level.command
        level.pieces, level.redirect = [], ""
        if not redirect:
            command.words.append(word)
        elif redirect == "<<<":
            command.stdin = word
        elif redirect.startswith("<<"):
            self.heredocs.append((command, word))
        elif redirect == ">&" and (word.isdigit() or word == "-"):
            pass  # joins or closes a descriptor
        elif not redirect.startswith("<") and not word.startswith("/dev/"):
            (command.appends if redirect.endswith(">>") else command.writes).append(word)

    def end_command(self, operator: str) -> None:
        """Without an operator, one that no command has followed yet stays in force."""
        self.end_word()
        level, command = self.level, self.level.command
        _unwrap(command)
        command.subshell = self.subshells if level.depth else 0
        if command.words or command.assignments or command.writes or command.appends:
            self.commands.append(command)
            operator = operator or ";"
        level.command, level.redirect = Command(operator or command.after), ""
