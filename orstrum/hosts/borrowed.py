"""Events from another host that runs the hooks written for Claude Code."""

from orstrum import hosts
from orstrum.core.model.event import Event, Start
from orstrum.hosts.contract import Json
from orstrum.invocation import Invocation

PARTIAL = (
    "Orstrum runs here on its hooks for Claude Code, and does not see the results of tools. For"
    " its detectors, and for ceilings within a turn, send this prompt: orstrum install {host}"
)


def parse(host: str, payload: Json, caller: Invocation, now: float) -> Event | None:
    """The event, or None where the host's own hooks bring the same one."""
    if hosts.hooked(host, hosts.account(host, caller)):
        return None
    event = hosts.events(host).parse(payload, caller, now)
    # These hooks hear of failed calls but not of the successes between, which looks like a loop.
    if event is None or event.name.endswith("Failure"):
        return None
    if isinstance(event.kind, Start):
        event.notice = PARTIAL.format(host=host)
    return event
