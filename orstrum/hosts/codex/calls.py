"""The results of Codex's tool calls, of which its hooks show only a part."""

from __future__ import annotations

import json
import re

from orstrum.core.calls import Call, Change
from orstrum.hosts import jsonl, tools
from orstrum.hosts.fields import content_text, table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.hosts.tools import Tools

AGENT_TOOLS = ("collaborationspawn_agent", "spawn_agent")
TOOLS: Tools = {
    "shell": ("Bash",),
    "edit": ("apply_patch",),
    "read": ("view_image", "web_search", "collaborationlist_agents"),
    "wait": ("collaborationwait_agent", "wait_agent", "wait", "write_stdin", "clocksleep"),
    "agent": AGENT_TOOLS,
    "note": ("update_plan", "request_user_input"),
}
CUT = "Warning: truncated output (original token count: "
BYTES_PER_TOKEN = 4  # as Codex counts them
PATCH_ERROR = "apply_patch verification failed: "
TAIL_BYTES = (2**15, 2**23)  # a command's record holds its output, and can be long


def finish(call: Call, response: object, rollout: str) -> None:
    result = table(response)  # an MCP tool's
    tools.finish(call, content_text(result.get("content", response)))
    call.failed = result.get("isError") is True
    if call.kind == "shell":
        call.failed = _command_failed(call.id, rollout)
    elif call.output.startswith("Exit code: "):
        call.failed = not call.output.startswith("Exit code: 0")
        call.output = call.output.partition("Output:\n")[2]
    if call.output.startswith(CUT):
        count = call.output[len(CUT) : len(CUT) + 12].partition(")")[0]
        call.size = int(count) * BYTES_PER_TOKEN if count.isdecimal() else call.size
        call.output, call.cut = call.output.partition("\n\n")[2], True


def failed_patch(id: str, output: str) -> Call | None:
    """The call behind a tool's output in the rollout, if that is a patch that did not apply.

    No hook follows such a patch. It may lie within a script, so only its error describes it.
    """
    error = (
        output.rpartition("Script error:\n")[2] if output.startswith("Script failed") else output
    )
    if not error.startswith(PATCH_ERROR):
        return None
    call = Call(id, "apply_patch", "edit", error)
    if path := re.search(r" (?:in|update|read) (/[^\n:]+)", error[:1000]):
        call.paths, call.changes = [path[1]], [Change(path[1], "", "")]
    return tools.finish(call, error.removeprefix(PATCH_ERROR), failed=True)


def _command_failed(id: str, rollout: str) -> bool:
    """The exit code is only in the rollout, where it stands before the hook runs."""
    needle = f'"CommandExecution","id":{json.dumps(id)}'.encode()
    for length in TAIL_BYTES:
        tail = jsonl.tail(rollout, length)
        if (start := tail.rfind(needle)) >= 0:
            code = tail[start:].partition(b"\n")[0].rpartition(b'"exit_code":')[2]
            return code[:1] in b"-123456789"
    return False
