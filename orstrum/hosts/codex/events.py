"""Codex's hook payloads as events, and verdicts as its replies."""

from __future__ import annotations

import os

from orstrum.core.events import Traits
from orstrum.hosts import folders, payloads, replies, tools
from orstrum.hosts.codex import calls
from orstrum.hosts.fields import text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event, EventKind, Verdict
    from orstrum.hosts.contract import Json

TRAITS = Traits(
    "codex",
    sources=("rollout",),
    agent_tools=calls.AGENT_TOOLS,
    requests_after_stop=1,
    unstoppable="an agent",
)
KINDS: dict[str, EventKind] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "gate",
    "PostToolUse": "step",
    "SubagentStart": "agent_start",
    "SubagentStop": "agent_end",
    "Stop": "turn_end",
    "SessionEnd": "end",
}


def config_dir() -> str:
    return folders.config_dir(os.environ.get("CODEX_HOME"), "~/.codex")


def parse(payload: Json, now: float) -> Event | None:
    hook = text(payload.get("hook_event_name"))
    if hook not in KINDS:
        return None
    event = payloads.event(TRAITS, hook, KINDS[hook], payload)
    event.transcript = text(payload.get("agent_transcript_path")) or event.transcript
    if "CODEX_API_KEY" in os.environ:  # it outranks a sign-in, which OPENAI_API_KEY does not
        event.billing = "api"
    if event.kind == "prompt":
        payloads.hear(event, text(payload.get("prompt")))
    elif event.kind in ("gate", "step"):
        event.calls = [tools.call(calls.TOOLS, payload, event.cwd)]
        if event.kind == "step":
            calls.finish(event.calls[0], payload.get("tool_response"), event.transcript)
    return event


def reply(event: Event, verdict: Verdict) -> Json:
    if replies.refuses_prompt(event, verdict):
        return {"decision": "block", "reason": verdict.reason}
    if event.kind == "gate" and verdict.action:
        # Codex runs the tool if the reply holds anything else, be it "ask" or `continue`.
        denial = replies.permission("deny", replies.objection(event, verdict))
        return replies.nested(event, verdict, **denial)
    return replies.nested(event, verdict)
