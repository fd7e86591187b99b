"""Gemini CLI's hook payloads as events, and verdicts as its replies."""

import os
from pathlib import Path

from orstrum import paths
from orstrum.core.model.event import (
    BeforeCall,
    End,
    Event,
    Kind,
    Step,
    TurnEnd,
)
from orstrum.core.model.traits import Traits
from orstrum.core.model.verdict import Action, Verdict
from orstrum.core.model.window import Billing
from orstrum.hosts.common import payloads, replies, tools
from orstrum.hosts.common.fields import table, text
from orstrum.hosts.contract import Json
from orstrum.hosts.gemini import calls, transcripts
from orstrum.invocation import Invocation

TRAITS = Traits(
    "gemini",
    agent_tools=calls.AGENT_TOOLS,
    ending_tools=calls.AGENT_TOOLS,
    start_lags=True,
    hides_compaction=True,
    subagents_go_on=True,
)
# A stopped subagent may report back. If it tries a call instead, its next request is refused.
IN_SUBAGENT = Traits("gemini", agent_tools=calls.AGENT_TOOLS, requests_after_stop=1)
# Only whether these are set is looked at, never what they hold.
API_VARIABLES = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI")
SANDBOXED = (
    "Gemini's sandbox keeps Orstrum from writing its state. Run orstrum doctor once outside it,"
    " and start gemini with --include-directories {folder}"
)
BEFORE_MODEL = "BeforeModel"
HOOKS = (
    "SessionStart",
    "BeforeAgent",
    BEFORE_MODEL,
    "BeforeTool",
    "AfterTool",
    "AfterAgent",
    "SessionEnd",
)
BEFORE_CALL_HOOKS = ("BeforeTool",)


def parse(payload: Json, caller: Invocation, now: float) -> Event | None:
    hook = text(payload.get("hook_event_name"))
    event = payloads.event(TRAITS, hook, payload, caller)
    kind = _kind(event, payload)
    if kind is None:
        return None
    event.kind = kind
    if any(caller.has(variable) for variable in API_VARIABLES):
        event.billing = Billing.API
    if caller.get("SANDBOX") == "sandbox-exec" and not _can_write(Path(paths.state_dir())):
        event.notice = SANDBOXED.format(folder=paths.state_dir())
    # A subagent's payload looks like its parent's, and only the transcripts tell them apart.
    own = None
    if event.calls:
        own = transcripts.of_caller(event.transcript, event.session, payload)
    elif hook == BEFORE_MODEL:
        own = transcripts.of_requester(event.transcript, event.session, payload)
        if own is None:
            return None  # the main agent's other hooks can stop it
        event.can_message = False
    if own:
        event.host = IN_SUBAGENT
        event.agent = transcripts.agent(own)
        event.transcript = own
    return event


def _kind(event: Event, payload: Json) -> Kind | None:
    match event.name:
        case "SessionStart":
            return payloads.start(payload)
        case "BeforeAgent":
            # A headless run puts what the start hooks said before the prompt.
            words = text(payload.get("prompt")).rpartition("</hook_context>")[2]
            return payloads.prompt(event, words)
        case "BeforeModel":
            return BeforeCall(None)
        case "BeforeTool":
            return BeforeCall(tools.call(calls.TOOLS, payload, event.cwd))
        case "AfterTool":
            call = tools.call(calls.TOOLS, payload, event.cwd)
            calls.finish(call, table(payload.get("tool_response")))
            return Step([call])
        case "AfterAgent":
            return TurnEnd()
        case "SessionEnd":
            return End()
    return None


def reply(event: Event, verdict: Verdict) -> Json:
    if event.name == BEFORE_MODEL:
        return replies.ended(verdict) if verdict.stop_ignored else {}
    if replies.refuses_prompt(event, verdict):
        lines = [_without_math(line) for line in verdict.reason.split("\n")]
        return {"decision": "deny", "reason": "\n".join(lines)}
    answer = replies.nested(event, verdict)
    if verdict.action == Action.STOP and not event.agent:
        return answer | replies.ended(verdict)
    if replies.refuses_call(event, verdict):
        # "ask" is never used: a headless run has nobody to ask, and the payload does not show it.
        return answer | {"decision": "deny", "reason": replies.objection(event, verdict)}
    errors = [call.output for call in event.calls if call.failed and call.kind != "shell"]
    if errors and "hookSpecificOutput" in answer:
        # Gemini drops context after a tool's error, but shows a denial in the error's place.
        context = answer.pop("hookSpecificOutput")["additionalContext"]
        answer |= {"decision": "deny", "reason": f"{errors[0]}\n\n{context}"}
    return answer


def _can_write(folder: Path) -> bool:
    """Whether this process may write in the folder, or make it."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def _without_math(line: str) -> str:
    """Between two dollar signs, Gemini would render a policy key's underscore as LaTeX."""
    between_dollars = line.split("$")[1:-1]
    if any("_" in part for part in between_dollars):
        return f"`{line}`"
    return line
