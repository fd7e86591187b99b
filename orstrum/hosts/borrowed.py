"""Events from another host that runs the hooks written for Claude Code."""

from orstrum import hosts
from orstrum.core.model.event import Event, Start
from orstrum.hosts.contract import Json

PARTIAL = (
    "Orstrum runs here on its hooks for Claude Code, and does not see the results of tools. For"
    " its detectors, and for ceilings within a turn, send this prompt: orstrum install {host}"
)


def parse(host: str, payload: Json, now: float) -> Event | None:
    """The event, or None where the host's own hooks bring the same one."""
    if hosts.hooked(host):
        return None
    event = hosts.events(host).parse(payload, now)
    # These hooks hear of failed calls but not of the successes between, which looks like a loop.
    if event is None or event.name.endswith("Failure"):
        return None
    if isinstance(event.kind, Start):
        event.notice = PARTIAL.format(host=host)
    return event
