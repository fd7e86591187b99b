"""What each module of a host provides.

A host translates and decides nothing: its payloads become events, and verdicts its replies.
"""

from collections.abc import Iterable
from typing import Any, Protocol, runtime_checkable

from orstrum.core.model.event import Event
from orstrum.core.model.traits import Traits
from orstrum.core.model.verdict import Verdict
from orstrum.core.model.window import Reading
from orstrum.hosts.common.extract import Extract
from orstrum.hosts.common.steps import Opening
from orstrum.hosts.install.checks import Check
from orstrum.invocation import Invocation

Json = dict[str, Any]
Unreadable = dict[str, str]  # files and folders, each with the reason


class Locations(Protocol):
    """This module imports little, so that it is cheap to find out that a host is absent."""

    def config_dir(self, caller: Invocation) -> str:
        """The host's config directory, as the caller's environment names it."""

    def other_config_dirs(self, caller: Invocation, unreadable: Unreadable) -> list[str]:
        """Where older versions and other front ends of the host keep their history."""


class Events(Protocol):
    TRAITS: Traits

    def parse(self, payload: Json, caller: Invocation, now: float) -> Event | None:
        """None for an event that Orstrum has no use for."""

    def reply(self, event: Event, verdict: Verdict) -> Json: ...


class Transcripts(Protocol):
    def find(self, config_dir: str, unreadable: Unreadable) -> list[str]:
        """Every transcript of one account. What cannot be searched goes to `unreadable`."""

    def of_session(self, path: str) -> list[str]:
        """A session's main transcript, then those of its subagents."""

    def size(self, path: str) -> int:
        """The position that a complete read would reach, or 0 if there is nothing to read."""

    def read(self, extract: Extract) -> None:
        """Fill `extract` from its position on."""


@runtime_checkable
class Replayable(Protocol):
    """Transcripts that hold calls and their results, which `read` tells `extract.steps` of."""

    def opening(self, path: str) -> Opening | None:
        """None unless the file is a transcript of this host, with a conversation in it."""


class Setup(Protocol):
    TITLE: str

    def present(self) -> bool: ...

    def installed(self) -> bool: ...

    def install(self) -> list[str]:
        """Hook in, repeatably, and say what was done."""

    def uninstall(self) -> Iterable[str]: ...

    def checks(self) -> list[Check]: ...


class Usage(Protocol):
    """Needed only by a host whose events set `can_refresh`."""

    def ask(self, running: str) -> dict[str, Reading]:
        """`running` is the program file of the session's host, or "" if that is not known."""
