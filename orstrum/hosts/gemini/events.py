"""Gemini CLI's hook payloads as events, and verdicts as its replies."""

from __future__ import annotations

import os

from orstrum.core.events import Traits
from orstrum.hosts import folders, payloads, replies, tools
from orstrum.hosts.fields import content_text, table, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.calls import Call
    from orstrum.core.events import Event, EventKind, Verdict
    from orstrum.hosts.contract import Json
    from orstrum.hosts.tools import Tools

AGENT_TOOLS = ("invoke_agent",)
TRAITS = Traits("gemini", agent_tools=AGENT_TOOLS, unstoppable="a subagent")
# A hook can end the main agent's turn, but a subagent takes that for one failed call.
IN_SUBAGENT = Traits("gemini", agent_tools=AGENT_TOOLS, requests_after_stop=1)
KINDS: dict[str, EventKind] = {
    "SessionStart": "start",
    "BeforeAgent": "prompt",
    "BeforeTool": "gate",
    "AfterTool": "step",
    "AfterAgent": "turn_end",
    "SessionEnd": "end",
}
TOOLS: Tools = {
    "shell": ("run_shell_command",),
    "edit": ("replace", "write_file"),
    "read": (
        *("read_file", "read_many_files", "list_directory", "grep_search", "glob"),
        *("web_fetch", "google_web_search"),
    ),
    "wait": ("list_background_processes", "read_background_output"),
    "agent": AGENT_TOOLS,
    "handback": ("complete_task",),
    "note": ("write_todos", "update_topic", "ask_user", "enter_plan_mode", "exit_plan_mode"),
}
# Only whether these are set is looked at, never what they hold.
API_VARIABLES = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI")
FAILURE_LINES = ("Exit Code: ", "Signal: ")
TRAILING_LINES = (*FAILURE_LINES, "Process Group PGID: ", "Background PIDs: ")
SHOWN_CHARACTERS = 40_000  # of a command's output; the hook gets all of it


def config_dir() -> str:
    home = os.environ.get("GEMINI_CLI_HOME")
    return folders.config_dir(home and os.path.join(home, ".gemini"), "~/.gemini")


def parse(payload: Json, now: float) -> Event | None:
    hook = text(payload.get("hook_event_name"))
    if hook not in KINDS:
        return None
    event = payloads.event(TRAITS, hook, KINDS[hook], payload)
    if any(variable in os.environ for variable in API_VARIABLES):
        event.billing = "api"
    if event.kind == "prompt":
        # A headless run puts what the start hooks said before the prompt.
        payloads.hear(event, text(payload.get("prompt")).rpartition("</hook_context>")[2])
    elif event.kind in ("gate", "step"):
        from orstrum.hosts.gemini import transcripts

        event.calls = [tools.call(TOOLS, payload, event.cwd)]
        if own := transcripts.of_caller(event.transcript, event.session, payload):
            event.host, event.agent, event.transcript = IN_SUBAGENT, transcripts.agent(own), own
        if event.kind == "step":
            _finish(event.calls[0], table(payload.get("tool_response")))
    return event


def reply(event: Event, verdict: Verdict) -> Json:
    answer = replies.nested(event, verdict)
    if replies.refuses_prompt(event, verdict):
        return {"decision": "deny", "reason": "\n".join(map(_no_math, verdict.reason.split("\n")))}
    if verdict.action == "stop" and not event.agent:
        return answer | replies.ended(verdict)
    if event.kind == "gate" and verdict.action:
        # "ask" is never used: a headless run has nobody to ask, and the payload does not show it.
        return answer | {"decision": "deny", "reason": replies.objection(event, verdict)}
    errors = [call.output for call in event.calls if call.failed and call.kind != "shell"]
    if errors and "hookSpecificOutput" in answer:
        # Context is dropped after a tool's error, but a denial's reason takes the error's place.
        context = answer.pop("hookSpecificOutput")["additionalContext"]
        answer |= {"decision": "deny", "reason": f"{errors[0]}\n\n{context}"}
    return answer


def _no_math(line: str) -> str:
    """Between two dollar signs, a policy key's underscore would be rendered as LaTeX."""
    return f"`{line}`" if "_" in "".join(line.split("$")[1:-1]) else line


def _finish(call: Call, response: Json) -> None:
    if error := table(response.get("error")):
        tools.finish(call, text(error.get("message")), failed=True)
        call.kind = "other" if call.kind == "shell" else call.kind  # the command never ran
    elif call.kind == "shell":
        _finish_command(call, content_text(response.get("llmContent")))
    else:
        tools.finish(call, content_text(response.get("llmContent")))
        call.created = table(response.get("returnDisplay")).get("isNewFile") is True


def _finish_command(call: Call, result: str) -> None:
    output = result.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
    failed = False
    while (parts := output.rpartition("\n"))[2].startswith(TRAILING_LINES):
        output, failed = parts[0], failed or parts[2].startswith(FAILURE_LINES)
    output = output.removeprefix("Output: ")
    tools.finish(call, "" if output == "(empty)" else output, failed=failed)
    call.cut = len(output) > SHOWN_CHARACTERS
