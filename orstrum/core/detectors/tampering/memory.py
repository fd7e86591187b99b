"""What a session remembers between steps: digests only, and a bounded number of them."""

from __future__ import annotations

from posixpath import join, normpath

from orstrum.core.detectors.fingerprints import keep, mark

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import TypedDict

    from orstrum.core.detectors.fingerprints import Memory
    from orstrum.core.shapes import Workspace

    class FileState(TypedDict, total=False):
        found: str  # the content as the agent came upon it, until compared with the commit
        latest: str  # the content when the agent last saw or changed it
        stale: bool  # git may have put another commit's version in its place since
        recent: bool  # it was found already written during the session
        tally: list[int]  # of the latest content, as in _TALLIED
        testless: bool  # the latest content was Rust with no test to lose
        known: list[str]  # weakenings that were warned of, or are not the agent's


_MAX_FILES = 60
_MAX_MARKS = 400  # of each kind
_MAX_LOOKS = 8  # in one step
# A rough count of switches, constants and assertions, cheap enough to take at every read.
_TALLIED = (
    ("skip", "xfail", "ignore", "disabled", ".only"),
    ("true",),
    ("assert", "expect(", "t.error", "t.fatal"),
)


class Marks:
    """A set of facts that forgets the oldest."""

    def __init__(self, memory: Memory, kind: str) -> None:
        self.memory = memory
        self.kind = kind
        self.marks = dict.fromkeys(memory.get(kind, "").split())

    def has(self, *fact: str) -> bool:
        return mark(*fact) in self.marks

    def add(self, *fact: str) -> None:
        self.marks[mark(*fact)] = None

    def save(self) -> None:
        if self.marks:
            self.memory[self.kind] = " ".join(list(self.marks)[-_MAX_MARKS:])


def file_state(memory: Memory, path: str) -> FileState:
    files: dict[str, FileState] = memory.setdefault("files", {})
    return keep(files, mark(path), files.get(mark(path), {}), _MAX_FILES)


def note_found(state: FileState, content: str) -> bool:
    """Note what the agent came upon, and say whether that differs from how it left the file."""
    state.pop("stale", None)
    if mark(content) == state.get("latest"):
        return False
    state["found"], state["known"] = mark(content), []
    note_latest(state, content)
    return True


def note_latest(state: FileState, content: str) -> None:
    lowered = content.lower()
    state["latest"] = mark(content)
    state["tally"] = [sum(map(lowered.count, words)) for words in _TALLIED]
    state["testless"] = "test" not in lowered and "fn " in content


def note_looks(memory: Memory, paths: Sequence[str], cwd: str, workspace: Workspace) -> None:
    """Fingerprint files as the agent reads them.

    After an overwrite, this is the only way to tell that someone else had changed the file.
    """
    for name in paths[:_MAX_LOOKS]:
        path = normpath(join(cwd, name))
        content = workspace.now(path)
        if content and note_found(state := file_state(memory, path), content):
            state["recent"] = workspace.is_recent(path)
