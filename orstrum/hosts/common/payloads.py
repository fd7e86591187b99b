"""What the hook payloads of several hosts have in common."""

import os

from orstrum import hosts
from orstrum.core.events import Event, EventKind, Traits
from orstrum.hosts.common.fields import name, text
from orstrum.hosts.contract import Json

MAX_COMMAND_CHARACTERS = 1000


def event(host: Traits, hook: str, kind: EventKind, payload: Json) -> Event:
    found = Event(host, hook, kind, name(payload.get("session_id")))
    found.account = hosts.account(host.name)
    found.agent = name(payload.get("agent_id"))
    found.model = name(payload.get("model"))
    found.cwd = text(payload.get("cwd")) or os.getcwd()
    # CLAUDE_PROJECT_DIR is no guide here, since any host inherits it when Claude Code starts it.
    found.directory = found.cwd
    found.transcript = text(payload.get("transcript_path"))
    if kind == "start":
        found.origin = text(payload.get("source"))
    return found


def hear(event: Event, prompt: str) -> None:
    """Note that the user speaks, and whether the prompt may be an `orstrum` command."""
    if event.agent:
        return
    event.by_user = True
    event.prompt = prompt
    line = prompt.strip()
    is_one_line = len(line) < MAX_COMMAND_CHARACTERS and "\n" not in line
    if is_one_line and line.split()[:1] == ["orstrum"]:
        event.arguments = line.removeprefix("orstrum").strip() or "status"
