"""One small file per session, which tells the shell launcher when Python is needed.

Each line is a glob of tools whose calls could be denied, or one of the two flags.
"""

from __future__ import annotations

import os

from orstrum import paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

FAIL_CLOSED = "+fail_closed"
RESUME = "+resume"
STALE_SECONDS = 7 * 24 * 3600


def read(session: str) -> list[str]:
    try:
        with open(_path(session), "rb") as file:
            return file.read().decode(errors="replace").split("\n")[:-1]
    except OSError:
        return []


def write(session: str, lines: Iterable[str]) -> None:
    """Call this within the session's transaction: its lock lets one spare name serve them all."""
    wanted, path = sorted(set(lines)), _path(session)
    if wanted == read(session):
        return
    if not wanted:
        os.unlink(path)
        return
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    spare = os.path.join(os.path.dirname(path), ".new")
    with open(os.open(spare, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write("".join(f"{line}\n" for line in wanted).encode(errors="replace"))
    os.replace(spare, path)


def sweep(now: float) -> None:
    """Remove the files of sessions that never said goodbye. A live one writes its own again."""
    folder = os.path.dirname(_path(""))
    if os.path.isdir(folder):
        for entry in os.scandir(folder):
            if now - entry.stat().st_mtime > STALE_SECONDS:
                os.unlink(entry.path)


def _path(session: str) -> str:
    name = "".join(c if c.isascii() and (c.isalnum() or c == "-") else "_" for c in session[:100])
    return os.path.join(paths.state_dir(), "gates", name)
