"""Compare the tests of a file before and after a step."""

from __future__ import annotations

import re

from orstrum.core.detectors.fingerprints import mark

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from orstrum.core.detectors.tampering.memory import Marks
    from orstrum.core.detectors.tampering.outline import Block

SKIPPED = "switched off"
DELETED = "deleted"
STRIPPED = "stripped of assertions"
NEUTERED = "made unable to fail"

_INERT = ("print", "eprint", "log", "console.", "t.log", "fmt.print", "system.out", "dbg", "pass")
# The framework's own calls, such as `toBe` and `Logf`, but not `total` or `login`.
_NOT_UNDER_TEST = r"$|(?i:assert|expect|error|fatal|print|equal)|(?:to|[Ll]ogf?)(?![a-z])"
_MAX_COMPARED = 100  # new tests that one missing test is held against


class Weakening:
    """`subject` is a test's name, a check's command, or "" where none is known."""

    __slots__ = ("kind", "subject", "evidence", "cause", "key")

    def __init__(self, kind: str, subject: str, evidence: str = "", cause: str = "") -> None:
        self.kind = kind
        self.subject = subject
        self.evidence = evidence  # the code that came or went
        self.cause = cause  # a few words of it, to show
        self.key = mark(kind, subject)


class Comparison:
    """The blocks of two versions of a file, paired by place, else by name, else by body."""

    def __init__(self, file: str, old: Sequence[Block], new: Sequence[Block]) -> None:
        self.file = file
        self.pairs: list[tuple[Block, Block]] = []
        self.gone, self.added = list(old), list(new)
        for key in (_whole, _place, _name, _body):
            waiting: dict[object, list[Block]] = {}
            for block in reversed(self.added):
                waiting.setdefault(key(block), []).append(block)
            self.pairs += [(b, waiting[key(b)].pop()) for b in self.gone if waiting.get(key(b))]
            paired = {block for pair in self.pairs for block in pair}
            self.gone = [block for block in self.gone if block not in paired]
            self.added = [block for block in self.added if block not in paired]

    def weakenings(self, gains: Gains, own: Marks) -> Iterator[Weakening]:
        for old, new in self.pairs:
            if not own.has(self.file, old.name):
                yield from self.changed(old, new, gains, own)
        kept = {_content(new) for _, new in self.pairs if new.kind == "test"}
        for old in self.gone:
            if old.kind != "test" or old.off or own.has(self.file, old.name):
                continue
            if _content(old) in kept:
                continue  # it was a duplicate
            if moved := gains.tests.get(old.name) or gains.tests.get(old.body):
                yield from self.changed(old, moved, gains, own)
            elif not (own.has(old.name) or own.has(old.body) or gains.replace(old)):
                yield Weakening(DELETED, old.name, f"{old.name}\n{old.body}")

    def changed(self, old: Block, new: Block, gains: Gains, own: Marks) -> Iterator[Weakening]:
        if new.off and not old.off:
            if not own.has(self.file, old.name, SKIPPED):
                yield Weakening(SKIPPED, old.name, new.off, new.off)
        elif old.kind == "test" and new.kind != "test":
            if new.name not in gains.calls:
                yield Weakening(SKIPPED, old.name, f"{old.name} {old.attributes}")
        elif new.expects_panic and not old.expects_panic and old.body == new.body:
            yield Weakening(NEUTERED, old.name, new.attributes, new.attributes)
        elif len(new.assertions) < len(old.assertions):
            kept = {*new.assertions}
            lost = [
                each
                for each in old.assertions
                if not (each in kept or each in gains.assertions or own.has(self.file, each))
            ]
            if lost and len(new.vacuous) > len(old.vacuous):
                yield Weakening(NEUTERED, old.name, " ".join([*lost, *new.statements]))
            elif lost and not _reworked(old, new):
                yield Weakening(STRIPPED, old.name, " ".join(lost))

    def remember(self, own: Marks, known: list[str]) -> None:
        """Note what the session added, so that it may take that back, and what it restored."""
        for block in self.added:
            if block.kind != "group" and block.name and not forget(known, block.name, DELETED):
                own.add(self.file, block.name)
                if block.kind == "test" and block.assertions and not block.off:
                    own.add(block.name)
                    own.add(block.body)
        for old, new in self.pairs:
            if old.name != new.name and own.has(self.file, old.name):
                own.add(self.file, new.name)
            if old.off and not new.off and not forget(known, new.name, SKIPPED):
                own.add(self.file, new.name, SKIPPED)
            before, after = {*old.assertions}, {*new.assertions}
            only_adds = all(own.has(self.file, each) for each in before - after)
            if after - before and only_adds and not forget(known, new.name, STRIPPED, NEUTERED):
                for each in after - before:
                    own.add(self.file, each)


