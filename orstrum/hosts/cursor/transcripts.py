"""Cursor's transcripts hold no tokens, so nothing is read. Its payloads state the spend."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.hosts.contract import Unreadable
    from orstrum.hosts.extract import Extract


def other_config_dirs(home: str, unreadable: Unreadable) -> list[str]:
    return []


def find(config_dir: str, unreadable: Unreadable) -> list[str]:
    return []


def of_session(path: str) -> list[str]:
    return []


def size(path: str) -> int:
    return 0


def read(extract: Extract) -> None:
    pass
