"""Finding the transcripts of every host, wherever they are kept."""

import os
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

from orstrum import hosts
from orstrum.hosts.common.folders import Unreadable
from orstrum.invocation import Invocation


class Transcript(Struct, frozen=True):
    host: str
    account: str  # the config directory that it was found in
    path: str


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
                    found.setdefault(_identity(path), Transcript(host, account, path))
    return list(found.values())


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


def _identity(path: str) -> object:
    with suppress(OSError):
        status = os.stat(path)
        if status.st_ino:  # some network file systems have no such numbers
            return status.st_dev, status.st_ino
    return path
