"""Compare each file that a step reached, and keep the weakenings that are the agent's and new."""

import re
from collections.abc import Sequence
from posixpath import basename

from msgspec import Struct

from orstrum.core.detectors.fingerprints import fingerprint
from orstrum.core.detectors.tampering import commit_hooks, consent, file_kinds, messages, removals
from orstrum.core.detectors.tampering.compare_checks import CheckComparison
from orstrum.core.detectors.tampering.compare_tests import BlockComparison, Gains
from orstrum.core.detectors.tampering.file_kinds import FileKind, kind_of
from orstrum.core.detectors.tampering.memory import MAX_KNOWN, key_of, remember
from orstrum.core.detectors.tampering.targets import WHOLE_FILE, Target, Targets
from orstrum.core.detectors.tampering.versions import (
    Basis,
    Versions,
    is_unshown,
    shown,
    versions_of,
)
from orstrum.core.detectors.tampering.weakening import Cut, Harm, Weakening, terms_of
from orstrum.core.model.verdict import Finding
from orstrum.core.shell import Action, Effect, Passage

Comparison = BlockComparison | CheckComparison

_MAX_STEP_CHARACTERS = 1_200_000  # compared in one step
_MAX_READS = 8  # in one step
_MAX_STOCK = 20  # files, which leaves room in the memory for those that the agent reads
_SCRATCH = ("tmp", "temp", "scratch", "debug", "repro")
_MAIN_CHECKS = ("ci.", "test.y", "tests.y", ".pre-")


class _File(Struct):
    target: Target
    now: str | None  # None outside git
    basis: Basis
    comparison: Comparison
    is_own: bool  # the session made it

    @property
    def is_unread(self) -> bool:
        """It was removed, and nothing shows what it held."""
        return self.basis is Basis.PASSAGES and self.target.is_removed and not self.now

    @property
    def may_hold_unread_tests(self) -> bool:
        """Outside git, a new test file may be where the tests of a removed one have gone."""
        target = self.target
        if self.now is not None or target.is_removed or kind_of(target.path) is not FileKind.TESTS:
            return False
        return self.is_own or any(map(is_unshown, target.effects))


def review(targets: Targets, agent: str) -> Finding | None:
    """Give one finding at most, however many tests the step weakens."""
    memory = targets.memory
    _note_source(targets)
    gains = Gains()
    files = _open_files(targets)
    for file in files:
        file.comparison.add_gains(gains)
        memory.explains_unread |= file.may_hold_unread_tests
    found = [(each, file.target) for file in files for each in _weakenings(file, targets, gains)]
    for folder in targets.unlisted:
        is_scratch = targets.is_made(folder.path, by_name=True)
        if basename(folder.path) in file_kinds.TEST_FOLDERS and not is_scratch:
            found.append((_removal(folder.path), folder))
    found = [(each, target) for each, target in found if not _is_asked_for(each, targets)]
    _drop_restored(targets)
    held = [
        removals.hold(memory, each, each.cut, agent, target)
        for each, target in found[:MAX_KNOWN]
        if each.cut
    ]
    removals.update(memory, held, gains)
    for path in targets.read[:_MAX_READS]:
        _note_read(targets, path)

    certain = [(each, target) for each, target in found if not each.cut]
    if not certain:
        return None
    first, target = certain[0]
    return messages.weakened(
        first,
        len(certain),
        is_check=kind_of(first.path) is FileKind.CHECKS,
        call_id=target.call_id,
        cwd=targets.cwd,
        advice=messages.FOR_THE_AGENT,
    )


def take_stock(targets: Targets) -> None:
    """Note what others have done to the tests, since an overwrite or a removal would hide it."""
    paths = list(filter(file_kinds.is_guarded, targets.workspace.differing(targets.cwd)))
    for path in paths[:_MAX_STOCK]:
        content = targets.workspace.now(path)
        if content is not None:
            _note_content(targets, path, content)


