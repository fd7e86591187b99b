"""The JSON records of a pinned policy. Only type checkers import this module."""

from __future__ import annotations

from typing import TypedDict


class Places(TypedDict):
    """Where a session's layers come from, so that any process can read them again."""

    user_file: str
    directory: str
    environment: str  # the text of ORSTRUM_POLICY


class Pin(TypedDict):
    hash: str  # of the effective policy
    places: Places
    root: str  # what relative scope paths start from
    seen: str | None  # a digest of the layers' bytes, when they were last looked at
    sources: list[str]
    errors: list[str]
    notes: list[str]
    refuse: bool  # a broken layer mentions ceilings or scope
