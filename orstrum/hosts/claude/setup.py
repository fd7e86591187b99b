"""Installing into Claude Code, which loads a plugin from its skills folder unasked."""

import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from orstrum import paths
from orstrum.errors import OrstrumError
from orstrum.hosts.claude import system
from orstrum.hosts.claude.locations import config_dir
from orstrum.hosts.common.fields import table, text
from orstrum.hosts.install import launcher, settings
from orstrum.hosts.install.checks import Check
from orstrum.invocation import Invocation
from orstrum.store import files

TITLE = "Claude Code"
FILES = (
    "hooks/bridge.js",
    "skills/orstrum/SKILL.md",
    "hooks/hooks.json",
    ".claude-plugin/plugin.json",  # last, so that the host never loads half a plugin
)


def present() -> bool:
    return Path(config_dir(Invocation.current())).exists() or shutil.which("claude") is not None


def installed() -> bool:
    return _is_ours(_folder()) or system.installed() or any(_marketplace_copies().values())


def install() -> list[str]:
    if launcher.private_runtime():
        return ["Orstrum already runs here, as a plugin from a marketplace."]
    folder = _folder()
    if not (_is_ours(folder) or _is_vacant(folder)):
        raise OrstrumError(
            f"{folder} exists and is not Orstrum's. Move it away and run this again."
        )
    shadows = [f"{check.found}. {check.fix}".strip() for check in _shadowing()]
    launcher.install(folder / "hooks")
    for name in FILES:
        settings.replace(folder / name, Path(paths.data_path(name)).read_bytes(), 0o644)
    if _wraps(settings.read(_settings_file())) is not None:
        launcher.install(launcher.shared())
    return [f"Installed in {folder}. It runs from the next session on.", *shadows]


def install_status_line() -> list[str]:
    with settings.editing(_settings_file(), comments=False) as edited:
        own = _wraps(edited)
        if own is None:
            own = text(table(edited.get("statusLine")).get("command"))
        launcher.install(launcher.shared())
        command = shlex.join([str(launcher.shared() / "statusline"), *([own] if own else [])])
        edited["statusLine"] = {
            **table(edited.get("statusLine")),
            "type": "command",
            "command": command,
        }
    return ["Your status line now has Orstrum's below it." if own else "The status line is set."]


def uninstall() -> Iterator[str]:
    """The plugin goes first, so that broken settings cannot keep it in."""
    folder = _folder()
    if _is_ours(folder):
        if folder.is_symlink():  # the user made it, and what it leads to is theirs
            folder.unlink()
        else:
            shutil.rmtree(folder)
        if not any(folder.parent.iterdir()) and not folder.parent.is_symlink():
            folder.parent.rmdir()
        yield f"Removed {folder}."
        yield "An open session goes on, and shows failed hooks until /reload-plugins."
    if not settings.mentions(_settings_file(), "orstrum"):
        return  # such a file is not parsed, and so is free to be broken
    if _wraps(settings.read(_settings_file())) is not None:
        with settings.editing(_settings_file()) as edited:
            if own := _wraps(edited):
                edited["statusLine"]["command"] = own
            elif not (before := settings.original(_settings_file()).get("statusLine", True)):
                edited["statusLine"] = before  # null, say
            else:
                del edited["statusLine"]
        yield "The status line is as it was."
    for name in _marketplace_copies():
        yield f"{name} came from a marketplace: remove it with /plugin uninstall {name}."


def checks() -> list[Check]:
    user = settings.read(_settings_file())
    found = _shadowing() if _is_ours(_folder()) else []
    if _is_ours(_folder()):
        found.append(Check("hooks", f"in {_folder()}"))
        found.append(launcher.check(_folder() / "hooks", "launcher"))
        for name in FILES:
            file = _folder() / name
            if not file.exists() or file.read_bytes() != Path(paths.data_path(name)).read_bytes():
                found.append(
                    Check("hooks", f"{file} is not this version's", "Run orstrum install.")
                )
    elif enabled := [name for name, on in _marketplace_copies().items() if on]:
        found.append(Check("hooks", f"from the marketplace plugin {enabled[0]}"))
    elif not system.installed():
        found.append(Check("hooks", "not installed", "Run orstrum install claude."))
    if system.installed():
        found += system.checks()
    elif user.get("disableAllHooks"):
        fix = f"Remove it from {_settings_file()}."
        found.append(Check("hooks", "disableAllHooks turns every hook off", fix))
    if _wraps(user) is None:
        found.append(Check("status line", "not set (optional: orstrum install --statusline)"))
    else:
        found.append(launcher.check(launcher.shared(), "status line"))
    return found


def _folder() -> Path:
    return Path(config_dir(Invocation.current()), "skills", "orstrum")


def _settings_file() -> Path:
    return Path(config_dir(Invocation.current()), "settings.json")


def _is_ours(folder: Path) -> bool:
    return (folder / "hooks" / "launch").exists() and not (folder / "pyproject.toml").exists()


def _is_vacant(folder: Path) -> bool:
    """An install that was cut short may leave folders, and the spare copy of its first file."""
    found = [folder, *folder.rglob("*")]
    return not any(
        each.is_file() and not each.name.startswith(files.SPARE_PREFIX) for each in found
    )


def _wraps(user: settings.Settings) -> str | None:
    """The user's own command inside our status line, or None if the status line is not ours."""
    try:
        words = shlex.split(text(table(user.get("statusLine")).get("command")))
    except ValueError:
        return None
    ours = words and words[0].endswith("/orstrum/hooks/statusline")
    return "".join(words[1:2]) if ours else None


def _marketplace_copies() -> dict[str, bool]:
    plugins = table(settings.read(_settings_file()).get("enabledPlugins"))
    return {
        name: bool(on)
        for name, on in plugins.items()
        if name.startswith("orstrum@") and name != "orstrum@skills-dir"
    }


def _shadowing() -> list[Check]:
    """With a marketplace's copy present, Claude Code never loads the installed one."""
    found = []
    for name, enabled in _marketplace_copies().items():
        result = "runs instead of this one" if enabled else "is disabled, so neither copy runs"
        fix = f"Keep one: /plugin uninstall {name}, or orstrum uninstall."
        found.append(Check("hooks", f"The marketplace plugin {name} {result}", fix))
    return found
