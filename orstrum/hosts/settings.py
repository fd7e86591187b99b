"""Editing a host's JSON settings, which belong to the user."""

from __future__ import annotations

import copy
import json
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from orstrum import paths
from orstrum.core.digest import digest
from orstrum.errors import OrstrumError

Settings = dict[str, Any]
OURS = b"/orstrum/hooks/"
LOCK_SECONDS = 10


def read(file: Path) -> Settings:
    return _parse(file, _bytes(file))


@contextmanager
def editing(file: Path) -> Iterator[Settings]:
    """Yield the settings, and write back whatever the block changes.

    The first edit keeps a backup. An edit that leads back to the backup's contents restores its
    very bytes, or removes the file if there was none.
    """
    target = file.resolve()  # a link stays a link
    backup = _backup(file)
    absent = backup.with_suffix(".absent")
    backup.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(backup.parent / "lock", timeout=LOCK_SECONDS):
        data = _bytes(file)
        before = _parse(file, data)
        settings = copy.deepcopy(before)
        yield settings
        if settings == before:
            return
        replace(backup.with_suffix(".path"), bytes(target))
        if OURS not in data:  # whatever an earlier install kept is out of date
            backup.unlink(missing_ok=True)
            absent.unlink(missing_ok=True)
        if absent.exists() and not settings:
            target.unlink()
            absent.unlink()
        elif backup.exists() and settings == read(backup):
            replace(target, backup.read_bytes())
            backup.unlink()
        else:
            if not (backup.exists() or absent.exists()):
                replace(backup if target.exists() else absent, data)
            text = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
            replace(target, text.encode(errors="backslashreplace"))


def original(file: Path) -> Settings:
    """The settings from before Orstrum's first edit."""
    return read(_backup(file))


def any_mentions(text: str) -> bool:
    """Whether a file that Orstrum has edited, in whichever config directory, holds this text."""
    notes = Path(paths.install_dir()).glob("backups/*.path")
    return any(text.encode() in _bytes(Path(os.fsdecode(note.read_bytes()))) for note in notes)


def replace(file: Path, data: bytes, mode: int | None = None) -> None:
    """Write a file whole or not at all. It keeps its mode, and a new one is private."""
    file.parent.mkdir(parents=True, exist_ok=True)
    if mode is None:
        mode = stat.S_IMODE(file.stat().st_mode) if file.exists() else 0o600
    if not os.access(file.parent, os.W_OK):
        raise OrstrumError(f"{file} cannot be written, as its folder is read-only.")
    handle, spare = tempfile.mkstemp(dir=file.parent, prefix=f".{file.name}.")
    try:
        with os.fdopen(handle, "wb") as stream:
            stream.write(data)
        os.chmod(spare, mode)
        os.replace(spare, file)
    except OSError:
        os.unlink(spare)
        raise


def _backup(file: Path) -> Path:
    return Path(paths.install_dir(), "backups", f"{digest(str(file.resolve()))}-{file.name}")


def _bytes(file: Path) -> bytes:
    return file.read_bytes() if file.exists() else b""


def _parse(file: Path, data: bytes) -> Settings:
    advice = "Fix it and run this again; it has not been changed."
    try:
        settings = json.loads(data) if data.strip() else {}
    except (ValueError, RecursionError) as error:
        raise OrstrumError(f"{file} is not valid JSON ({error}). {advice}") from None
    if not isinstance(settings, dict):
        raise OrstrumError(f"{file} does not hold a JSON object. {advice}")
    return settings
