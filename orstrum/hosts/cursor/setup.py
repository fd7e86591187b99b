"""Installing into Cursor's hooks file."""

import json

from orstrum.hosts.cursor.events import ALLOW, BEFORE_CALL_HOOKS, HOOKS
from orstrum.hosts.install.hooktable import HookTable

TITLE = "Cursor"

_TABLE = HookTable(
    "cursor",
    programs=("cursor", "cursor-agent"),
    events=HOOKS,
    before_call=BEFORE_CALL_HOOKS,
    grouped=False,
    # Cursor appends the payload as a here-document, which goes to the last command of a list.
    braces=True,
    # Cursor can block a call whose hook states no permission, as when Python is skipped or broken.
    gate_ending=f"| grep permission || echo '{json.dumps(ALLOW)}'",
)
present = _TABLE.present
installed = _TABLE.installed
install = _TABLE.install
uninstall = _TABLE.uninstall
checks = _TABLE.checks
