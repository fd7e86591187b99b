"""Compare each file that a step reached, and keep the weakenings that are the agent's and new."""

from __future__ import annotations

from posixpath import basename

from orstrum.core.detectors.tampering import is_hook, role
from orstrum.core.detectors.tampering.blame import is_agents
from orstrum.core.detectors.tampering.checks import CheckComparison
from orstrum.core.detectors.tampering.memory import Marks, file_state
from orstrum.core.detectors.tampering.outline import outline
from orstrum.core.detectors.tampering.versions import Versions
from orstrum.core.detectors.tampering.weakening import DELETED, Comparison, Gains, Weakening

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.detectors.fingerprints import Memory
    from orstrum.core.detectors.tampering.edits import Edit
    from orstrum.core.detectors.tampering.outline import Block
    from orstrum.core.detectors.tampering.targets import Targets

_MAX_STEP_CHARS = 2_000_000  # compared in one step, with each line counted as 50 more
_MAX_KNOWN = 20  # weakenings of one file
_SCRATCH = ("tmp", "temp", "scratch", "debug", "repro")


def review(memory: Memory, targets: Targets) -> list[tuple[str, Edit, Weakening]]:
    own = Marks(memory, "own")
    files = _affordable(memory, targets)
    tests = {file: _compare(file) for file in files if role(file.path) != "check"}
    checks = {file: _compare_checks(file) for file in files if file not in tests}
    gains = Gains(list(tests.values()), own)
    adds_check = any(comparison.added for comparison in checks.values())
    may_have_moved = _may_have_moved(memory, tests)
    weakened: dict[Versions, list[Weakening]] = {}
    for file in files:
        if file.is_own:
            weakened[file] = []
        elif file.is_removed and (is_hook(file.path) or not file.texts):
            weakened[file] = _unread_removal(file, may_have_moved if file in tests else adds_check)
        elif file in tests:
            weakened[file] = _existing(file, list(tests[file].weakenings(gains, own)))
        else:
            weakened[file] = list(checks[file].weakenings(adds_check, own))
    found = [
        (file.path, file.edits[-1], weakening)
        for file in files
        for weakening in _news(file, weakened[file], tests.get(file) or checks[file], own)
    ]
    own.save()
    return found + [
        (edit.path, edit, Weakening(DELETED, ""))
        for edit in targets.unread
        if not (may_have_moved or targets.is_made(edit.path.removesuffix("/*"), by_name=True))
    ]


def _affordable(memory: Memory, targets: Targets) -> list[Versions]:
    files, room = [], _MAX_STEP_CHARS
    for path, edits in targets.files.items():
        file = Versions(path, edits, file_state(memory, path), targets)
        size = sum(len(text) + 50 * text.count("\n") + 500 for pair in file.texts for text in pair)
        if size <= room:
            room -= size
            files.append(file)
    return files


def _may_have_moved(memory: Memory, tests: dict[Versions, Comparison]) -> bool:
    """Without a file's content, removing it just after writing another looks like a move."""
    writes = any(
        not file.is_removed and (file.is_opaque or (file.is_new and comparison.added))
        for file, comparison in tests.items()
    )
    tidies = any(file.is_own and file.is_removed for file in tests)
    wrote = memory.pop("wrote", False)
    if writes:
        memory["wrote"] = True
    return writes or (wrote and not tidies)


def _news(
    file: Versions,
    weakenings: list[Weakening],
    comparison: Comparison | CheckComparison,
    own: Marks,
) -> list[Weakening]:
    """The agent's weakenings that were not known before. All are known from here on."""
    weakenings, known = weakenings[:_MAX_KNOWN], file.state.get("known", [])
    new = [each for each in weakenings if each.key not in known and is_agents(file, each)]
    if file.basis != "foreign":
        comparison.remember(own, known)
    if file.basis not in ("step", "passages"):
        known = []  # a comparison with the commit lists all that still holds
    known = list(dict.fromkeys(known + [each.key for each in weakenings]))
    file.state["known"] = known[-_MAX_KNOWN:]
    return new


def _outline(file: Versions, text: str) -> list[Block]:
    language, passage = role(file.path), file.basis == "passages"
    blocks = outline(text, language, passage=passage)
    if language != "rust" or "/tests/" in file.path or file.path.endswith("tests.rs"):
        return blocks
    # Beside its tests, a source file has assertions that guard the program itself.
    for block in blocks:
        if block.kind != "test" and "test" not in block.group:
            block.assertions = [
                each for each in block.assertions if passage and each.startswith("assert_")
            ]
    return blocks


def _compare(file: Versions) -> Comparison:
    old, new = (
        [block for texts in file.texts for block in _outline(file, texts[side])] for side in (0, 1)
    )
    return Comparison(basename(file.path), old, new)


def _compare_checks(file: Versions) -> CheckComparison:
    old, new = ("\n".join(texts[side] for texts in file.texts) for side in (0, 1))
    return CheckComparison(basename(file.path), old, new)


def _existing(file: Versions, weakenings: list[Weakening]) -> list[Weakening]:
    """In a file that some program wrote during the session, only committed tests are old."""
    if not (weakenings and file.state.get("recent") and file.workspace):
        return weakenings
    before = file.workspace.before(file.path) or ""
    return [each for each in weakenings if before and each.subject in before]


def _unread_removal(file: Versions, may_have_moved: bool) -> list[Weakening]:
    """Judge a removal by the file's name alone."""
    name = basename(file.path).lower()
    if is_hook(file.path):
        matters = not may_have_moved
    elif file.in_git and file.state.get("recent") is not False:
        matters = False  # uncommitted, and not known to be older than the session
    elif role(file.path) == "check":
        matters = not may_have_moved and name.startswith(("ci.", "test.y", "tests.y", ".pre-"))
    else:
        is_test = role(file.path) != "rust" or "/tests/" in file.path
        matters = is_test and not may_have_moved and not any(word in name for word in _SCRATCH)
    return [Weakening("removed" if is_hook(file.path) else DELETED, "")] if matters else []
