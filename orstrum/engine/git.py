"""A project's files, as they are now and as git had them when the session started."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from orstrum.core.detectors.fingerprints import fingerprint
from orstrum.core.detectors.tampering.file_kinds import INSTRUCTION_FILES
from orstrum.core.ports import Workspace

Answer = TypeVar("Answer")

MAX_FILE_BYTES = 500_000
MAX_LISTING_BYTES = 4_000_000
MAX_FOLDER_ENTRIES = 10_000
GIT_SECONDS = 2.0  # for all the commands of one event together

# Each command only reads objects, references or names, so no filter, hook or pager applies.
# A partial clone would still fetch a missing object, through programs that its config names.
_GIT_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_LITERAL_PATHSPECS": "1",
}


class PastWorkspace(Workspace):
    """Serves a replay. The code has changed since, but a project's instructions seldom do."""

    def instructions(self, folder: str) -> dict[str, str]:
        return _instructions(folder)


class GitWorkspace(Workspace):
    """Serves one event, and remembers each answer.

    Reading files and running git can be slow, so neither may happen under the database's write
    lock. The engine runs the rules once beforehand, and then calls `freeze`.
    """

    def __init__(self, started_at: float, environment: Mapping[str, str], home: str) -> None:
        self.home = home
        self._started_at = started_at
        inherited = {name: value for name, value in environment.items() if name[:4] != "GIT_"}
        self._environment = inherited | _GIT_ENVIRONMENT
        self._answers: dict[tuple[object, ...], Any] = {}
        self._is_frozen = False
        self._seconds_left = GIT_SECONDS

    def freeze(self) -> None:
        """From here on, whatever has not been fetched yet is not known."""
        self._is_frozen = True

    def before(self, path: str) -> str | None:
        return self._answer(self._fetch_before, path)

    def now(self, path: str) -> str | None:
        return self._answer(_fetch_now, path)

    def is_recent(self, path: str) -> bool:
        return bool(self._answer(self._fetch_is_recent, path))

    def is_executable(self, path: str) -> bool:
        return bool(self._answer(_fetch_is_executable, path))

    def checkout(self, folder: str, trail: Sequence[str] = ()) -> str:
        return self._answer(_fetch_checkout, folder, *trail) or ""

    def committed(self, folder: str) -> list[str]:
        return [os.path.join(folder, name) for name in self._committed(folder)]

    def changed(self, folder: str) -> list[str] | None:
        return self._answer(self._fetch_changed, folder)

    def differing(self, folder: str) -> list[str]:
        return self._answer(self._fetch_differing, folder) or []

    def added(self, folder: str) -> list[str]:
        return self._answer(self._fetch_added, folder) or []

    def containing(self, folder: str, word: str) -> list[str]:
        return self._answer(self._fetch_containing, folder, word) or []

    def instructions(self, folder: str) -> dict[str, str]:
        return self._answer(_instructions, folder) or {}

    def _answer(self, fetch: Callable[..., Answer], *question: str) -> Answer | None:
        key = (fetch.__name__, *question)
        if key not in self._answers and not self._is_frozen:
            self._answers[key] = fetch(*question)
        return self._answers.get(key)

    def _fetch_before(self, path: str) -> str | None:
        return _text(self._ask_commit(path, MAX_FILE_BYTES, "cat-file", "blob"))

    def _fetch_is_recent(self, path: str) -> bool:
        while not os.path.lexists(path) and path != os.path.dirname(path):
            path = os.path.dirname(path)  # to remove a file is to write its folder
        try:
            return os.stat(path).st_mtime >= self._started_at
        except (OSError, ValueError):
            return False

    def _fetch_changed(self, folder: str) -> list[str] | None:
        if not _repository(folder):
            return None
        paths = self.committed(folder)
        return [path for path in paths if not os.path.lexists(path) or self._fetch_is_recent(path)]

    def _fetch_differing(self, folder: str) -> list[str]:
        root = _repository(folder)
        commit = root and self._answer(self._fetch_starting_commit, root)
        if not commit:
            return []
        command = ["--no-literal-pathspecs", "diff-index", "-z", "--name-only", "--diff-filter=MD"]
        # To compare a submodule, or a file that has a filter, git would run other programs.
        command += ["--ignore-submodules", commit, "--", ":(attr:!filter)"]
        names = _names(self._git(root, MAX_LISTING_BYTES, *command))
        inside = os.path.join(os.path.realpath(folder), "")
        paths = (os.path.join(root, name) for name in names)
        return [os.path.join(folder, p[len(inside) :]) for p in paths if p.startswith(inside)]

    def _fetch_added(self, folder: str) -> list[str]:
        committed = set(self._committed(folder))
        if not committed:
            return []
        listing = self._git(folder, MAX_LISTING_BYTES, "ls-files", "-zco", "--exclude-standard")
        return [os.path.join(folder, name) for name in _names(listing) if name not in committed]

    def _committed(self, folder: str) -> list[str]:
        return self._answer(self._fetch_committed, folder) or []

    def _fetch_committed(self, folder: str) -> list[str]:
        return _names(self._ask_commit(folder, MAX_LISTING_BYTES, "ls-tree", "-rz", "--name-only"))

    def _fetch_containing(self, folder: str, word: str) -> list[str]:
        listing = self._ask_commit(
            folder, MAX_LISTING_BYTES, "grep", "-lzIF", "--no-color", "-e", word
        )
        # Each name starts with the tree's: `<commit>:<folder>:`.
        return [os.path.join(folder, name.rpartition(":")[2]) for name in _names(listing)]

    def _ask_commit(self, path: str, max_bytes: int, *arguments: str) -> bytes | None:
        """Run a git command on the starting commit's version of a file or a folder."""
        root = _repository(path)
        commit = root and self._answer(self._fetch_starting_commit, root)
        if not commit:
            return None
        name = os.path.realpath(path)[len(root) :].lstrip("/")
        return self._git(root, max_bytes, *arguments, f"{commit}:{name}")

    def _fetch_starting_commit(self, root: str) -> str:
        """Ask the reflog first, since the agent may have committed, amended or switched since."""
        second = int(self._started_at)
        commit = self._git(root, 100, "rev-parse", "-q", "--verify", f"HEAD@{{@{second} +0000}}")
        commit = commit or self._git(root, 100, "rev-list", "-1", f"--min-age={second}", "HEAD")
        return (commit or b"").decode().strip()

    def _git(self, root: str, max_bytes: int, *arguments: str) -> bytes | None:
        """The output, or None where git is missing, fails, is slow or says too much."""
        if self._seconds_left <= 0:
            return None
        started = time.monotonic()
        try:
            with subprocess.Popen(
                ["git", "-C", root, "-c", "core.fsmonitor=false", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=self._environment,
            ) as git:
                timer = threading.Timer(self._seconds_left, git.kill)
                timer.start()
                output = git.stdout.read(max_bytes + 1) if git.stdout else b""
                if len(output) > max_bytes:
                    git.kill()
                succeeded = git.wait() == 0 and len(output) <= max_bytes
                timer.cancel()
        except (OSError, ValueError):
            return None
        self._seconds_left -= time.monotonic() - started
        return output if succeeded else None


def _repository(path: str) -> str:
    """The root of the repository that holds a path, or "" outside git."""
    try:
        return _nearest_root(os.path.realpath(path[:4096]))
    except ValueError:  # no file can have such a name
        return ""


def _nearest_root(folder: str) -> str:
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return ""
        folder = os.path.dirname(folder)
    return folder


def _fetch_checkout(folder: str, *trail: str) -> str:
    """Links are not resolved, so that its files have the paths by which the calls knew them."""
    while below := _next_on_trail(folder, trail):
        folder = below
    return _nearest_root(folder)


def _next_on_trail(folder: str, trail: Sequence[str]) -> str:
    if trail:
        with suppress(OSError, ValueError), os.scandir(folder) as entries:
            paths = (entry.path for entry in islice(entries, MAX_FOLDER_ENTRIES))
            return next((path for path in paths if fingerprint(path) in trail), "")
    return ""


def branch_of(folder: str) -> str:
    """The branch that is checked out, or "". Reading git's files is far quicker than running it."""
    root = _repository(folder) if os.path.isabs(folder) else ""
    if not root:
        return ""
    # In a worktree or a submodule, `.git` is a file that names the real folder.
    link = read_text(os.path.join(root, ".git")) or ".git"
    head = read_text(os.path.join(root, link.removeprefix("gitdir:").strip(), "HEAD")) or ""
    branch = head.strip().partition("ref: refs/heads/")[2]
    return "" if branch == ".invalid" else branch  # as it reads where a reftable holds the truth


def _fetch_now(path: str) -> str | None:
    return read_text(path) if _repository(path) else None


def _fetch_is_executable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _instructions(folder: str) -> dict[str, str]:
    """Look in the folder and in those above it, up to the repository's root."""
    found = {}
    while os.path.isabs(folder) and folder != os.path.dirname(folder):
        for name in INSTRUCTION_FILES:
            path = os.path.join(folder, name)
            if text := read_text(path):
                found[path] = text
        if os.path.exists(os.path.join(folder, ".git")):
            break
        folder = os.path.dirname(folder)
    return found


def read_text(path: str) -> str | None:
    try:
        # Without O_NONBLOCK, a named pipe would hold the step up for ever.
        with open(
            path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)
        ) as file:
            content = file.read(MAX_FILE_BYTES + 1) or b""
    except FileNotFoundError:
        return ""
    except (OSError, ValueError):
        return None
    return _text(content) if len(content) <= MAX_FILE_BYTES else None


def _names(listing: bytes | None) -> list[str]:
    return [os.fsdecode(name) for name in (listing or b"").split(b"\0") if name]


def _text(content: bytes | None) -> str | None:
    if content is None:
        return None
    # Git may hold a file with other line ends than the working copy has.
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