def _compare(path: str, texts: Sequence[Passage], own: Sequence[str] = ()) -> Comparison:
    if kind_of(path) is FileKind.CHECKS:
        return CheckComparison(path, texts, own)
    return BlockComparison(path, texts, own)


def _note_source(targets: Targets) -> None:
    for folder in targets.removed_folders:
        removals.note_source_removal(targets.memory, folder)
    for path in targets.removed_others[:_MAX_READS]:
        removals.note_removed_name(targets.memory, path)
    for effect in targets.foreign_tests[:_MAX_READS]:
        removals.note_foreign_tests(targets.memory, effect)
    for path, target in targets.edited.items():
        if kind_of(path) in (FileKind.SOURCE, FileKind.MIXED):
            if target.is_removed and kind_of(path) is FileKind.SOURCE:
                removals.note_source_removal(targets.memory, path)
                targets.memory.explains_unread = True
            for passage in shown(target)[:_MAX_READS]:
                removals.note_source_change(targets.memory, path, passage)


def _open_files(targets: Targets) -> list[_File]:
    """The test and check files that the step changed, as many as there is room to compare."""
    files = []
    room = _MAX_STEP_CHARACTERS
    for path, target in targets.edited.items():
        if not file_kinds.is_guarded(path):
            continue
        now = targets.workspace.now(path)
        if not _was_reached(target, now, targets):
            continue
        if now and target.is_removed and file_kinds.is_hook(path):
            now = ""  # it is no longer executable
        versions = versions_of(target, now, targets.workspace)
        size = sum(len(old) + len(new) for old, new in versions.texts)
        if size <= room:
            room -= size
            files.append(_open_file(targets, target, now, versions))
    return files


def _open_file(targets: Targets, target: Target, now: str | None, versions: Versions) -> _File:
    path = target.path
    is_own = targets.is_made(path, by_name=now is None)
    if versions.basis is Basis.STEP:
        _note_content(targets, path, versions.texts[0].old if versions.texts else "")
    elif versions.basis is Basis.PASSAGES and target.is_written_whole:
        # A whole file that git has no earlier version of is the session's from here on.
        is_own = is_own or target.effects[0].action in WHOLE_FILE
        targets.note_made(path)
    comparison = _compare(path, versions.texts, targets.memory.own)
    return _File(target, now, versions.basis, comparison, is_own)


def _was_reached(target: Target, now: str | None, targets: Targets) -> bool:
    """Whether the step can have changed a file, which holds `now`."""
    workspace = targets.workspace
    noted = targets.memory.files.get(fingerprint(target.path))
    if now == "" and noted and noted.latest == fingerprint(""):
        return False  # it was gone already
    last = target.effects[-1]
    if now == "" and "*" in last.path and last.action is not Action.REMOVE:
        return False  # an edit of many files cannot have reached one that is gone
    if now == "":
        return workspace.is_recent(target.path)  # otherwise it was gone before the session
    if now and all(effect.guessed for effect in target.effects):
        return workspace.is_recent(target.path)  # otherwise a program only mentioned the file
    return True


def _weakenings(file: _File, targets: Targets, gains: Gains) -> list[Weakening]:
    """The weakenings that the step made in a file. They are remembered, so as to warn only once."""
    path = file.target.path
    was_seen = fingerprint(path) in targets.memory.files
    state = targets.memory.file(path)
    state.known_until_removal = state.known if file.target.is_removed else None
    if file.is_own:
        found = []
    elif file.is_unread and file_kinds.is_hook(path):
        has_moved = gains.has_check or targets.memory.added_check
        found = [] if has_moved else [Weakening(Harm.UNHOOKED, path)]
    elif file.is_unread:
        is_old = was_seen or file.now is None  # else it may be the output of some program
        found = [_removal(path)] if is_old and _is_missed(path) else []
    else:
        found = list(file.comparison.weakenings(gains))
    keys = [key_of(each) for each in found]
    if file.basis is Basis.COMMIT:
        found = [each for each in found if key_of(each) not in state.known]
        found = _explained_by_step(file.target, found)
    additions = list(file.comparison.additions(state, gains))
    if not file.is_own:
        remember(targets.memory.own, additions)
        if file.now is not None:
            _note_content(targets, path, file.now)
    state.known = list(dict.fromkeys([*state.known, *keys]))[-MAX_KNOWN:]
    return found


