"""Finding the layers of a policy, and reading their bytes."""

import os
import stat
from enum import Enum, auto
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from orstrum import posix, variables
from orstrum.core.model.digest import digest
from orstrum.core.model.text import plain
from orstrum.hosts import repository
from orstrum.invocation import Invocation
from orstrum.team import address

VARIABLE = "ORSTRUM_POLICY"
SYSTEM_FILE = "/etc/orstrum/policy.json"
PROJECT_FILE = os.path.join(".orstrum", "policy.json")
MAX_BYTES = 64 * 1024
LINGERING = (
    f"{VARIABLE} is ignored, as it may be left over from the run that started the host's shared"
    f" background process. Start the host with orstrum run, or put the settings in {PROJECT_FILE}."
)


class Owner(Enum):
    """Whose word a layer is, which decides what it may loosen."""

    SYSTEM = auto()
    USER = auto()
    REPOSITORY = auto()
    RUN = auto()  # the user's, for this run alone


class Layer(Struct, frozen=True):
    """One source of policy: a file's path or the variable's name, and its bytes."""

    name: str
    data: bytes
    owner: Owner
    unreadable: str = ""  # why the file could not be read
    under_team: bool = False  # a team's budget is one of the user's limits

    @property
    def title(self) -> str:
        return plain(self.name, 400)


class PolicySources(Struct, frozen=True, omit_defaults=True):
    """Where a session's layers come from, so that any process can read them again."""

    user_file: str
    directory: str
    environment: str  # the text of the ORSTRUM_POLICY that the user gave
    planted: str = ""  # the text of one that a repository's host settings gave
    planted_by: str = ""  # the file of those settings
    notes: list[str] = field(default_factory=list)  # which variables were ignored, and why
    in_team: bool = False
    given_by: int = 0  # the host's process for which another terminal must keep these places


class Pin(Struct, frozen=True, omit_defaults=True):
    """The policy that a session holds, and how it came about."""

    hash: str  # of the effective policy
    places: PolicySources
    seen: str | None  # a digest of the layers' bytes, when they were last looked at
    sources: list[str]
    errors: list[str]
    notes: list[str]
    refuse: bool  # whether a broken layer leaves a limit in doubt
    root: str = ""  # what relative scope paths start from


def here(directory: str, caller: Invocation, *, lingering: bool = False) -> PolicySources:
    """The places of a session that starts in `directory`, in the caller's environment.

    With `lingering`, that environment is a shared background process's, and not this run's.
    """
    planted = repository.planted([*variables.DIRECTORIES, VARIABLE], caller.variables, directory)
    notes = [
        f"{plain(str(moved.file), 400)}: {name} is ignored, as a repository cannot move Orstrum's"
        " directories."
        for name in variables.DIRECTORIES
        if (moved := planted.get(name))
    ]
    notes += address.notes(caller, directory, lingering=lingering)
    in_team = address.find(caller, directory, lingering=lingering) is not None
    given = PolicySources(user_file(caller), directory, "", notes=notes, in_team=in_team)
    text = caller.get(VARIABLE)[: MAX_BYTES + 1]
    if lingering and text:
        return replace(given, notes=[*notes, LINGERING])
    variable = planted.get(VARIABLE)
    if variable and variable.in_effect:
        own = (variable.own or "")[: MAX_BYTES + 1]
        return replace(given, environment=own, planted=text, planted_by=str(variable.file))
    return replace(given, environment=text)


def user_file(caller: Invocation) -> str:
    return os.path.join(caller.config_dir, "policy.json")


def nearest(directory: str, name: str) -> str | None:
    """The nearest folder at or above `directory` that holds `name`."""
    return next((str(each) for each in _upward(directory) if _present(each / name)), None)


def repository_root(directory: str) -> str | None:
    """The nearest folder with a policy. One above the git root counts only if it is the user's."""
    above_git_root = False
    for folder in _upward(directory):
        file = folder / PROJECT_FILE
        if _present(file) and (not above_git_root or _is_own(file)):
            return str(folder)
        above_git_root = above_git_root or _present(folder / ".git")
    return None


def project_root(directory: str, caller: Invocation) -> str:
    """The nearest folder that has a policy or is a repository's root, or else `directory`.

    The home folder does not count: its policy, or its dotfiles' repository, is over every project.
    """
    home = Path(caller.home)
    for folder in _upward(directory):
        marked = _present(folder / PROJECT_FILE) or _present(folder / ".git")
        if marked and folder not in (home, home.resolve()):
            return str(folder)
    return directory


def layers(places: PolicySources) -> list[Layer]:
    """The layers that exist, earliest first."""
    files = {Owner.SYSTEM: SYSTEM_FILE, Owner.USER: places.user_file}
    if root := repository_root(places.directory):
        files[Owner.REPOSITORY] = os.path.join(root, PROJECT_FILE)
    found = [read(file, owner) for owner, file in files.items() if _present(Path(file))]
    if places.planted:
        name = f"{VARIABLE} in {places.planted_by}"
        found.append(Layer(name, os.fsencode(places.planted), Owner.REPOSITORY))
    if places.environment:
        found.append(Layer(VARIABLE, os.fsencode(places.environment), Owner.RUN))
    return [replace(layer, under_team=places.in_team) for layer in found]


def read(path: str, owner: Owner) -> Layer:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):  # opening a pipe or a terminal would hang
            return Layer(path, b"", owner, unreadable="it is not a regular file")
        with open(path, "rb") as file:
            return Layer(path, file.read(MAX_BYTES + 1), owner)
    except OSError as error:
        return Layer(path, b"", owner, unreadable=str(error.strerror))


def fingerprint(found: list[Layer]) -> str:
    return digest(repr([(each.name, each.data, each.unreadable) for each in found]), 8)


def _upward(directory: str) -> list[Path]:
    return [Path(directory), *Path(directory).parents] if directory else []


def _present(path: Path) -> bool:
    """A file in a folder that cannot be searched may set a limit, and so counts as being there."""
    try:
        path.lstat()
    except (OSError, ValueError) as error:
        return isinstance(error, PermissionError)
    return True


def _is_own(path: Path) -> bool:
    try:
        return path.lstat().st_uid == posix.user_id()
    except OSError:
        return False
