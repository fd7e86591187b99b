"""Installing the shell launcher, and the runtime file that tells it which Python to run."""

import compileall
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from orstrum import paths
from orstrum.hosts.install import settings
from orstrum.hosts.install.checks import Check
from orstrum.invocation import Invocation

SCRIPTS = ("launch", "fault", "limited", "statusline")
# The launcher puts these back where a repository's host settings change them.
DIRECTORY_VARIABLES = ("HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")


def shared() -> Path:
    """The folder of the copy that settings files name. No upgrade moves it."""
    return Path(Invocation.current().install_dir, "hooks")


def install(folder: Path, *, for_everyone: bool = False) -> None:
    for name in SCRIPTS:
        settings.replace(folder / name, _script(name), 0o755)
    if private := private_runtime():  # it is rewritten at each upgrade of the plugin
        source = shlex.quote(str(private))
        settings.replace(folder / "runtime", f"[ ! -r {source} ] || . {source}\n".encode())
    else:
        write_runtime(folder / "runtime", for_everyone=for_everyone)


def remove_shared() -> None:
    """Remove the shared copy, unless a hook or a status line still calls it."""
    if not settings.any_calls_orstrum():
        shutil.rmtree(shared(), ignore_errors=True)


def private_runtime() -> Path | None:
    """The runtime file of the marketplace plugin, if this process runs in its environment."""
    folder = paths.plugin_data_dir()
    return Path(folder, "runtime") if folder else None


def write_runtime(file: Path, *, for_everyone: bool = False) -> None:
    # Hooks run without `site`, so they are told where the packages are.
    sites = [each for each in sys.path if Path(each).name in ("site-packages", "dist-packages")]
    folders = [str(Path(paths.PACKAGE).parent), *sites]
    path = ":".join(dict.fromkeys(folders))
    values = {"python": sys.executable, "path": path}
    if not for_everyone:
        values |= {f"own_{name}": os.environ.get(name, "") for name in DIRECTORY_VARIABLES}
    text = "".join(f"{name}={shlex.quote(value)}\n" for name, value in values.items())
    settings.replace(file, text.encode(errors="surrogateescape"), 0o644 if for_everyone else None)
    compileall.compile_dir(paths.PACKAGE, quiet=2)  # uv installs no bytecode


def has_lost_python(folder: Path) -> bool:
    """Whether the launcher in this folder names a Python that is no longer there."""
    try:
        words = shlex.split(os.fsdecode((folder / "runtime").read_bytes()))
    except (OSError, ValueError):
        return False
    named = [word.removeprefix("python=") for word in words if word.startswith("python=")]
    return not all(map(os.path.exists, named))


def check(folder: Path, subject: str) -> Check:
    """Run the installed launcher on an empty status line, which changes nothing."""
    fix = "Run orstrum install."
    if not all((folder / name).exists() for name in (*SCRIPTS, "runtime")):
        return Check(subject, f"{folder} lacks the launcher", fix)
    if any((folder / name).read_bytes() != _script(name) for name in SCRIPTS):
        return Check(subject, f"{folder} is from another version of Orstrum", fix)
    probe = subprocess.run(
        [folder / "launch", "claude", "statusline"], input=b"", capture_output=True, check=False
    )
    if not probe.stdout:
        return Check(subject, f"the Python named in {folder / 'runtime'} does not run Orstrum", fix)
    return Check(subject, f"working, from {folder}")


def _script(name: str) -> bytes:
    return Path(paths.data_path("hooks", name)).read_bytes()


if __name__ == "__main__":
    write_runtime(Path(sys.argv[1]))
