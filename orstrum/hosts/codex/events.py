"""Codex's hook payloads as events, and verdicts as its replies."""

from orstrum.core.model.event import (
    AgentEnd,
    AgentStart,
    BeforeCall,
    Command,
    End,
    Event,
    Kind,
    Prompt,
    Start,
    Step,
    TurnEnd,
)
from orstrum.core.model.traits import Traits
from orstrum.core.model.verdict import Action, Verdict
from orstrum.core.model.window import Billing
from orstrum.hosts.codex import calls, daemon, goals
from orstrum.hosts.codex.locations import config_dir
from orstrum.hosts.common import payloads, replies
from orstrum.hosts.common.fields import text
from orstrum.hosts.contract import Json
from orstrum.invocation import Invocation

TRAITS = Traits(
    "codex",
    sources=("rollout",),
    agent_tools=calls.AGENT_TOOLS,
    ending_tools=("collaborationinterrupt_agent", "close_agent"),
    requests_after_stop=1,
    polls_without_hooks=True,
    is_patient=True,
    unstoppable="an agent",
)
EPHEMERAL = "Codex keeps no record of an ephemeral session. Run it without --ephemeral."
HOOKS = (
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "SessionEnd",
)
BEFORE_CALL_HOOKS = ("PreToolUse",)


def parse(payload: Json, caller: Invocation, now: float) -> Event | None:
    hook = text(payload.get("hook_event_name"))
    event = payloads.event(TRAITS, hook, payload, caller)
    event.transcript = text(payload.get("agent_transcript_path")) or event.transcript
    kind = _kind(event, payload)
    if kind is None:
        return None
    event.kind = kind
    if not event.transcript and not event.agent:
        event.unmeasured = EPHEMERAL
        if payloads.was_started_with(event, "exec", "e"):
            event.attended = False
    if caller.has("CODEX_API_KEY"):  # This key outranks a sign-in, and OPENAI_API_KEY does not.
        event.billing = Billing.API
    if any(variable.startswith("ORSTRUM_") for variable in caller.variables):
        event.lingering = daemon.is_ancestor(config_dir(caller), caller.pid)
    return event


def _kind(event: Event, payload: Json) -> Kind | None:
    match event.name:
        case "SessionStart":
            return payloads.start(payload)
        case "UserPromptSubmit":
            return payloads.prompt(event, text(payload.get("prompt")))
        case "PreToolUse":
            return BeforeCall(calls.of_hook(payload, event.cwd))
        case "PostToolUse":
            call = calls.of_hook(payload, event.cwd)
            calls.finish(call, payload.get("tool_response"), event.transcript, event.cwd)
            return Step([call])
        case "SubagentStart":
            return AgentStart()
        case "SubagentStop":
            return AgentEnd()
        case "Stop":
            was_continued = payload.get("stop_hook_active") is True
            has_goal = goals.is_active(event)
            return TurnEnd(continues=was_continued or has_goal, has_goal=has_goal)
        case "SessionEnd":
            return End()
    return None


def reply(event: Event, verdict: Verdict) -> Json:
    if verdict.action == Action.STOP and not (isinstance(event.kind, Command) or event.agent):
        _stop_goal(event, verdict)
    if replies.refuses_prompt(event, verdict):
        return {"decision": "block", "reason": verdict.reason}
    if replies.refuses_call(event, verdict):
        # Codex runs the tool if the reply holds anything else, be it "ask" or `continue`.
        denial = replies.permission(Action.DENY, replies.objection(event, verdict))
        return replies.nested(event, verdict, **denial)
    if isinstance(event.kind, TurnEnd) and verdict.action == Action.STOP:
        # This outranks another hook that sends the agent back to work.
        return replies.nested(event, verdict) | replies.ended(verdict)
    if event.unmeasured and isinstance(event.kind, Start | Prompt):
        # An ephemeral session is headless, and there Codex shows no hook's message.
        verdict.for_agent += replies.relayed(verdict, "\n".join(verdict.for_agent))
    return replies.nested(event, verdict)


def _stop_goal(event: Event, verdict: Verdict) -> None:
    """An active goal would answer the stop with one new turn after another."""
    if goals.is_active(event):
        verdict.for_user.append(goals.pause(event))
