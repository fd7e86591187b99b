"""Installing a hook file of Orstrum's own, which Copilot CLI and VS Code both read."""

from orstrum.hosts.copilot.events import BEFORE_CALL_HOOKS, HOOKS
from orstrum.hosts.install.hooktable import HookTable

TITLE = "Copilot"

# The capitals in the events' names make the CLI send the same payloads as VS Code.
_TABLE = HookTable(
    "copilot",
    programs=("copilot", "code"),
    events=HOOKS,
    before_call=BEFORE_CALL_HOOKS,
    grouped=False,
)
present = _TABLE.present
installed = _TABLE.installed
install = _TABLE.install
uninstall = _TABLE.uninstall
checks = _TABLE.checks
