"""One read of a transcript: where it starts, and what it finds."""

from __future__ import annotations

from orstrum.core.requests import Request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from orstrum.core.calls import Call
    from orstrum.core.events import Report


class Extract:
    limit = float("inf")  # a reader may stop once it has passed this position
    unfinished = False  # it did stop there

    def __init__(self, path: str, start: int = 0, memo: dict[str, Any] | None = None) -> None:
        self.path = path
        self.start = start
        self.position = start  # after the last whole line that was read
        self.memo = memo or {}  # what a reader must remember of earlier lines; never their text
        self.requests: list[Request] = []
        self.reports: list[Report] = []
        self.missed: list[Call] = []  # failed calls that no hook is told of
        self.skipped = 0  # whole lines that could not be understood
        self.cut = False  # the last line is unfinished


def pieces(first: Extract, piece_bytes: int) -> Iterator[Extract]:
    """Extracts to be filled one after another, so that no transcript is ever held whole."""
    from copy import deepcopy

    extract = first
    while True:
        extract.limit = extract.start + piece_bytes
        yield extract
        if not extract.unfinished:
            return
        # The piece that was handed on must keep the memo of its own position.
        extract = Extract(extract.path, extract.position, deepcopy(extract.memo))
