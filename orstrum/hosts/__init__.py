"""The hosts, each a package whose modules are loaded only when needed. See `contract`."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from orstrum.hosts.contract import Events, Setup, Transcripts, Usage

NAMES = ("claude",)


def events(host: str) -> Events:
    module: Events = _load(host, "events")
    return module


def transcripts(host: str) -> Transcripts:
    module: Transcripts = _load(host, "transcripts")
    return module


def setup(host: str) -> Setup:
    module: Setup = _load(host, "setup")
    return module


def usage(host: str) -> Usage:
    module: Usage = _load(host, "usage")
    return module


def _load(host: str, part: str) -> Any:
    return __import__(f"orstrum.hosts.{host}.{part}", fromlist=[part])
