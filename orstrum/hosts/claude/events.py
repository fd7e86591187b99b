"""Claude Code's hook payloads as events, and verdicts as its replies."""

from __future__ import annotations

import json
import os

from orstrum.core.events import Meter, Traits
from orstrum.core.model.text import nanos, plain
from orstrum.errors import OrstrumError
from orstrum.hosts.claude import calls, readings
from orstrum.hosts.common import anthropic, folders, jsonl, payloads
from orstrum.hosts.common.fields import amount, epoch, name, table, tables, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event, EventKind, Verdict
    from orstrum.core.model.call import Call
    from orstrum.hosts.contract import Json

TRAITS = Traits(
    "claude",
    command="/orstrum:orstrum",
    sources=("bridge", "statusline", "refresh"),
    agent_tools=(*calls.AGENT_TOOLS, calls.MESSAGE_TOOL),
    reports_refusals=True,
    transcript_lags=True,
    wakes=True,
    hides_subagents=True,
)
BRIDGE_COMMAND, BRIDGE_SPAWN = "command.run", "agent.spawn"
KINDS: dict[str, EventKind] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "UserPromptExpansion": "command",
    BRIDGE_COMMAND: "command",
    "PreToolUse": "gate",
    BRIDGE_SPAWN: "spawn",
    "PostToolUseFailure": "failure",
    "PostToolBatch": "step",
    "SubagentStart": "agent_start",
    "SubagentStop": "agent_end",
    "Stop": "turn_end",
    "StopFailure": "turn_end",
    "SessionEnd": "end",
}
COMMANDS = ("orstrum", "orstrum:orstrum")
# Only whether these are set is looked at, never what they hold.
API_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
CLOUD_VARIABLES = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
MACHINE_ORIGINS = ("scheduled-trigger", "peer", "peer-send-message", "auto-continuation", "plugin")
AT_WORK = ("pending", "running", "waiting")
PLAN_SIGN_INS = ("claude.ai", "oauth-token")


def config_dir() -> str:
    return folders.config_dir(os.environ.get("CLAUDE_CONFIG_DIR"), "~/.claude")


def parse(payload: Json, now: float) -> Event | None:
    hook = text(payload.get("hook_event_name"))
    if not hook:
        raise OrstrumError("the hook's input names no event")
    if hook not in KINDS:
        return None
    event = _event(payload, hook, KINDS[hook])
    bridge = _read_bridge(event, now)
    if event.kind == "prompt":
        return _prompt(event, payload, bridge)
    if event.kind == "command":
        event.arguments = text(payload.get("command_args"))
        return event if payload.get("command_name") in COMMANDS else None
    if event.kind in ("gate", "spawn", "failure"):
        event.calls = [_call(payload)]
        if event.calls[0].kind == "agent" and event.kind != "spawn":
            event.marker = event.calls[0].id
    elif event.kind == "step":
        batch = tables(payload.get("tool_calls"))
        event.calls = [calls.finish(_call(each), each.get("tool_response")) for each in batch]
        event.marker = event.calls[-1].id if event.calls else ""
    elif payload.get("error") == "rate_limit":
        event.rate_limited, event.marker = True, '"isApiErrorMessage"'
    if "background_tasks" in payload and event.kind == "turn_end":
        event.prolonged = payload.get("stop_hook_active") is True
        event.running = [name(task.get("id")) for task in tables(payload["background_tasks"])]
    return event


def parse_status_line(payload: Json, now: float) -> Event:
    event = _event(payload, "statusLine", "sample")
    event.model = name(table(payload.get("model")).get("id"))
    event.directory = text(table(payload.get("workspace")).get("project_dir")) or event.directory
    event.reports = [readings.from_status_line(payload, now)]
    event.meter = Meter(nanos(amount(table(payload.get("cost")).get("total_cost_usd"))))
    return event


