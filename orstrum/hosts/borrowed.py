"""Events from a host that runs the hooks written for Claude Code."""

from __future__ import annotations

from orstrum import hosts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event
    from orstrum.hosts.contract import Json

PARTIAL = (
    "Orstrum runs here on its hooks for Claude Code, and does not see the results of tools. For"
    " its detectors, and for ceilings within a turn, send this prompt: orstrum install {host}"
)


def parse(host: str, payload: Json, now: float) -> Event | None:
    """None where the host's own hooks bring the same event."""
    event = None if hosts.hooked(host) else hosts.events(host).parse(payload, now)
    # The plugin has no hook for the successes in between, so failures would look like a loop.
    if event is None or event.name.endswith("Failure"):
        return None
    if event.kind == "start":
        event.notice = PARTIAL.format(host=host)
    return event
