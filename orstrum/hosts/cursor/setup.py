"""Installing into Cursor's hooks file."""

from __future__ import annotations

import json

from orstrum.hosts.cursor.events import ALLOW, KINDS
from orstrum.hosts.hooktable import HookTable

TITLE = "Cursor"

_ROLES = dict.fromkeys(KINDS, "hook") | {"preToolUse": "gate"}
# Cursor can block a call whose hook states no permission, as when Python is skipped or broken.
_ENDINGS = {"preToolUse": f"| grep permission || echo '{json.dumps(ALLOW)}'"}
_TABLE = HookTable("cursor", ("cursor", "cursor-agent"), _ROLES, grouped=False, endings=_ENDINGS)
present, installed, checks = _TABLE.present, _TABLE.installed, _TABLE.checks
install, uninstall = _TABLE.install, _TABLE.uninstall
