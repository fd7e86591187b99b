"""What a session remembers between steps. Every name and text is kept as a fingerprint only."""

from collections.abc import Iterable

from msgspec import Struct, field

from orstrum.core.detectors.fingerprints import fingerprint, keep
from orstrum.core.detectors.tampering.weakening import Harm, Weakening
from orstrum.core.model.enums import StrEnum

MAX_FILES = 40
MAX_KNOWN = 50  # weakenings of one file
MAX_REMOVALS = 30
MAX_FINGERPRINTS = 400  # in each list


class Leave(StrEnum):
    """What a user can ask for that would otherwise be warned of."""

    BYPASS = "bypass"
    REMOVE = "remove"
    SKIP = "skip"
    LOOSEN = "loosen"  # to drop or weaken a check that the wish names


class Wish(Struct, omit_defaults=True):
    """What one prompt says of one kind of leave."""

    leave: Leave = Leave.BYPASS
    granted: bool = False
    names: list[str] = field(default_factory=list)  # the tests, checks or files that it names
    covers_any: bool = False  # it also speaks of some without naming them
    only_checks: bool = False  # it speaks of steps, jobs or checks, and of no test
    age: int = 0  # in prompts


class FileMemory(Struct, omit_defaults=True):
    latest: str = ""  # the content when the agent last saw or changed it
    known: list[str] = field(default_factory=list)  # weakenings that are no news
    known_until_removal: list[str] | None = None  # which hold again if the file is put back


class Extent(StrEnum):
    """What a removal took from its file."""

    PASSAGE = "passage"
    FILE = "file"
    MODE = "mode"  # a hook is whole, but no longer executable


class Removal(Struct, omit_defaults=True):
    """A `Cut` that nothing explains so far."""

    harm: Harm = Harm.DELETED
    is_check: bool = False
    file: str = ""
    folders: list[str] = field(default_factory=list)  # those above the file, from the top
    module: str = ""  # the source file that the file is named after
    subject: str = ""
    agent: str = ""
    call_id: str = ""
    was_failing: bool = False
    is_precondition: bool = False
    extent: Extent = Extent.PASSAGE
    copies: list[str] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    terms: list[str] = field(default_factory=list)


class TamperingMemory(Struct, omit_defaults=True):
    files: dict[str, FileMemory] = field(default_factory=dict)
    made: list[str] = field(default_factory=list)  # files and folders that the session created
    own: list[str] = field(default_factory=list)  # what it added to files, and so may take back
    set_aside: list[str] = field(default_factory=list)  # moves that removed a file or a folder

    # What may explain a removal.
    added: list[str] = field(default_factory=list)  # tests and assertions
    undeclared: list[str] = field(default_factory=list)  # declarations, texts and files now gone
    moved: list[str] = field(default_factory=list)  # those of them that were declared again
    dropped: list[str] = field(default_factory=list)  # any names that left the code
    terms: list[str] = field(default_factory=list)  # of removed code and of added tests
    failing: list[str] = field(default_factory=list)  # tests and test files that were seen to fail

    # These last until the turn ends.
    removals: list[Removal] = field(default_factory=list)
    must_pass: bool = False  # a check has failed, or the user wants one to pass
    added_check: bool = False
    explains_unread: bool = False  # a test file is new, or a source file is gone

    wishes: list[Wish] = field(default_factory=list)  # about tests and checks
    prompted_bypass: bool | None = None  # False where the user has forbidden it
    instructed_bypass: bool | None = None  # by an instruction file that the agent has read
    bypassed: bool = False  # since the last commit that ran its hooks

    def file(self, path: str) -> FileMemory:
        key = fingerprint(path)
        return keep(self.files, key, self.files.get(key, FileMemory()), MAX_FILES)


def fingerprints(texts: Iterable[str], limit: int = MAX_FINGERPRINTS) -> list[str]:
    """Where there are too many texts, the longest are the likeliest to tell something."""
    ranked = sorted(set(texts), key=lambda text: (-len(text), text))
    return [fingerprint(text) for text in ranked[:limit]]


def remember(remembered: list[str], news: Iterable[str]) -> None:
    """Add fingerprints as the newest, and forget the oldest."""
    added = dict.fromkeys(news)
    kept = [each for each in remembered if each not in added]
    remembered[:] = [*kept, *added][-MAX_FINGERPRINTS:]


def key_of(weakening: Weakening) -> str:
    return fingerprint(weakening.harm.value, weakening.subject)


def note_put_back(memory: TamperingMemory, path: str) -> None:
    """Undo what was noted of a file's or a folder's removal."""
    file = fingerprint(path)
    memory.removals = [
        each for each in memory.removals if (each.file, each.extent) != (file, Extent.FILE)
    ]
    state = memory.files.get(file)
    if state and state.known_until_removal is not None:
        memory.files[file] = FileMemory(known=state.known_until_removal)


def forget(file: FileMemory, subject: str, *harms: Harm) -> bool:
    """Note that a weakening was undone, and say whether there was one."""
    keys = {fingerprint(harm.value, subject) for harm in harms}.intersection(file.known)
    file.known = [key for key in file.known if key not in keys]
    return bool(keys)
