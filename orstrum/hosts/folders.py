"""Where hosts keep their files."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from orstrum.hosts.contract import Unreadable


def config_dir(given: str | None, default: str) -> str:
    return os.path.abspath(given or os.path.expanduser(default))


def walk(folder: str, unreadable: Unreadable) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`. A folder that is there and cannot be listed goes to `unreadable`."""

    def note(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            unreadable[error.filename] = str(error.strerror)

    return os.walk(folder, onerror=note)


def transcripts_below(folder: str, unreadable: Unreadable) -> list[str]:
    return [
        os.path.join(parent, file)
        for parent, _, files in walk(folder, unreadable)
        for file in files
        if file.endswith(".jsonl")
    ]
