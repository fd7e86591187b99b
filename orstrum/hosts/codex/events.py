"""Codex's hook payloads as events, and verdicts as its replies."""

import os

from orstrum.core.events import Event, EventKind, Traits, Verdict
from orstrum.hosts.codex import calls, daemon, goals
from orstrum.hosts.common import folders, payloads, replies, tools
from orstrum.hosts.common.fields import text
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
EPHEMERAL = "Codex keeps no record of an ephemeral session. Run it without --ephemeral."


def config_dir() -> str:
    return folders.config_dir(os.environ.get("CODEX_HOME"), "~/.codex")


def parse(payload: Json, now: float) -> Event | None:
    hook = text(payload.get("hook_event_name"))
    if hook not in KINDS:
        return None
    event = payloads.event(TRAITS, hook, KINDS[hook], payload)
    event.transcript = text(payload.get("agent_transcript_path")) or event.transcript
    if not event.transcript and not event.agent:
        event.unmeasured = EPHEMERAL
    if "CODEX_API_KEY" in os.environ:  # This key outranks a sign-in, and OPENAI_API_KEY does not.
        event.billing = "api"
    if any(variable.startswith("ORSTRUM_") for variable in os.environ):
        event.lingering = daemon.is_ancestor(config_dir(), os.getpid())

    if event.kind == "prompt":
        payloads.hear(event, text(payload.get("prompt")))
    elif event.kind == "turn_end":
        event.prolonged = goals.is_active(event)
    elif event.kind in ("gate", "step"):
        call = tools.call(calls.TOOLS, payload, event.cwd)
        if event.kind == "step":
            calls.finish(call, payload.get("tool_response"), event.transcript)
        event.calls = [call]
    return event


def reply(event: Event, verdict: Verdict) -> Json:
    if verdict.action == "stop" and event.kind != "command" and not event.agent:
        _stop_goal(event, verdict)
    if replies.refuses_prompt(event, verdict):
        return {"decision": "block", "reason": verdict.reason}
    if replies.refuses_call(event, verdict):
        # Codex runs the tool if the reply holds anything else, be it "ask" or `continue`.
        denial = replies.permission("deny", replies.objection(event, verdict))
        return replies.nested(event, verdict, **denial)
    if event.unmeasured and event.kind in ("start", "prompt"):
        # An ephemeral session is headless, and there Codex shows no hook's message.
        verdict.for_agent += replies.relayed(verdict, "\n".join(verdict.for_agent))
    return replies.nested(event, verdict)


def _stop_goal(event: Event, verdict: Verdict) -> None:
    """An active goal would answer the stop with one new turn after another."""
    if event.prolonged:
        verdict.for_user.append(verdict.reason)  # No reply to a turn's end has a place for it.
    if event.prolonged or goals.is_active(event):
        verdict.for_user.append(goals.pause(event))
