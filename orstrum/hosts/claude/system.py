"""Installing into Claude Code's managed settings, whose hooks run even under `--bare`."""

import json
import os
import shutil
import stat
import sys
from pathlib import Path

from msgspec.structs import replace

from orstrum import paths
from orstrum.errors import OrstrumError
from orstrum.hosts.claude.bridge import SYSTEM_VARIABLE
from orstrum.hosts.install import launcher, settings
from orstrum.hosts.install.checks import Check

MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)
# A file of its own leaves the administrator's managed-settings.json as it is.
SETTINGS_FILE = MANAGED / "managed-settings.d/orstrum.json"


def launcher_folder() -> Path:
    return MANAGED / "orstrum/hooks"


def installed() -> bool:
    return os.path.exists(SETTINGS_FILE)


def managed_files() -> list[Path]:
    return [*MANAGED.glob("managed-settings.json"), *MANAGED.glob("managed-settings.d/*.json")]


def install() -> list[str]:
    if launcher.private_runtime():
        raise OrstrumError("A marketplace's copy is one user's. Install Orstrum for all of them.")
    folder = launcher_folder()
    try:
        for each in (MANAGED, SETTINGS_FILE.parent, folder.parent, folder):
            if not each.exists():
                each.mkdir()
                each.chmod(0o755)  # whatever the umask, every user's hooks must get in
        launcher.install(folder, for_everyone=True)
    except (PermissionError, OrstrumError):
        raise _needs_root("install") from None
    settings.replace(SETTINGS_FILE, _settings(), 0o644)
    done = [f"Installed for every user in {SETTINGS_FILE}. It runs from the next session on."]
    if private := _private_folder():
        done.append(
            f"Other users cannot enter {private}, where Orstrum is. For their sessions, install it"
            " where everyone can read it, and run this again."
        )
    return done


def uninstall() -> list[str]:
    if not installed():
        return []
    try:
        SETTINGS_FILE.unlink()
        shutil.rmtree(launcher_folder().parent, ignore_errors=True)
    except PermissionError:
        raise _needs_root("uninstall") from None
    return [f"Removed {SETTINGS_FILE}."]


def checks() -> list[Check]:
    fix = "Run sudo orstrum install --system."
    if SETTINGS_FILE.read_bytes() != _settings():
        return [Check("hooks", f"{SETTINGS_FILE} is not this version's", fix)]
    found = launcher.check(launcher_folder(), "launcher")
    return [
        Check("hooks", f"for all users, in {SETTINGS_FILE}"),
        replace(found, fix=found.fix and fix),
    ]


def _settings() -> bytes:
    """The plugin's own hooks, with the system's launcher in place of the plugin's."""
    text = Path(paths.data_path("hooks", "hooks.json")).read_text()
    hooks = json.loads(text.replace("${CLAUDE_PLUGIN_ROOT}/hooks", str(launcher_folder())))["hooks"]
    managed = {"env": {SYSTEM_VARIABLE: str(launcher_folder())}, "hooks": hooks}
    return f"{json.dumps(managed, indent=2)}\n".encode()


def _private_folder() -> Path | None:
    needed = [*Path(paths.PACKAGE).parents, *Path(sys.executable).resolve().parents]
    return next((each for each in needed if not each.stat().st_mode & stat.S_IXOTH), None)


def _needs_root(command: str) -> OrstrumError:
    return OrstrumError(f"{MANAGED} cannot be written. Run sudo orstrum {command} --system.")
