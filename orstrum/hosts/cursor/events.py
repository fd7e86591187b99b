"""Cursor's hook payloads as events, and verdicts as its replies."""

from __future__ import annotations

import json
import os

from orstrum.core.calls import Change
from orstrum.core.events import Traits
from orstrum.hosts import folders, jsonl, openai, payloads, replies, tools
from orstrum.hosts.fields import name, table, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.calls import Call
    from orstrum.core.events import Event, EventKind, Verdict
    from orstrum.core.requests import Request
    from orstrum.hosts.contract import Json
    from orstrum.hosts.tools import Tools

TRAITS = Traits("cursor", requests_after_stop=1, spend_per_turn=True)
KINDS: dict[str, EventKind] = {
    "sessionStart": "start",
    "beforeSubmitPrompt": "prompt",
    "preToolUse": "gate",
    "postToolUse": "step",
    "postToolUseFailure": "step",
    "stop": "turn_end",
    "sessionEnd": "end",
}
TAKE_CONTEXT = ("sessionStart", "postToolUse")
TOOLS: Tools = {
    "shell": ("Shell",),
    "edit": ("Write", "StrReplace", "Delete"),
    "read": ("Read", "Grep", "Glob", "List", "ReadLints", "WebFetch", "WebSearch"),
    "wait": ("Await", "AwaitShell"),
    "note": ("TodoWrite", "AskQuestion"),
}
TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
ALLOW = {"permission": "allow"}  # some versions block a call unless its hook says this


def config_dir() -> str:
    return folders.config_dir(None, "~/.cursor")


def parse(payload: Json, now: float) -> Event | None:
    hook = text(payload.get("hook_event_name"))
    if hook not in KINDS:
        return None
    event = payloads.event(TRAITS, hook, KINDS[hook], payload)
    event.session = name(payload.get("conversation_id")) or event.session
    event.model = name(payload.get("model_id")) or event.model
    event.transcript, event.deaf = "", hook not in TAKE_CONTEXT
    roots = payload.get("workspace_roots")
    root = text(roots[0]) if isinstance(roots, list) and roots else ""
    event.directory = root or os.environ.get("CURSOR_PROJECT_DIR") or event.cwd
    event.cwd = text(payload.get("cwd")) or event.directory  # the hook itself runs in ~/.cursor
    if event.kind == "prompt":
        payloads.hear(event, text(payload.get("prompt")))
    elif event.kind == "turn_end":
        event.requests = _turn(event, payload, now)
    elif event.kind in ("gate", "step"):
        call = tools.call(TOOLS, payload, event.cwd)
        if call.tool == "Delete":
            call.changes = [Change(path, None, None) for path in call.paths]
        event.calls = [_finish(call, payload) if event.kind == "step" else call]
    return event


def reply(event: Event, verdict: Verdict) -> Json:
    if replies.refuses_prompt(event, verdict):
        return {"continue": False, "user_message": verdict.reason}
    if event.kind == "prompt":
        return {"continue": True}
    if event.kind == "gate":
        if not verdict.action:
            return dict(ALLOW)
        for_agent = replies.objection(event, verdict)  # Cursor does not act on "ask" here
        return {"permission": "deny", "agent_message": for_agent, "user_message": verdict.reason}
    # Cursor shows the user nothing but refusals, so the agent passes on what is for them alone.
    context = replies.messages(event, verdict)[0]
    notices = [f"Tell the user: {each}" for each in verdict.for_user if each not in context]
    context = "\n".join([context, *notices]).strip()
    return {"additional_context": context} if context and not event.deaf else {}


def _finish(call: Call, payload: Json) -> Call:
    if "error_message" in payload:
        denied = payload.get("failure_type") == "permission_denied"
        call.refused = denied or payload.get("is_interrupt") is True
        return tools.finish(call, text(payload["error_message"]), failed=not call.refused)
    output = text(payload.get("tool_output"))
    try:
        result = table(json.loads(output)) if call.kind == "shell" else {}
    except jsonl.UNREADABLE:
        result = {}
    if "exitCode" in result:
        output = "".join(text(result.get(key)) for key in ("output", "stdout", "stderr"))
    return tools.finish(call, output, failed=bool(result.get("exitCode")))


def _turn(event: Event, payload: Json, now: float) -> list[Request]:
    """All of a turn's requests as one sum, which says nothing about the size of any one."""
    try:
        request = openai.from_counts(event.model, *(payload.get(key) for key in TOKENS))
    except jsonl.UNREADABLE:
        return []
    request.id = f"{event.session} {name(payload.get('generation_id')) or now}"
    request.id += f" {name(str(payload.get('loop_count', 0)))}"
    request.side = True  # no estimate and no context size follow from it
    request.context = 1  # nor does the price of a long prompt
    return [request] if request.prompt or request.output else []
