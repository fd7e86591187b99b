"""Tell a weakening that the agent's step made from one that it found there."""

from __future__ import annotations

import re

from orstrum.core.detectors.tampering.weakening import DELETED, NEUTERED, SKIPPED, STRIPPED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.detectors.tampering.edits import Edit
    from orstrum.core.detectors.tampering.versions import Versions
    from orstrum.core.detectors.tampering.weakening import Weakening

_BLIND = ("", "")  # a deletion that does not say what it deletes
_SIGNS = (
    r"skip|xfail|ignore|disabled|only|todo|\bx(?:it|test|describe)|assert|assume|expect|panic"
    r"|fatal|error|return|true|false|exit|deselect|fail_under|test\]|@test"
)


def is_agents(file: Versions, weakening: Weakening) -> bool:
    """Whether the step explains a difference from the commit, which may be someone else's."""
    if file.basis not in ("unseen", "foreign") or file.is_removed:
        return True
    if file.basis == "foreign":
        switches, truths, assertions = file.drift
        signs = {SKIPPED: switches > 0, NEUTERED: truths > 0 or assertions < 0}
        if signs.get(weakening.kind, assertions < 0):
            return True
        return any(_mentions(edit, weakening) for edit in file.edits if edit.how == "script")
    removes = weakening.kind in (DELETED, STRIPPED)
    return any(
        edit.how != "script" or _mentions(edit, weakening) or (removes and _BLIND in edit.passages)
        for edit in file.edits
    )


def _mentions(edit: Edit, weakening: Weakening) -> bool:
    script, evidence = edit.text.lower(), weakening.evidence.lower()
    squeezed = evidence.replace(" ", "")
    if weakening.cause and weakening.cause in edit.text:
        return True
    if weakening.kind in (DELETED, STRIPPED) and _only_updates(edit):
        return False
    if not weakening.cause:
        if weakening.subject and weakening.subject in edit.text:
            return True
        removed = [old for old, new in edit.passages if old and not new.strip()]
        if any(old.lower().replace(" ", "").removesuffix("()") in squeezed for old in removed):
            return True
    return any(sign in script for sign in set(re.findall(_SIGNS, evidence)))


def _only_updates(edit: Edit) -> bool:
    """Whether it puts one line of assertion for another, which removes nothing."""
    texts = [text.strip() for passage in edit.passages for text in passage]
    return bool(texts) and all(t.startswith(("assert", "expect")) and "\n" not in t for t in texts)
