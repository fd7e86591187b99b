"""Installing a hook file of Orstrum's own, which Copilot CLI and VS Code both read."""

from __future__ import annotations

from orstrum.hosts.copilot.events import KINDS, PERMISSION
from orstrum.hosts.hooktable import HookTable

TITLE = "Copilot"

# The events' capitals select the payloads that VS Code sends too.
_ROLES = dict.fromkeys(KINDS, "hook") | dict.fromkeys(("PreToolUse", PERMISSION), "gate")
_TABLE = HookTable("copilot", ("copilot", "code"), _ROLES, grouped=False)
present, installed, checks = _TABLE.present, _TABLE.installed, _TABLE.checks
install, uninstall = _TABLE.install, _TABLE.uninstall