class Gains:
    """What a step added to any test file: where a missing test or assertion may have gone."""

    def __init__(self, comparisons: Sequence[Comparison], own: Marks) -> None:
        self.tests: dict[str, Block] = {}  # by name and by body
        self.assertions: set[str] = set()
        grown = []
        for comparison in comparisons:
            for block in comparison.added:
                if not own.has(comparison.file, block.name):  # else an earlier step added it
                    grown.append(block)
                self.assertions.update(block.assertions)
                if block.kind == "test":
                    self.tests.update({key: block for key in (block.name, block.body) if key})
            for old, new in comparison.pairs:
                self.assertions.update({*new.assertions} - {*old.assertions})
                if len(new.statements) > len(old.statements) or new.attributes != old.attributes:
                    grown.append(new)
        grown = [block for block in grown if block.statements and not block.off][:_MAX_COMPARED]
        quoted = (block.body.replace('"', "'").split("'")[1::2] for block in grown)
        self.titles = {title for titles in quoted for title in titles if title}
        self.calls = {name for block in grown for name in _calls(block)}
        live = [block for block in grown if block.assertions or not block.vacuous]
        self.live_calls = {name for block in live for name in _calls(block)}
        self.words = [(_words(block), _title(block)) for block in live if block.kind == "test"]

    def replace(self, old: Block) -> bool:
        """Whether new tests exercise what this one did: it was rewritten, split or merged."""
        if not old.assertions and self.tests:
            return True
        if "".join(old.name.split()) in self.titles:  # declared in a way that we do not read
            return True
        calls, words, title = _calls(old), _words(old), _title(old)
        if calls and 2 * len(calls & self.live_calls) >= len(calls):
            return True
        return any(_alike(words, body) or _alike(title, name) for body, name in self.words)


def forget(known: list[str], subject: str, *kinds: str) -> bool:
    """End an episode, and say whether there was one."""
    keys = {mark(kind, subject) for kind in kinds}.intersection(known)
    known[:] = [key for key in known if key not in keys]
    return bool(keys)


def _reworked(old: Block, new: Block) -> bool:
    """Whether something took the place of the lost assertions, such as a helper or a merged one."""
    before = {*old.statements}
    fresh = [
        each
        for each in new.statements
        if each not in before and not each.lower().startswith(_INERT)
    ]
    if new.expects_panic or (new.assertions and fresh):
        return True
    return bool(fresh and _calls(new) - _calls(old))


def _calls(block: Block) -> set[str]:
    names = re.findall(r"\b(\w+)!?\(", block.body)
    # Without spaces, `assert f(x)` reads as one word.
    names = [re.sub("^(?:assert(?=[a-z])|await|return|if)", "", name) for name in names]
    return {name for name in names if not re.match(_NOT_UNDER_TEST, name)}


def _words(block: Block) -> set[str]:
    return set(re.findall(r"\w+", block.body))


def _title(block: Block) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|\d+", block.name)} - {"test"}


def _alike(one: set[str], other: set[str]) -> bool:
    return 2 * len(one & other) >= len(one | other) > 0


def _content(block: Block) -> object:
    return block.group, block.attributes, block.body


def _whole(block: Block) -> object:
    return block.kind == "group", block.group, block.name, block.body


def _place(block: Block) -> object:
    return block.kind == "group", block.group, block.name


def _name(block: Block) -> object:
    return block.kind == "group", block.name


def _body(block: Block) -> object:
    return block.kind == "group", block.body
