"""Finding the layers of a policy, and reading their bytes."""

from __future__ import annotations

import os
import stat

from orstrum import paths
from orstrum.core.digest import digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.policy.shapes import Places

VARIABLE = "ORSTRUM_POLICY"
PROJECT_FILE = os.path.join(".orstrum", "policy.json")
MAX_BYTES = 64 * 1024


class Layer:
    """One source of policy: a file's path or the variable's name, and its bytes."""

    unreadable = ""  # why the file could not be read

    def __init__(self, name: str, data: bytes, repository: bool) -> None:
        self.name = name
        self.data = data
        self.repository = repository


def here(directory: str) -> Places:
    """The places of a session that starts in `directory`, in this process's environment."""
    return {
        "user_file": user_file(),
        "directory": directory,
        "environment": os.environ.get(VARIABLE, "")[: MAX_BYTES + 1],
    }


def user_file() -> str:
    return os.path.join(paths.config_dir(), "policy.json")


def nearest(directory: str, name: str = PROJECT_FILE) -> str | None:
    """The nearest folder at or above `directory` that holds `name`."""
    while directory and not _present(os.path.join(directory, name)):
        parent = os.path.dirname(directory)
        directory = "" if parent == directory else parent
    return directory or None


def project_root(directory: str) -> str:
    """The nearest folder that has a policy or is a repository's root, or else `directory`.

    The home folder does not count: its policy, or its dotfiles' repository, is over every project.
    """
    home, roots = os.path.expanduser("~"), [nearest(directory), nearest(directory, ".git")]
    homes = (None, home, os.path.realpath(home))
    return max((str(root) for root in roots if root not in homes), key=len, default=directory)


def layers(places: Places) -> list[Layer]:
    found = []
    if _present(places["user_file"]):
        found.append(read(places["user_file"], repository=False))
    if root := nearest(places["directory"]):
        found.append(read(os.path.join(root, PROJECT_FILE), repository=True))
    if places["environment"]:
        found.append(Layer(VARIABLE, os.fsencode(places["environment"]), False))
    return found


def read(path: str, *, repository: bool) -> Layer:
    layer = Layer(path, b"", repository)
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):  # opening a pipe or a terminal would hang
            layer.unreadable = "it is not a regular file"
            return layer
        with open(path, "rb") as file:
            layer.data = file.read(MAX_BYTES + 1)
    except OSError as error:
        layer.unreadable = str(error.strerror)
    return layer


def fingerprint(found: list[Layer]) -> str:
    return digest(repr([(each.name, each.data, each.unreadable) for each in found]), 8)


def _present(path: str) -> bool:
    """A file in a folder that cannot be searched may set a limit, and so counts as being there."""
    try:
        os.lstat(path)
    except (OSError, ValueError) as error:
        return isinstance(error, PermissionError)
    return True
