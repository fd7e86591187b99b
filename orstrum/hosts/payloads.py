"""What the hook payloads of several hosts have in common."""

from __future__ import annotations

import os

from orstrum import hosts
from orstrum.core.events import Event
from orstrum.hosts.fields import name, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import EventKind, Traits
    from orstrum.hosts.contract import Json

MAX_COMMAND_CHARACTERS = 1000


def event(host: Traits, hook: str, kind: EventKind, payload: Json) -> Event:
    found = Event(host, hook, kind, name(payload.get("session_id")))
    found.account = hosts.account(host.name)
    found.agent = name(payload.get("agent_id"))
    found.model = name(payload.get("model"))
    # Not CLAUDE_PROJECT_DIR, which any host inherits when Claude Code starts it.
    found.directory = found.cwd = text(payload.get("cwd")) or os.getcwd()
    found.transcript = text(payload.get("transcript_path"))
    if kind == "start":
        found.origin = text(payload.get("source"))
    return found


def hear(event: Event, prompt: str) -> None:
    """Note that the user speaks, and what may be an `orstrum` command."""
    if event.agent:
        return
    event.by_user = True
    event.prompt = prompt
    line = prompt.strip()
    if len(line) < MAX_COMMAND_CHARACTERS and "\n" not in line and line.split()[:1] == ["orstrum"]:
        event.arguments = line.removeprefix("orstrum").strip() or "status"
