"""Installing into Gemini CLI's settings."""

from __future__ import annotations

from orstrum.hosts import settings
from orstrum.hosts.checks import Check
from orstrum.hosts.fields import table
from orstrum.hosts.gemini.events import KINDS
from orstrum.hosts.hooktable import HookTable

TITLE = "Gemini CLI"
NAME = "orstrum"

_ROLES = dict.fromkeys(KINDS, "hook") | {"BeforeTool": "gate"}
# Each message is signed with the hook's name, or else with its whole command.
_TABLE = HookTable(
    "gemini", ("gemini",), _ROLES, grouped=True, extras={"name": NAME}, comments=True
)
present, installed = _TABLE.present, _TABLE.installed
install, uninstall = _TABLE.install, _TABLE.uninstall


def checks() -> list[Check]:
    found, switches = _TABLE.checks(), table(settings.read(_TABLE.file).get("hooksConfig"))
    disabled = switches.get("disabled")
    if switches.get("enabled") is False or (isinstance(disabled, list) and NAME in disabled):
        fix = f"Remove that from {_TABLE.file}."
        found.append(Check("hooks", "hooksConfig turns Orstrum's hooks off", fix))
    return found
