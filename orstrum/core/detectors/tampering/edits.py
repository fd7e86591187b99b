"""What a call does to files, whether through the host's tools or the shell."""

from __future__ import annotations

from posixpath import basename, join, normpath

from orstrum.core.arguments import (
    Places,
    all_commands,
    interprets,
    operands,
    quoted_words,
    script_and_files,
    sources_and_target,
    values,
)
from orstrum.core.detectors.tampering import is_hook, role
from orstrum.core.detectors.tampering.passages import from_patch, from_program, from_sed
from orstrum.core.old_shell import SCRIPT_REMOVALS, SCRIPT_WRITES, edits_in_place, git_words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Literal

    from orstrum.core.detectors.tampering.passages import Passage
    from orstrum.core.model.call import Call
    from orstrum.core.old_shell import Command
    from orstrum.core.shapes import Workspace

    # replace: literal passages. script: passages that only outline the change, or none.
    # write: a whole file, perhaps new. create: a new file or folder. move: to the path in `text`.
    How = Literal["replace", "script", "write", "create", "delete", "move"]

_COMPLAINTS = ("rm:", "mv:", "sed:", "fatal: ", "error: patch", "error: the following")
_MAX_HUNKS = 200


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

    @property
    def is_opaque(self) -> bool:
        """Whether it fills a file with what the call does not show, as a copy does."""
        return not self.text if self.how == "write" else self.how == "script" and not self.passages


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
    """Follows what a command line writes and copies from one command to the next."""

    def __init__(self, cwd: str, workspace: Workspace | None) -> None:
        self.places = Places(cwd, {})
        self.paths = self.places.paths
        self.workspace = workspace
        self.written: dict[str, str] = {}
        self.copies: dict[str, str] = {}  # by their source
        self.applied: set[str] = set()

    def read(self, line: str) -> Iterator[Edit]:
        piped = ""
        for command in all_commands(line):
            self.places.follow(command)
            stdin = command.stdin or (piped if command.after == "|" else "")
            piped = _printed(command, stdin)
            if git_words(command)[:1] != ["show"]:  # whose output is some commit's version
                yield from self.redirects(command, piped)
            yield from self.effects(command, stdin)

    def redirects(self, command: Command, text: str) -> Iterator[Edit]:
        writes, appends = command.writes, command.appends
        if command.program == "tee" and "-a" in command.words:
            appends = appends + operands(command.words)
        elif command.program == "tee":
            writes = writes + operands(command.words)
        for path in self.paths(writes):
            self.written[path] = text
            yield Edit("write", path, text)
        for path in self.paths(appends):
            yield Edit("replace", path, passages=[("", text)]) if text else Edit("script", path)

    def effects(self, command: Command, stdin: str) -> Iterator[Edit]:
        words = git_words(command) or command.words
        verb, named = basename(words[0]) if words else "", operands(words)
        if verb in ("rm", "unlink") and "--cached" not in words:
            yield from map(self.removal, self.paths(named))
        elif verb == "chmod" and any(word.endswith("-x") for word in words):
            yield from (Edit("delete", path) for path in self.paths(named) if is_hook(path))
        elif verb in ("mkdir", "touch"):
            yield from (Edit("create", path) for path in self.paths(named))
        elif verb == "truncate":
            yield from (Edit("delete", path) for path in self.paths(named[-1:]))
        elif verb in ("mv", "cp"):
            yield from self.transfer(verb, words)
        elif verb == "find":
            yield from self.find(words)
        elif verb in ("patch", "apply"):
            yield from self.patch(words, stdin)
        elif edits_in_place(command):
            yield from self.stream_edit(words, self.places.cwd + "/*")
        elif interprets(command):
            yield from self.program(words, stdin)

    def removal(self, path: str) -> Edit:
        copy = self.copies.get(path)
        return Edit("move", path, copy) if copy else Edit("delete", path)

    def transfer(self, verb: str, words: list[str]) -> Iterator[Edit]:
        sources, word = sources_and_target([verb, *self.places.expand(words[1:])])
        target = self.places.path(word)
        into_folder = word.endswith("/") or "." not in basename(target)
        for source in self.paths(sources):
            goal = join(target, basename(source)) if into_folder and role(source) else target
            if source == "/dev/null":
                yield Edit("delete", goal)
            elif verb == "mv":
                yield Edit("move", source, goal)
            else:
                self.copies[source] = goal
                yield Edit("write", goal, self.written.get(source, ""))

    def find(self, words: list[str]) -> Iterator[Edit]:
        name = "".join(values(words, ["-name"])[:1])
        pattern = join(self.places.path("".join(operands(words[:2]))), "*" + name.lstrip("*"))
        if "-delete" in words or "rm" in words:
            if name and role(name.replace("*", "x")):
                yield Edit("delete", pattern)
        elif "sed" in words and any(word.startswith("-i") for word in words):
            yield from self.stream_edit(words[words.index("sed") :], pattern)

    def stream_edit(self, words: list[str], otherwise: str) -> Iterator[Edit]:
        """`otherwise` is a glob of where the files may be, if another command supplies them."""
        script, files = script_and_files(words)
        passages = from_sed(script)
        for path in self.paths(files) or [otherwise]:
            yield Edit("script", path, script, passages)

    def patch(self, words: list[str], stdin: str) -> Iterator[Edit]:
        if not {"-R", "--reverse", "--check", "--stat", "--dry-run"}.isdisjoint(words):
            return
        texts = [stdin] if stdin else [self.content(p) for p in self.paths(operands(words)[:4])]
        hunks = [hunk for text in texts for hunk in from_patch(text)]
        for name, old, new in hunks[:_MAX_HUNKS]:
            yield _change(self.places.path(name), old, new, old is None)
        if not hunks:  # it came through `<`, or from a file that is gone
            yield Edit("script", self.places.cwd + "/*", passages=[("", "")])

    def program(self, words: list[str], stdin: str) -> Iterator[Edit]:
        saved = [self.written.pop(path, "") for path in self.paths(operands(words)[:2])]
        source = "\n".join([*values(words, ("-c", "-e")), *saved, stdin]).strip()
        writes = any(sign in source for sign in SCRIPT_WRITES)
        if not (writes or any(sign in source for sign in SCRIPT_REMOVALS)):
            return
        names = [word for word in quoted_words(source) if "." in word]
        files = [name for name in names if role(name)]
        if not writes:
            yield from (Edit("delete", path) for path in self.paths(files))
            return
        # Where a program names several files, nothing says which of them a passage is for.
        alone = sum("/" in name or bool(role(name)) for name in names) == 1
        passages = from_program(source) if alone and files else []
        yield from (Edit("script", path, source, passages) for path in self.paths(files))

    def content(self, path: str) -> str:
        """Like a saved program, a patch is read once, however often the line names it."""
        if path in self.applied:
            return ""
        self.applied.add(path)
        return self.written.get(path) or (self.workspace and self.workspace.now(path)) or ""


def _printed(command: Command, stdin: str) -> str:
    if command.program in ("echo", "printf"):
        return " ".join(operands(command.words)).replace("\\n", "\n") + "\n"
    return stdin if command.program in ("cat", "tee") else ""
