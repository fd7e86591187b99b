"""Claude Code's hook payloads as events, and verdicts as its replies."""

from orstrum.core.model.call import Call
from orstrum.core.model.event import (
    AgentEnd,
    AgentStart,
    BeforeCall,
    BeforeRequest,
    CallFailed,
    Command,
    End,
    Event,
    HostCost,
    Kind,
    Prompt,
    Sample,
    Start,
    Step,
    TurnEnd,
)
from orstrum.core.model.text import plain
from orstrum.core.model.traits import Traits
from orstrum.core.model.units import nanos
from orstrum.core.model.verdict import Verdict
from orstrum.errors import OrstrumError
from orstrum.hosts.claude import bridge, calls, locations, readings, transcripts
from orstrum.hosts.common import payloads, replies
from orstrum.hosts.common.fields import amount, name, table, tables, text
from orstrum.hosts.contract import Json
from orstrum.invocation import Invocation

TRAITS = Traits(
    "claude",
    command="/orstrum:orstrum",
    sources=("bridge", "statusline", "refresh"),
    agent_tools=(*calls.AGENT_TOOLS, calls.MESSAGE_TOOL),
    shell_tools=("Bash",),
    file_tools=("Read", "Edit", "Write", "Glob", "Grep"),
    own_folders=("plans", "projects/*/memory"),
    reports_refusals=True,
    transcript_lags=True,
    is_patient=True,
    wakes=True,
    hides_subagents=True,
    priced_brand="claude",
)
COMMANDS = ("orstrum", "orstrum:orstrum")
COMPACTION = "PreCompact"  # under managed settings, the host keeps the bridge from a compaction
CALL_BLOCK = '"tool_use"'
USER_LINE = '"user"'  # a prompt or a tool's result
NO_RECORD = "--no-session-persistence"
CONTINUATION = "Your claude.ai usage limit has reset."  # how the host's own prompt begins


def parse(payload: Json, caller: Invocation, now: float) -> Event | None:
    hook = text(payload.get("hook_event_name"))
    if not hook:
        raise OrstrumError("the hook's input names no event")
    event = _event(payload, hook, caller)
    figures = bridge.figures(payload, caller.variables)
    kind = _kind(event, payload, bridge.of_session(figures, event.session))
    is_usage_query = isinstance(kind, Start | End) and caller.get(readings.QUERY_VARIABLE)
    if kind is None or is_usage_query:
        return None
    event.kind = kind
    event.earlier_sessions = bridge.earlier_sessions(payload)
    bridge.add_news(event, figures, caller.variables, now)
    if isinstance(kind, Start):
        event.context_tokens = int(amount(payload.get("context_tokens"))) or event.context_tokens
    is_blind_job = event.attended is False and not event.gated and _would_show_gate(kind, caller)
    if is_blind_job and payloads.was_started_with(event, NO_RECORD):
        event.unmeasured = f"Claude Code keeps no record of it. Run it without {NO_RECORD}."
    event.marks = _marks(kind)
    if isinstance(kind, TurnEnd):
        event.marks_follow = USER_LINE
    return event


def parse_status_line(payload: Json, caller: Invocation, now: float) -> Event:
    event = _event(payload, "statusLine", caller)
    event.model = name(table(payload.get("model")).get("id"))
    event.directory = text(table(payload.get("workspace")).get("project_dir")) or event.directory
    event.reports = [readings.from_status_line(payload, now)]
    event.host_cost = HostCost(nanos(amount(table(payload.get("cost")).get("total_cost_usd"))), {})
    return event


def reply(event: Event, verdict: Verdict) -> Json:
    if event.name in bridge.EVENTS:
        return bridge.reply(event, verdict)
    if event.name == COMPACTION and verdict.action:
        return {"decision": "block", "reason": verdict.reason}
    if replies.refuses_prompt(event, verdict):
        return replies.nested(event, verdict) | {"decision": "block", "reason": verdict.reason}
    return replies.asking_or_ending(event, verdict)


def _would_show_gate(kind: Kind, caller: Invocation) -> bool:
    """The system's hooks learn of the bridge's gate only from a request that it has held."""
    if caller.has(bridge.SYSTEM_VARIABLE) and not caller.has("CLAUDE_CODE_SIMPLE"):
        return isinstance(kind, Step | TurnEnd)
    return isinstance(kind, Prompt)


