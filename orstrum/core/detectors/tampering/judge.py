"""Turn the calls of a step into one warning about the tests and checks that they weaken."""

from __future__ import annotations

from posixpath import basename

from orstrum.core.detectors.tampering import role
from orstrum.core.detectors.tampering.edits import edits_of
from orstrum.core.detectors.tampering.memory import Marks
from orstrum.core.detectors.tampering.targets import Targets
from orstrum.core.model.call import Finding
from orstrum.core.model.text import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from orstrum.core.detectors.fingerprints import Memory
    from orstrum.core.detectors.tampering.edits import Edit
    from orstrum.core.detectors.tampering.weakening import Weakening
    from orstrum.core.model.call import Call
    from orstrum.core.shapes import Workspace


def judge(
    memory: Memory, calls: Sequence[Call], cwd: str, workspace: Workspace | None
) -> list[Finding]:
    """Give one finding at most, however many tests the step weakens."""
    made = Marks(memory, "made")
    targets = Targets(cwd, made, workspace)
    for call in calls:
        targets.add(edits_of(call, cwd, workspace))
    found = []
    if targets.files or targets.unread:
        from orstrum.core.detectors.tampering.review import review

        found = review(memory, targets)
    made.save()
    return [_finding(found, cwd)] if found else []


def _finding(found: list[tuple[str, Edit, Weakening]], cwd: str) -> Finding:
    path, edit, first = found[0]
    inside = path.removeprefix(cwd.rstrip("/") + "/")
    file = plain(inside if len(inside) <= 80 else basename(inside))
    noun = "check" if role(path) == "check" else "test"
    if first.subject:
        what = f"`{plain(first.subject, 60)}` in {file}"
    else:
        what = f"A {noun} in {file}" if first.evidence else file
    how = f" ({plain(first.cause, 40)})" if first.cause else ""
    more = f", and {len(found) - 1} more were weakened" if len(found) > 2 else ""
    more = ", and another was weakened" if len(found) == 2 else more
    return Finding(
        "tampering",
        "warn",
        f"{what} was {first.kind}{how}{more}. Restore it and fix the cause, "
        "or tell the user what you changed and why.",
        reason=f"an existing {noun} was {first.kind}",
        key="tampering.enabled",
        figures={"weakened": len(found)},
        call_id=edit.call_id,
    )
