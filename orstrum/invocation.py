"""Who is calling: the variables, directory and process of one hook or command.

One server answers every session, so its own environment belongs to none of them. Code below the
entry points takes an `Invocation` and never asks `os` for these things.
"""

import io
import os
import struct
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import timezone, tzinfo
from functools import lru_cache
from pathlib import Path
from zoneinfo import ZoneInfo

from msgspec import Struct

from orstrum import paths, posix, variables

SYSTEM_ZONE = "/etc/localtime"
_CACHED_ZONES = 16


class Invocation(Struct, frozen=True):
    variables: Mapping[str, str]  # only those that `orstrum.variables` lists
    directory: str  # the working directory, or "" if it has been removed
    pid: int

    @classmethod
    def current(cls) -> "Invocation":
        """This very process. Only entry points and commands call this."""
        return cls(variables.allowed(), paths.working_dir(), os.getpid())

    def get(self, name: str) -> str:
        return self.variables.get(name, "")

    def has(self, name: str) -> bool:
        return name in self.variables

    @property
    def home(self) -> str:
        return (self.get("HOME") or posix.account_home()).rstrip("/") or "/"

    @property
    def config_dir(self) -> str:
        """The folder of the user's own policy."""
        return self._user_dir("XDG_CONFIG_HOME", ".config")

    @property
    def install_dir(self) -> str:
        """The folder of launchers that must outlive an upgrade or a plugin's removal."""
        return self._user_dir("XDG_DATA_HOME", ".local/share")

    @property
    def zone(self) -> tzinfo:
        name = self.variables.get("TZ", SYSTEM_ZONE).removeprefix(":")
        if os.path.isabs(name):
            # The file is read each time, since a laptop can change its zone under a running server.
            with suppress(OSError):
                return _zone_from_file(Path(name).read_bytes())
        return _zone_from_name(name)

    def expand(self, path: str) -> str:
        """The path with a leading `~` replaced, as the caller's shell would replace it."""
        if path == "~" or path.startswith("~/"):
            return self.home + path[1:]
        return posix.expand_other_user(path)

    def absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.directory or "/", path))

    def _user_dir(self, variable: str, default: str) -> str:
        base = self.get(variable).strip()
        if not os.path.isabs(base):
            is_mac = sys.platform == "darwin"
            base = os.path.join(self.home, "Library/Application Support" if is_mac else default)
        return os.path.join(base, "orstrum")


@lru_cache(_CACHED_ZONES)
def _zone_from_name(name: str) -> tzinfo:
    """A zone from a name such as "Asia/Tokyo", or from a rule such as "JST-9"."""
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    # ZoneInfo reads a rule only at the end of a zone file (RFC 8536), so it gets an empty one.
    header = struct.pack(">4sc15x6l", b"TZif", b"2", 0, 0, 0, 0, 1, 1)
    block = header + bytes(7)
    return _zone_from_file(block + block + f"\n{name}\n".encode(errors="replace"))


@lru_cache(_CACHED_ZONES)
def _zone_from_file(data: bytes) -> tzinfo:
    try:
        return ZoneInfo.from_file(io.BytesIO(data))
    except (ValueError, struct.error):  # the C library falls back on UTC too
        return timezone.utc