def reply(event: Event, verdict: Verdict) -> Json:
    if event.name == BRIDGE_COMMAND:
        fence = "`" * 8  # the text is rendered as Markdown, and holds names that are not ours
        body = verdict.reason.replace(fence, " ".join(fence))
        return {"text": f"\n{fence}text\n{body}\n{fence}", "exitCode": verdict.exit_code}
    if not (verdict.action or verdict.for_agent or verdict.for_user):
        return {}
    if event.name == BRIDGE_SPAWN:
        return {"deny": verdict.reason}
    from orstrum.hosts.common import replies

    if replies.refuses_prompt(event, verdict):
        return replies.nested(event, verdict) | {"decision": "block", "reason": verdict.reason}
    return replies.asking_or_ending(event, verdict)


def _event(payload: Json, hook: str, kind: EventKind) -> Event:
    event = payloads.event(TRAITS, hook, kind, payload)
    event.directory = os.environ.get("CLAUDE_PROJECT_DIR") or event.cwd
    if os.environ.get("CLAUDE_PID", "").isdecimal():
        event.host_pid = int(os.environ["CLAUDE_PID"])
    if event.agent and event.transcript:
        from orstrum.hosts.claude import transcripts

        own = text(payload.get("agent_transcript_path"))
        event.transcript = own or transcripts.of_agent(event.transcript, event.agent)
    return event


def _call(fields: Json) -> Call:
    return calls.call(fields.get("tool_use_id"), fields.get("tool_name"), fields.get("tool_input"))


def _prompt(event: Event, payload: Json, bridge: Json) -> Event | None:
    prompt = text(payload.get("prompt")).lstrip()
    if prompt.startswith("/") and "".join(prompt[1:100].split()[:1]) in COMMANDS:
        return None  # our own command, which must get past a stop
    if prompt.startswith("<task-notification>"):
        event.task, event.task_output = _tag(prompt, "task-id"), _tag(prompt, "output-file")
    else:
        from_machine = bridge.get("promptOrigin") in MACHINE_ORIGINS
        event.by_user = payload.get("source") in (None, "user", "sdk") and not from_machine
        event.prompt = prompt
    if "agents" in bridge:  # only at a prompt is this list newer than every subagent
        event.running = [
            name(a.get("id")) for a in tables(bridge["agents"]) if a.get("status") in AT_WORK
        ]
    return event


def _tag(prompt: str, tag: str) -> str:
    return plain(prompt[:2000].partition(f"<{tag}>")[2].partition("<")[0], 300)


def _read_bridge(event: Event, now: float) -> Json:
    """Add what hooks/bridge.js has passed on, or failing that, what the environment shows."""
    try:
        bridge = table(json.loads(os.environ.get("ORSTRUM_HOST_USAGE", "{}")))
    except jsonl.UNREADABLE:
        bridge = {}
    sign_in = text(bridge.get("signIn"))
    if sign_in:
        event.billing = "plan" if sign_in in PLAN_SIGN_INS else "api"
    elif any(variable in os.environ for variable in API_VARIABLES) or any(
        os.environ.get(variable, "").lower() in ("1", "true") for variable in CLOUD_VARIABLES
    ):
        event.billing = "api"
    # Only a stored sign-in can be asked for its usage.
    stored = event.billing != "api" and "CLAUDE_CODE_OAUTH_TOKEN" not in os.environ
    event.can_refresh = bool(event.host_pid) and (sign_in == "claude.ai" if sign_in else stored)
    # After /clear, and in a session that another one started, the figures are another session's.
    if bridge.get("sessionId") != event.session:
        return {}
    if at := epoch(bridge.get("respondedAt")):
        event.reports = [readings.from_bridge(bridge.get("rateLimits"), min(at, now))]
    if not event.agent:
        event.model = event.model or name(bridge.get("model"))
        event.context_tokens = int(amount(table(bridge.get("context")).get("tokens")))
    event.meter = meter = Meter(nanos(amount(table(bridge.get("cost")).get("usd"))))
    for agent in tables(bridge.get("agents")):
        id, usage = name(agent.get("id")), table(agent.get("usage"))
        meter.agent_nanos[id] = nanos(amount(agent.get("usd")))
        meter.responses[id] = int(amount(agent.get("responses")))
        if id == event.agent and usage:
            meter.latest = anthropic.requests(name(usage.get("model")), usage)[0]
    return bridge
