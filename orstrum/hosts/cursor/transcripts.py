"""Cursor's transcripts hold no tokens, so nothing is read. Its payloads state the spend."""

from orstrum.hosts.common.extract import Extract
from orstrum.hosts.common.steps import Opening
from orstrum.hosts.contract import Unreadable


def find(config_dir: str, unreadable: Unreadable) -> list[str]:
    return []


def of_session(path: str) -> list[str]:
    return []


def size(path: str) -> int:
    return 0


def opening(path: str) -> Opening | None:
    return None


def read(extract: Extract) -> None:
    pass
