"""From a host's payload to its reply: the part that the server and the fallback share."""

import json
import time

from orstrum import hosts
from orstrum.core.model.event import Command, Event, Prompt
from orstrum.core.model.verdict import Verdict
from orstrum.engine import faults, live, sweep, waiting
from orstrum.engine.visit import Visit
from orstrum.errors import OrstrumError
from orstrum.hosts import borrowed
from orstrum.hosts.contract import Json
from orstrum.invocation import Invocation


def parse(host: str, payload: Json, caller: Invocation) -> Event | None:
    """None for an event that Orstrum has no use for."""
    if host not in hosts.NAMES:
        raise OrstrumError(f"the hook names a host that is not one of {', '.join(hosts.NAMES)}")
    if host == "claude" and (sender := hosts.caller(payload)) != host:
        event = borrowed.parse(sender, payload, caller, time.time())
    else:
        event = hosts.events(host).parse(payload, caller, time.time())
    if event and not event.session:
        raise OrstrumError("the hook's input names no session")
    return event


def may_be_command(event: Event) -> bool:
    kind = event.kind
    return isinstance(kind, Command) or (isinstance(kind, Prompt) and bool(kind.command))


def decide(visit: Visit, event: Event) -> Verdict:
    faults.settle(visit, event.session)
    sweep.settle_before(visit, event)
    verdict = live.handle(visit, event)
    if notice := event.notice or visit.caller.get("ORSTRUM_NOTICE"):  # from hooks/bootstrap
        verdict.for_user.insert(0, notice)
    return waiting.see_through(visit, event, verdict)


def reply(event: Event, verdict: Verdict) -> Json:
    return hosts.events(event.host.name).reply(event, verdict)


def encode(reply: Json) -> bytes:
    """A reply as the host reads it from standard output."""
    if not reply:
        return b""
    last = dict(reply)
    objects = [*last.pop(hosts.LINES_BEFORE, ()), last]
    return "".join(f"{json.dumps(each)}\n" for each in objects).encode()
