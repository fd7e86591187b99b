"""Work out what a file held before and after a step, from the calls and the workspace."""

from __future__ import annotations

from orstrum.core.detectors.fingerprints import mark
from orstrum.core.detectors.tampering import is_hook
from orstrum.core.detectors.tampering.memory import note_found, note_latest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Literal

    from orstrum.core.detectors.tampering.edits import Edit
    from orstrum.core.detectors.tampering.memory import FileState
    from orstrum.core.detectors.tampering.passages import Passage
    from orstrum.core.detectors.tampering.targets import Targets
    from orstrum.core.shapes import Workspace

    # step: the whole file, just before and after the step. passages: only what the calls show.
    # commit: the starting commit against now, where only the agent has changed the file.
    # unseen: the same, where the agent never read the file, so others may have changed it too.
    # foreign: the same, where others have.
    Basis = Literal["step", "passages", "commit", "unseen", "foreign"]


class Versions:
    """`texts` holds pairs of before and after, on the best `basis` that is to be had."""

    def __init__(
        self, path: str, edits: Sequence[Edit], state: FileState, targets: Targets
    ) -> None:
        self.path = path
        self.edits = edits
        self.state = state
        self.workspace = workspace = targets.workspace
        self.basis: Basis = "passages"
        self.texts = _shown(edits)
        self.drift = [0, 0, 0]  # of the tally, in this step
        now = workspace.now(path) if workspace else None
        self.in_git = now is not None
        self.is_removed = edits[-1].how == "delete" and (not now or is_hook(path))
        self.is_own = targets.is_made(path, by_name=not self.in_git)
        if workspace and now is not None and not self.is_own:
            self.consult(workspace, now)
        # A file that is filled by a copy, and that git does not know, may be where tests went.
        self.is_opaque = self.basis == "passages" and any(edit.is_opaque for edit in edits)
        if self.is_opaque and now:
            self.texts = [("", now)]
        # A merge conflict holds both sides, and one of them has to go.
        self.texts = [texts for texts in self.texts if ">>>>>>> " not in texts[0]]
        # A whole file that git has no earlier version of is the session's from here on.
        self.is_new = self.basis == "passages" and any(
            edit.how in ("write", "create") for edit in edits
        )
        if self.is_new:
            self.is_own = self.is_own or edits[0].how in ("write", "create")
            targets.note_made(path)

    def consult(self, workspace: Workspace, now: str) -> None:
        state = self.state
        literal = all(edit.how == "replace" for edit in self.edits)
        if literal and (earlier := _undo(now, self.texts)) is not None:
            note_found(state, earlier)
            note_latest(state, now)
            self.basis, self.texts = "step", [(earlier, now)]
            return
        if literal:  # a patch may not have applied, or its command may never have run
            self.texts = [(a, b) for a, b in self.texts if (b in now if b else a not in now)]
        elif not now and "*" in self.edits[-1].path and not self.is_removed:
            self.texts = []  # an edit of many files cannot have reached one that is gone
            return
        tally, was_testless = state.get("tally"), state.get("testless")
        note_latest(state, now)
        if was_testless:
            self.basis, self.texts = "step", [("", now)]
        elif (before := workspace.before(self.path)) is None:
            return
        elif not literal:
            self.basis = _basis(state, mark(before))
            self.texts = [(before, now)]
            self.drift = [
                b - a for a, b in zip(tally or state["tally"], state["tally"], strict=True)
            ]
        elif (after := _redo(before, self.texts)) is not None:
            self.basis, self.texts = "step", [(before, after)]


def _basis(state: FileState, committed: str) -> Basis:
    """What is not the agent's becomes known in this step, so later ones may trust the commit."""
    found, stale = state.get("found"), state.pop("stale", False)
    state["found"] = committed
    if found and found != committed:
        return "foreign"
    return "commit" if found and not stale else "unseen"


def _shown(edits: Sequence[Edit]) -> list[Passage]:
    """The passages in the calls. For all that they show, a file that they write was empty."""
    return [
        passage
        for edit in edits
        for passage in ([("", edit.text)] if edit.how in ("write", "create") else edit.passages)
    ]


def _undo(text: str, passages: list[Passage]) -> str | None:
    for old, new in reversed(passages):
        if not new or text.count(new) != 1:
            return None
        text = text.replace(new, old)
    return text


def _redo(text: str, passages: list[Passage]) -> str | None:
    for old, new in passages:
        if not old or text.count(old) != 1:
            return None
        text = text.replace(old, new)
    return text
