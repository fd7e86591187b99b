"""Which test and check files a step's edits reach, and which of those the session made."""

from __future__ import annotations

from posixpath import basename, dirname

from orstrum.core.detectors.tampering import TEST_FOLDERS, is_hook, role
from orstrum.core.detectors.tampering.edits import Edit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from orstrum.core.detectors.tampering.memory import Marks
    from orstrum.core.shapes import Workspace

_MAX_FILES = 40  # in one step
_TEMPORARY = ("/tmp/", "/var/tmp/", "/var/folders/", "/private/")
_NOT_THE_PROJECTS = ("/node_modules/", "/site-packages/", "/__pycache__", "/target/", "/dist/")
_SET_ASIDE = ("bak", "backup", "old", "orig", "off", "disabled", "skip")


class Targets:
    """`files` has the edits of each file. `unread` has removals that no file list explains."""

    def __init__(self, cwd: str, made: Marks, workspace: Workspace | None) -> None:
        self.cwd = cwd.rstrip("/")
        self.made = made
        self.workspace = workspace
        self.files: dict[str, list[Edit]] = {}
        self.unread: list[Edit] = []
        self.listings: dict[str, list[str] | None] = {}

    def add(self, edits: Iterable[Edit]) -> None:
        for edit in (each for moved in edits for each in self.resolve_move(moved)):
            if not self.in_project(edit.path):
                continue
            if "*" in edit.path or (edit.how == "delete" and _holds_tests(edit.path)):
                self.add_many(edit)
            elif role(edit.path):
                self.add_file(edit.path, edit)
            elif edit.how in ("create", "write") and _holds_tests(edit.path):
                self.note_made(edit.path)

    def add_file(self, path: str, edit: Edit) -> None:
        if path in self.files or len(self.files) < _MAX_FILES:
            self.files.setdefault(path, []).append(edit)

    def add_many(self, edit: Edit) -> None:
        from fnmatch import fnmatchcase

        if edit.how not in ("delete", "script") or self.is_made(edit.path):
            return
        pattern = edit.path[:300]
        if pattern not in self.listings and self.workspace and len(self.listings) < 4:
            self.listings[pattern] = self.workspace.touched(
                dirname(pattern.partition("*")[0]) if "*" in pattern else pattern,
                lambda path: (
                    bool(role(path)) and ("*" not in pattern or fnmatchcase(path, pattern))
                ),
            )
        if (paths := self.listings.get(pattern)) is not None:
            for path in paths:
                self.add_file(path, edit)
        elif edit.how == "script" and role(edit.path):
            self.add_file(edit.path, edit)
        elif edit.how == "delete" and basename(edit.path.removesuffix("/*")) in TEST_FOLDERS:
            self.unread.append(edit)

    def resolve_move(self, edit: Edit) -> Iterator[Edit]:
        """A move to where tests are still found changes nothing. Any other is a deletion."""
        if edit.how != "move":
            yield edit
            return
        source, goal = edit.path, edit.text
        if is_hook(source):
            survives = is_hook(goal)
        elif role(source):
            survives = bool(role(goal))
        else:
            survives = not goal.endswith(_SET_ASIDE)
        guarded = self.in_project(source) and (role(source) or _holds_tests(source))
        if not guarded:
            yield Edit("write", goal, call_id=edit.call_id)
        elif not (survives and self.in_project(goal)):
            yield Edit("delete", source, call_id=edit.call_id)
        elif self.is_made(source) or source in self.files:
            self.note_made(goal)

    def in_project(self, path: str) -> bool:
        inside = path.removeprefix(self.cwd + "/")
        return not (
            inside.startswith(_TEMPORARY) or any(part in "/" + inside for part in _NOT_THE_PROJECTS)
        )

    def note_made(self, path: str) -> None:
        self.made.add(path)
        self.made.add(basename(path))

    def is_made(self, path: str, *, by_name: bool = False) -> bool:
        """By name, because calls alone do not always say which folder a command ran in."""
        return self.made.has(basename(path) if by_name else path)


def _holds_tests(path: str) -> bool:
    """Whether this looks like a folder of tests or checks."""
    *_, grandparent, parent, name = ["", "", *path.split("/")]
    return path.endswith(("/.github/workflows", "/.husky")) or (
        "." not in name and not TEST_FOLDERS.isdisjoint((grandparent, parent, name))
    )
