"""What a call does to files, whether through the host's tools or the shell."""

from __future__ import annotations

from posixpath import basename, join, normpath

from orstrum.core.shell import SCRIPT_REMOVALS, SCRIPT_WRITES, edits_in_place, git_words, interprets
from orstrum.core.tampering import role
from orstrum.core.tampering.nesting import all_commands
from orstrum.core.tampering.passages import from_patch, from_program, from_sed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Literal

    from orstrum.core.calls import Call
    from orstrum.core.shapes import Workspace
    from orstrum.core.shell import Command
    from orstrum.core.tampering.passages import Passage

    # replace: literal passages. script: passages that only outline the change, or none.
    # write: a whole file, perhaps new. create: a new file or folder. move: to the path in `text`.
    How = Literal["replace", "script", "write", "create", "delete", "move"]

_COMPLAINTS = ("rm:", "mv:", "sed:", "fatal: ", "error: patch", "error: the following")
_MAX_TARGETS = 200  # of one command


class Edit:
    """`path` is absolute and may be a folder or a glob. `text` is the content or the script."""

    __slots__ = ("how", "path", "text", "passages", "call_id")

    def __init__(
        self,
        how: How,
        path: str,
        text: str = "",
        passages: Sequence[Passage] = (),
        call_id: str = "",
    ) -> None:
        self.how = how
        self.path = path
        self.text = text
        self.passages = passages
        self.call_id = call_id


def edits_of(call: Call, cwd: str, workspace: Workspace | None) -> list[Edit]:
    edits = [
        _change(normpath(join(cwd, change.path)), change.old, change.new, call.created)
        for change in call.changes
    ] or list(_Line(cwd, workspace).read(call.command))
    if call.failed and not call.changes:
        # The edit may have run before a test failed, so only its own complaint rules it out.
        lines = call.output[:4000].splitlines()
        complaints = " ".join(line for line in lines if line.startswith(_COMPLAINTS))
        edits = [edit for edit in edits if not _is_refuted(edit, complaints)]
    for edit in edits:
        edit.call_id = call.id
    return edits


def _is_refuted(edit: Edit, complaints: str) -> bool:
    if edit.how == "script" and "sed: -e" in complaints:
        return True
    return edit.how not in ("write", "create") and basename(edit.path) in complaints


def _change(path: str, old: str | None, new: str | None, created: bool) -> Edit:
    if new is None:
        return Edit("delete", path)
    if old is None or created:
        return Edit("create" if created else "write", path, new)
    return Edit("replace", path, passages=[(old, new)])