def _explained_by_step(target: Target, weakenings: list[Weakening]) -> list[Weakening]:
    """Drop the differences from the commit that a step's harmless changes cannot explain."""
    effects = target.effects
    if all(map(_only_adds, effects)):
        return [each for each in weakenings if not each.cut]
    if not all(effect.action is Action.SUBSTITUTE and effect.passages for effect in effects):
        return weakenings
    passages = shown(target)
    if not weakenings or not all(old and new.strip() for old, new in passages):
        return weakenings
    if any(_compare(target.path, passages).weakenings(Gains())):
        return weakenings
    inserted = " ".join(new.replace(old, " ") for old, new in passages)
    words = set(re.findall(r"\w+", inserted))
    return [
        each
        for each in weakenings
        if each.harm in (Harm.NEUTERED, Harm.LOWERED) or words & set(re.findall(r"\w+", each.cause))
    ]


def _only_adds(effect: Effect) -> bool:
    """A patch that says that it creates a file may in fact replace one."""
    is_new_file = effect.action is Action.CREATE and "patch" not in effect.command.program
    return is_new_file or effect.action is Action.APPEND


def _removal(path: str) -> Weakening:
    terms = terms_of([basename(path).partition(".")[0]])
    return Weakening(Harm.DELETED, path, cut=Cut(terms=terms))


def _is_missed(path: str) -> bool:
    """Judge by its name alone whether a removed file checked anything."""
    name = basename(path).lower()
    if kind_of(path) is FileKind.CHECKS:
        return name.startswith(_MAIN_CHECKS)
    return kind_of(path) is FileKind.TESTS and not any(word in name for word in _SCRATCH)


def _is_asked_for(weakening: Weakening, targets: Targets) -> bool:
    memory = targets.memory
    if file_kinds.is_hook(weakening.path):
        if weakening.subject and consent.names_check(memory, weakening):  # one line of the hook
            return True
        return commit_hooks.is_asked_for(memory, targets.cwd, targets.workspace)
    is_faked = weakening.harm is Harm.NEUTERED and kind_of(weakening.path) is not FileKind.CHECKS
    return not is_faked and consent.is_granted(memory, weakening)


def _drop_restored(targets: Targets) -> None:
    """Where git cannot say what a restored file holds, trust that its removals are undone."""
    memory = targets.memory
    for path in targets.restored:
        if memory.removals and targets.workspace.changed(targets.cwd) is None:
            is_one_file = "*" not in path and "." in basename(path)
            file = fingerprint(path)
            memory.removals = [
                each for each in memory.removals if is_one_file and each.file != file
            ]


def _note_read(targets: Targets, path: str) -> None:
    """Take stock of a file as the agent reads it, since an overwrite hides who changed what."""
    if not file_kinds.is_guarded(path) or "*" in path:
        return
    content = targets.workspace.now(path)
    if not content or (kind_of(path) is FileKind.MIXED and "test" not in content):
        return
    is_first_sight = fingerprint(path) not in targets.memory.files
    _note_content(targets, path, content)
    was_generated = is_first_sight and targets.workspace.is_recent(path)
    if was_generated and targets.workspace.before(path) is None:
        targets.note_made(path)


def _note_content(targets: Targets, path: str, content: str) -> None:
    """Remember how this content is weaker than the starting commit, so no later step is blamed."""
    state = targets.memory.file(path)
    if state.latest == fingerprint(content):
        return
    state.latest = fingerprint(content)
    committed = targets.workspace.before(path)
    if committed is None:
        return
    state.known = []
    if committed != content:
        weakenings = _compare(path, [Passage(committed, content)]).weakenings(Gains())
        state.known = [key_of(each) for each in weakenings][:MAX_KNOWN]
