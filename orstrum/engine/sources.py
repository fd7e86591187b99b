"""Finding the transcripts of every host, wherever they are kept."""

import os
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

from orstrum import hosts
from orstrum.hosts.common.folders import Unreadable
from orstrum.invocation import Invocation


class Transcript(Struct, gc=False):
    host: str
    account: str  # the config directory that it was found in
    path: str
    # Of its file, as `find` has seen it. A part of a database has none of these.
    length: int | None = None
    modified: float | None = None
    changed: float = 0  # unlike `modified`, this time is new in a copy


def find(
    caller: Invocation, served: Iterable[tuple[str, str]], unreadable: Unreadable
) -> list[Transcript]:
    """Search each host's present config directory, those in `served`, and its other places.

    A file that can be reached by several names is listed once.
    """
    known = list(served)
    found: dict[object, Transcript] = {}
    for host in hosts.NAMES:
        locations = hosts.locations(host)
        accounts = [
            locations.config_dir(caller),
            *(account for its_host, account in known if its_host == host),
            *locations.other_config_dirs(caller, unreadable),
        ]
        searched = set()
        for account in filter(os.path.isabs, accounts):
            real = os.path.realpath(account)
            if real not in searched and not _is_missing(account):
                searched.add(real)
                for path in hosts.transcripts(host).find(account, unreadable):
                    transcript = Transcript(host, account, path)
                    found.setdefault(_look_at(transcript), transcript)
    return list(found.values())


def changed_since(found: list[Transcript], moment: float) -> list[Transcript]:
    return [each for each in found if not each.modified or each.modified >= moment]


def modified(path: str) -> float | None:
    """None for a transcript that is no file of its own, such as a part of a database."""
    with suppress(OSError):
        return os.path.getmtime(path)
    return None


def _is_missing(folder: str) -> bool:
    """A folder that may not be looked at is searched all the same, so that it gets named."""
    try:
        os.lstat(folder)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _look_at(transcript: Transcript) -> object:
    """Fill in the facts of its file, and return what tells that file from all others."""
    try:
        status = os.stat(transcript.path)
    except OSError:
        return transcript.path
    transcript.length = status.st_size
    transcript.modified = status.st_mtime
    transcript.changed = status.st_ctime
    # Some network file systems have no such numbers.
    return (status.st_dev, status.st_ino) if status.st_ino else transcript.path
