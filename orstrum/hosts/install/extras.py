"""Adding an optional extra to the marketplace plugin's own environment."""

import importlib
import importlib.metadata
import importlib.util
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from orstrum import paths
from orstrum.errors import OrstrumError


def provide(extra: str, module: str) -> None:
    """Install an extra whose module is missing. Other environments are not Orstrum's to change."""
    folder = paths.plugin_data_dir()
    if not folder:
        return
    with suppress(ModuleNotFoundError):  # of the package above the module
        if importlib.util.find_spec(module):
            return
    lines = (line.partition(";") for line in importlib.metadata.requires("orstrum") or [])
    packages = [package for package, _, marker in lines if f"extra == '{extra}'" in marker]
    # hooks/bootstrap has made the environment with uv if it could, and then it has no pip.
    command = [sys.executable, "-m", "pip", "install"]
    if not importlib.util.find_spec("pip"):
        command = [shutil.which("uv") or "uv", "pip", "install", "--python", sys.executable]
    log = Path(folder, "install.log")
    with log.open("ab") as stream:
        done = subprocess.run(
            [*command, *packages],
            cwd=folder,  # so that no project's settings steer the installer
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            check=False,
        )
    if done.returncode:
        raise OrstrumError(f"{', '.join(packages)} could not be installed. See {log}.")
    importlib.invalidate_caches()
