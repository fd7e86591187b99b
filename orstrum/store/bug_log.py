"""The log of bugs. It needs no other package, so it also works when one of those cannot load."""

import platform
import time
import traceback
from contextlib import suppress
from pathlib import Path

from orstrum import __version__, paths
from orstrum.store import files

MAX_BYTES = 64 * 2**10
MAX_FRAMES = 40


def location() -> Path:
    return Path(paths.state_dir(), "bugs.log")


def add(error: BaseException) -> None:
    """Log lines of code and classes of errors, but no message or variable, which could be input."""
    when = time.strftime("%Y-%m-%d %H:%M:%S")
    entry = f"{when} Orstrum {__version__}, Python {platform.python_version()}\n"
    for each in filter(None, [error.__cause__ or error.__context__, error]):
        entry += "Traceback (most recent call last):\n"
        entry += "".join(traceback.format_tb(each.__traceback__, -MAX_FRAMES))
        entry += f"{type(each).__name__}\n"
    with suppress(OSError):
        earlier = location().read_bytes() if location().exists() else b""
        files.write(location(), (earlier + f"{entry}\n".encode(errors="replace"))[-MAX_BYTES:])