def _event(payload: Json, hook: str, caller: Invocation) -> Event:
    pid = caller.get("CLAUDE_PID")
    event = payloads.event(TRAITS, hook, payload, caller, int(pid) if pid.isdecimal() else 0)
    # The variable stays as it was after /cd, but the transcript moves.
    if not locations.is_kept_for(event.transcript, event.cwd):
        event.directory = caller.get("CLAUDE_PROJECT_DIR") or event.cwd
    if attended := caller.get("CLAUDE_CODE_SESSION_ATTENDED"):
        event.attended = attended == "1"
    if event.agent and event.transcript:
        own = text(payload.get("agent_transcript_path"))
        event.transcript = own or transcripts.of_agent(event.transcript, event.agent)
    return event


def _kind(event: Event, payload: Json, figures: Json) -> Kind | None:
    match event.name:
        case "SessionStart":
            return payloads.start(payload)
        case "UserPromptSubmit":
            return _prompt(payload, figures)
        case "UserPromptExpansion" | bridge.COMMAND if payload.get("command_name") in COMMANDS:
            return Command(text(payload.get("command_args")))
        case bridge.BEFORE_REQUEST:
            return bridge.request(payload)
        case "PreCompact" if payload.get("trigger") == "auto":
            return BeforeRequest(by_hook=True)
        case bridge.NEW_TURN | bridge.CUT_TURN:
            return Sample(turn_cut=event.name == bridge.CUT_TURN)
        case bridge.RESPONSE:
            return bridge.response(payload)
        case "PreToolUse":
            return BeforeCall(_call(payload))
        case "PostToolUseFailure":
            return CallFailed(_call(payload))
        case "PostToolBatch":
            batch = tables(payload.get("tool_calls"))
            return Step([calls.finish(_call(each), each.get("tool_response")) for each in batch])
        case "SubagentStart":
            return AgentStart(is_fork=payload.get("agent_type") == "fork")
        case "SubagentStop":
            return AgentEnd()
        case "Stop" | "StopFailure":
            return _turn_end(payload)
        case "SessionEnd":
            return End(cleared=payload.get("reason") == "clear")
    return None


def _marks(kind: Kind) -> tuple[str, ...]:
    """What the line of the response behind this event holds.

    A call's id is not enough, since the host notes the call's start in a line of its own at once.
    """
    match kind:
        case Step([*_, last]) if last.id:
            return (last.id, CALL_BLOCK)
        case BeforeCall(call) if call and call.id and call.kind == "agent":
            return (call.id, CALL_BLOCK)
        case TurnEnd(rate_limited=True):
            return ('"isApiErrorMessage"',)
        case TurnEnd(continues=True):
            return ('"assistant"', '"usage"')
    return ()


def _call(fields: Json) -> Call:
    return calls.call(fields.get("tool_use_id"), fields.get("tool_name"), fields.get("tool_input"))


def _prompt(payload: Json, figures: Json) -> Prompt | None:
    words = text(payload.get("prompt")).lstrip()
    if words.startswith("/") and "".join(words[1:100].split()[:1]) in COMMANDS:
        return None  # Orstrum's own command, which must get past a stop
    if words.startswith("<task-notification>"):
        task = _tag(words, "task-id")
        return Prompt(words, task=task, task_output=_tag(words, "output-file"))
    if words.startswith(CONTINUATION):
        return Prompt(words, after_reset=True)
    typed = payload.get("source") in (None, "user", "sdk")
    by_user = typed and not bridge.is_machine_prompt(figures)
    return Prompt(words, by_user=by_user, is_scheduled=bridge.is_scheduled_prompt(figures))


def _turn_end(payload: Json) -> TurnEnd:
    rate_limited = payload.get("error") == "rate_limit"
    if "background_tasks" not in payload:
        return TurnEnd(rate_limited=rate_limited)
    running = [name(task.get("id")) for task in tables(payload["background_tasks"])]
    return TurnEnd(payload.get("stop_hook_active") is True, rate_limited, running)


def _tag(prompt: str, tag: str) -> str:
    return plain(prompt[:2000].partition(f"<{tag}>")[2].partition("<")[0], 300)