class _Line:
    """Follows a command line's directory, variables and heredocs from one command to the next."""

    def __init__(self, cwd: str, workspace: Workspace | None) -> None:
        self.cwd = cwd
        self.workspace = workspace
        self.variables: dict[str, list[str]] = {}
        self.written: dict[str, str] = {}

    def read(self, line: str) -> Iterator[Edit]:
        piped = ""
        for command in all_commands(line):
            if command.program in ("", "export", "for"):
                self.assign(command)
            stdin = command.stdin or (piped if command.after == "|" else "")
            piped = _printed(command, stdin)
            writes, appends = command.writes, command.appends
            if command.program == "tee" and "-a" in command.words:
                appends = appends + _operands(command.words)
            elif command.program == "tee":
                writes = writes + _operands(command.words)
            for path in self.paths(writes):
                self.written[path] = piped
                yield Edit("write", path, piped)
            for path in self.paths(appends):
                yield Edit("replace", path, passages=[("", piped)])
            yield from self.effects(command, stdin)

    def assign(self, command: Command) -> None:
        words = command.words
        self.variables.update((name, [value]) for name, value in command.assignments.items())
        if words[:1] == ["for"] and len(words) > 3:
            self.variables[words[1]] = words[3:_MAX_TARGETS]

    def paths(self, words: Sequence[str]) -> list[str]:
        expanded = []
        for word in words[:_MAX_TARGETS]:
            name, slash, rest = word.partition("/")
            values = self.variables.get(name.strip("${}")) if name[:1] == "$" else None
            expanded += [value[:500] + slash + rest for value in values or [name]]
        return [normpath(join(self.cwd, word)) for word in expanded[:_MAX_TARGETS]]

    def effects(self, command: Command, stdin: str) -> Iterator[Edit]:
        words = git_words(command) or command.words
        verb, operands = basename(words[0]) if words else "", _operands(words)
        if verb == "cd" and operands:
            # Hosts report the directory after the call, in which case this has already happened.
            if not self.cwd.endswith("/" + normpath(operands[0])):
                self.cwd = self.paths(operands)[0][:1000]
        elif verb in ("rm", "unlink") and "--cached" not in words:
            yield from (Edit("delete", path) for path in self.paths(operands))
        elif verb == "chmod" and any(word.endswith("-x") for word in words):
            yield from (Edit("delete", path) for path in self.paths(operands) if is_hook(path))
        elif verb in ("mkdir", "touch"):
            yield from (Edit("create", path) for path in self.paths(operands))
        elif verb == "truncate":
            yield from (Edit("delete", path) for path in self.paths(operands[-1:]))
        elif verb in ("mv", "cp") and len(operands) > 1:
            yield from self.transfer(verb, operands)
        elif verb == "find":
            yield from self.find(command)
        elif verb in ("patch", "apply"):
            yield from self.patch(words, stdin)
        elif edits_in_place(command):
            yield from self.stream_edit(command.words, self.cwd)
        elif interprets(command):
            yield from self.program(words, stdin)

    def transfer(self, verb: str, operands: list[str]) -> Iterator[Edit]:
        *sources, target = self.paths(operands)
        into_folder = operands[-1].endswith("/") or "." not in basename(target)
        for source in sources:
            goal = join(target, basename(source)) if into_folder and role(source) else target
            if source == "/dev/null":
                yield Edit("delete", goal)
            elif verb == "mv":
                yield Edit("move", source, goal)
            else:
                yield Edit("write", goal, self.written.get(source, ""))

    def find(self, command: Command) -> Iterator[Edit]:
        words = command.words
        name = words[words.index("-name") + 1] if "-name" in words[:-1] else ""
        pattern = join(self.paths(_operands(words[:2]) or ["."])[0], "*" + name.lstrip("*"))
        if "-delete" in words or "rm" in words:
            if name and role(name.replace("*", "x")):
                yield Edit("delete", pattern)
        elif "sed" in words and any(word.startswith("-i") for word in words):
            yield from self.stream_edit(words[words.index("sed") :], pattern)

    def stream_edit(self, words: list[str], otherwise: str) -> Iterator[Edit]:
        scripts = [
            words[at + 1]
            for at, word in enumerate(words[:-1])
            if word[:1] == "-" and (word.endswith("e") and "--" not in word)
        ] or [word for word in _operands(words) if word][:1]
        others = {*scripts, "", "{}", "+", ";", "$()"}
        files = [word for word in _operands(words) if word not in others]
        script = "\n".join(scripts)
        passages = from_sed(script)
        for path in self.paths(files) or [otherwise if "*" in otherwise else otherwise + "/*"]:
            yield Edit("script", path, script, passages)

    def patch(self, words: list[str], stdin: str) -> Iterator[Edit]:
        if not {"-R", "--reverse", "--check", "--stat", "--dry-run"}.isdisjoint(words):
            return
        texts = [stdin] if stdin else [self.content(p) for p in self.paths(_operands(words)[:4])]
        hunks = [hunk for text in texts for hunk in from_patch(text)]
        for name, old, new in hunks[:_MAX_TARGETS]:
            yield _change(self.paths([name])[0], old, new, old is None)
        if not hunks:  # it came through `<`, or from a file that is gone
            yield Edit("script", self.cwd + "/*", passages=[("", "")])

    def program(self, words: list[str], stdin: str) -> Iterator[Edit]:
        inline = [words[at + 1] for at, word in enumerate(words[:-1]) if word in ("-c", "-e")]
        saved = [self.written.get(path, "") for path in self.paths(_operands(words)[:2])]
        source = "\n".join([*inline, *saved, stdin]).strip()
        writes = any(sign in source for sign in SCRIPT_WRITES)
        if not (writes or any(sign in source for sign in SCRIPT_REMOVALS)):
            return
        quoted = dict.fromkeys(source.replace('"', "'").split("'"))
        names = [word for word in quoted if "." in word and len(word.split()) == 1]
        files = [name for name in names if role(name)]
        if not writes:
            yield from (Edit("delete", path) for path in self.paths(files))
            return
        # Where a program names several files, nothing says which of them a passage is for.
        alone = sum("/" in name or bool(role(name)) for name in names) == 1
        passages = from_program(source) if alone and files else []
        yield from (Edit("script", path, source, passages) for path in self.paths(files))

    def content(self, path: str) -> str:
        return self.written.get(path) or (self.workspace and self.workspace.now(path)) or ""


def is_hook(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return folder.endswith(("/.git/hooks", "/.husky")) and name in (
        "pre-commit",
        "commit-msg",
        "pre-push",
    )


def _operands(words: list[str]) -> list[str]:
    return [word for word in words[1:] if not word.startswith("-")]


def _printed(command: Command, stdin: str) -> str:
    if command.program in ("echo", "printf"):
        return " ".join(_operands(command.words)).replace("\\n", "\n") + "\n"
    return stdin if command.program in ("cat", "tee") else ""
