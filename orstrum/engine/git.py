"""A project's files, as they are now and as git had them when the session started."""

from __future__ import annotations

import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MAX_FILE_BYTES = 500_000
MAX_LISTING_BYTES = 4_000_000
GIT_SECONDS = 2.0  # for all the commands of one step together

# Only plumbing that reads objects and references is run, so no filter, hook or pager applies.
# A partial clone would still fetch a missing object, through programs that its config names.
_GIT_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_LITERAL_PATHSPECS": "1",
}


class GitWorkspace:
    """Serves one step. Each file is looked up in the repository that holds it."""

    def __init__(self, cwd: str, started_at: float) -> None:
        self._cwd = cwd
        self._started_at = started_at
        self._commits: dict[str, str] = {}  # by repository
        self._seconds_left = GIT_SECONDS

    def before(self, path: str) -> str | None:
        root, name = self._locate(path)
        if not (commit := self._starting_commit(root)):
            return None
        return _text(self._git(root, MAX_FILE_BYTES, "cat-file", "blob", f"{commit}:{name}"))

    def now(self, path: str) -> str | None:
        root, name = self._locate(path)
        if not root:
            return None
        try:
            # Without O_NONBLOCK, a named pipe would hold the step up for ever.
            with open(os.open(os.path.join(root, name), os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)
        except FileNotFoundError:
            return ""
        except OSError:
            return None
        return _text(content) if len(content or b"") <= MAX_FILE_BYTES else None

    def is_recent(self, path: str) -> bool:
        try:
            return os.stat(os.path.join(self._cwd, path)).st_mtime >= self._started_at
        except (OSError, ValueError):
            return False

    def touched(self, folder: str, wanted: Callable[[str], bool]) -> list[str] | None:
        root, name = self._locate(folder)
        if not root:
            return None
        commit = self._starting_commit(root)
        tree = f"{commit}:{name}"
        listing = commit and self._git(
            root, MAX_LISTING_BYTES, "ls-tree", "-rz", "--name-only", tree
        )
        paths = [os.path.join(folder, os.fsdecode(each)) for each in (listing or b"").split(b"\0")]
        return [
            path
            for path in paths[:-1]
            if wanted(path) and (self.is_recent(path) or not os.path.lexists(path))
        ]

    def _locate(self, path: str) -> tuple[str, str]:
        """The repository's root, or "" outside git, and the path within it."""
        try:
            root = path = os.path.realpath(os.path.join(self._cwd, path[:4096]))
        except ValueError:  # no file can have such a name
            return "", ""
        while not os.path.exists(os.path.join(root, ".git")):
            if root == (root := os.path.dirname(root)):
                return "", ""
        return root, path[len(root) :].lstrip("/")

    def _starting_commit(self, root: str) -> str:
        """Ask the reflog first, since the agent may have committed, amended or switched since."""
        if root and root not in self._commits:
            second = int(self._started_at)
            commit = self._git(
                root, 100, "rev-parse", "-q", "--verify", f"HEAD@{{@{second} +0000}}"
            )
            commit = commit or self._git(root, 100, "rev-list", "-1", f"--min-age={second}", "HEAD")
            self._commits[root] = (commit or b"").decode().strip()
        return self._commits.get(root, "")

    def _git(self, root: str, max_bytes: int, *arguments: str) -> bytes | None:
        """The output, or None where git is missing, fails, is slow or says too much."""
        import subprocess
        import threading

        if self._seconds_left <= 0:
            return None
        started = time.monotonic()
        inherited = {name: value for name, value in os.environ.items() if name[:4] != "GIT_"}
        try:
            with subprocess.Popen(
                ["git", "-C", root, "-c", "core.fsmonitor=false", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=inherited | _GIT_ENVIRONMENT,
            ) as git:
                timer = threading.Timer(self._seconds_left, git.kill)
                timer.start()
                output = git.stdout.read(max_bytes + 1) if git.stdout else b""
                if len(output) > max_bytes:
                    git.kill()
                succeeded = git.wait() == 0 and len(output) <= max_bytes
                timer.cancel()
        except OSError:
            return None
        self._seconds_left -= time.monotonic() - started
        return output if succeeded else None


def _text(content: bytes | None) -> str | None:
    # Git may hold a file with other line ends than the working copy has.
    return None if content is None else content.decode(errors="replace").replace("\r\n", "\n")
