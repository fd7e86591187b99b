"""Installing into Gemini CLI's settings."""

from __future__ import annotations

from orstrum.hosts import settings
from orstrum.hosts.checks import Check
from orstrum.hosts.fields import table
from orstrum.hosts.gemini.events import KINDS
from orstrum.hosts.hooktable import HookTable

TITLE = "Gemini CLI"

_ROLES = dict.fromkeys(KINDS, "hook") | {"BeforeTool": "gate"}
_TABLE = HookTable("gemini", ("gemini",), _ROLES, grouped=True)
present, installed = _TABLE.present, _TABLE.installed
install, uninstall = _TABLE.install, _TABLE.uninstall


def checks() -> list[Check]:
    found = _TABLE.checks()
    if table(settings.read(_TABLE.file).get("hooksConfig")).get("enabled") is False:
        fix = f"Remove it from {_TABLE.file}."
        found.append(Check("hooks", "hooksConfig.enabled turns every hook off", fix))
    return found
