"""The hook payloads of Copilot CLI and of VS Code as events, and verdicts as their replies."""

from __future__ import annotations

import os

from orstrum import hosts
from orstrum.core.events import Traits
from orstrum.hosts import folders, payloads, replies, tools
from orstrum.hosts.copilot import calls, transcripts
from orstrum.hosts.fields import name, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event, EventKind, Verdict
    from orstrum.hosts.contract import Json

TRAITS = Traits(
    "copilot",
    agent_tools=calls.AGENT_TOOLS,
    requests_after_stop=1,
    unmetered="VS Code's Local sessions",
    unstoppable="an agent with only reads to make",
)
VS_CODE = Traits("copilot", agent_tools=calls.AGENT_TOOLS)
PERMISSION = "PermissionRequest"
KINDS: dict[str, EventKind] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "gate",
    PERMISSION: "gate",
    "PostToolUse": "step",
    "PostToolUseFailure": "step",
    "SubagentStart": "agent_start",
    "SubagentStop": "agent_end",
    "Stop": "turn_end",
    "SessionEnd": "end",
}
NEED_PERMISSION = ("Bash", "Edit", "Write")


def config_dir() -> str:
    return folders.config_dir(os.environ.get("COPILOT_HOME"), "~/.copilot")


def parse(payload: Json, now: float) -> Event | None:
    hook = text(payload.get("hook_event_name") or payload.get("hookEventName"))
    if payload.get("hookName") == "permissionRequest":
        hook = PERMISSION
    if hook not in KINDS:  # such as the CLI's nameless SubagentStart, which a prompt follows
        return None
    event = payloads.event(TRAITS, hook, KINDS[hook], payload)
    event.session = event.session or name(payload.get("sessionId"))
    if _from_vs_code(payload):
        event.host, event.deaf = VS_CODE, event.kind == "prompt"
    elif event.agent:
        event.session = transcripts.root(name(payload.get("parent_agent_id")) or event.session)
        event.kind = "agent_start" if event.kind == "prompt" else event.kind
    event.transcript = transcripts.location(event.session)
    if "COPILOT_PROVIDER_BASE_URL" in os.environ:
        event.billing = "api"
    prompt = text(payload.get("prompt"))
    if event.kind == "prompt" and not prompt.startswith("<system_notification>"):
        payloads.hear(event, prompt)
    elif event.kind in ("gate", "step") and hook != PERMISSION:
        event.calls = [tools.call(calls.TOOLS, payload, event.cwd)]
        if event.kind == "step":
            calls.finish(event.calls[0], payload)
            event.requests = transcripts.credit(
                event.session, event.agent, event.calls[0].tool, now
            )
    return event


def reply(event: Event, verdict: Verdict) -> Json:
    if event.host is VS_CODE:
        return replies.asking_or_ending(event, verdict)
    for_agent, for_user = replies.messages(event, verdict)
    answer: Json = {"additionalContext": for_agent} if for_agent else {}
    if replies.refuses_prompt(event, verdict):
        answer = {"decision": "block", "reason": verdict.reason}
    elif event.name == PERMISSION and verdict.action == "stop":
        answer = {"behavior": "deny", "message": verdict.reason, "interrupt": True}
    elif event.kind == "gate" and verdict.action and not _left_to_permission(event, verdict):
        answer = replies.permission(verdict.action, replies.objection(event, verdict))
    if for_user:  # the CLI does not show a `systemMessage`
        answer[hosts.LINES_BEFORE] = [{"type": "progress", "message": for_user}]
    return answer


def _from_vs_code(payload: Json) -> bool:
    own_keys = ("tool_use_id", "tool_response", "hookEventName")
    transcript = text(payload.get("transcript_path"))
    another_log = bool(transcript) and not transcript.endswith("events.jsonl")
    return another_log or any(key in payload for key in own_keys)


def _left_to_permission(event: Event, verdict: Verdict) -> bool:
    """Only the permission hook can end a turn, and it is not asked about a call that is denied.

    Nor is it asked about a call that another hook allows, which shows as a stop that is defied.
    """
    stops = verdict.action == "stop" and not verdict.defied
    return stops and event.calls[0].tool in NEED_PERMISSION and hosts.hooked(TRAITS.name)
