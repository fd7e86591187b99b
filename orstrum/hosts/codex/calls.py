"""The results of Codex's tool calls, of which its hooks show only a part."""

import json
import re
from urllib.parse import unquote

from orstrum.core.model.call import Call, Change
from orstrum.hosts.common import jsonl, tools
from orstrum.hosts.common.fields import content_text, table
from orstrum.hosts.contract import Json

# A hook joins a tool's namespace to its name. Older versions have no namespaces.
AGENT_TOOLS = ("collaborationspawn_agent", "spawn_agent")
TOOLS: tools.Tools = {
    "shell": ("Bash",),
    "edit": ("apply_patch",),
    "read": ("view_image", "web_search", "collaborationlist_agents"),
    "wait": ("collaborationwait_agent", "wait_agent", "wait", "write_stdin", "clocksleep"),
    "agent": AGENT_TOOLS,
    "handback": ("goalsupdate_goal", "update_goal", "report_agent_job_result"),
    "note": ("update_plan", "request_user_input", "goalsget_goal", "get_goal"),
}
CUT_NOTICE = re.compile(r"Warning: truncated output \(original token count: (\d{1,11})\)")
FOLDER = re.compile(rb',"cwd":"([^"]*)"')
BYTES_PER_TOKEN = 4  # as Codex counts them
# Of a long MCP result, the hook gets all and the model some 10,000 tokens, half from each end.
SHOWN_END_CHARACTERS = 5_000 * BYTES_PER_TOKEN
PATCH_ERROR = "apply_patch verification failed: "
# A command's record holds its output and can be long, so a short look is followed by a long one.
TAIL_BYTES = (2**15, 2**23)


def of_hook(payload: Json, cwd: str) -> Call:
    """Each command can choose its folder, which shows only as the payload's directory."""
    call = tools.call(TOOLS, payload, cwd)
    if call.kind == "shell":
        call.arguments += cwd
    return call


def folder_of(recorded: str) -> str:
    """Newer versions record a folder as a URL."""
    return unquote(recorded.removeprefix("file://")) if recorded.startswith("file://") else recorded


def finish(call: Call, response: object, rollout: str, cwd: str) -> None:
    mcp_result = table(response)
    output = content_text(mcp_result.get("content", response))
    tools.finish(call, output, failed=mcp_result.get("isError") is True)
    if call.kind == "shell":
        record = _command_record(call.id, rollout)
        exit_code = record.rpartition(b'"exit_code":')[2]
        call.failed = re.match(rb"-|[1-9]", exit_code) is not None
        if folder := FOLDER.search(record):
            tools.run_in(call, folder_of(folder[1].decode(errors="replace")), cwd)
    elif output.startswith("Exit code: "):
        call.failed = not output.startswith("Exit code: 0")
        call.output = output.partition("Output:\n")[2]
    if notice := CUT_NOTICE.match(call.output):
        call.cut = True
        call.size = int(notice[1]) * BYTES_PER_TOKEN
        call.output = call.output.partition("\n\n")[2]
    if "content" in mcp_result:
        tools.cut_as_shown(call, SHOWN_END_CHARACTERS, SHOWN_END_CHARACTERS)


def failed_patch(id: str, output: str) -> Call | None:
    """The call behind a tool's output in the rollout, if that is a patch that did not apply.

    No hook follows such a patch. It may lie within a script, so only its error describes it.
    """
    error = output
    if output.startswith("Script failed"):
        error = output.rpartition("Script error:\n")[2]
    if not error.startswith(PATCH_ERROR):
        return None
    call = Call(id, "apply_patch", "edit", error)
    if path := re.search(r" (?:in|update|read) (/[^\n:]+)", error[:1000]):
        call.paths = [path[1]]
        call.changes = [Change(path[1], "", "")]
    return tools.finish(call, error.removeprefix(PATCH_ERROR), failed=True)


def _command_record(id: str, rollout: str) -> bytes:
    """Only the rollout has a command's exit code and folder. It has them before the hook runs."""
    needle = f'"CommandExecution","id":{json.dumps(id)}'.encode()
    for length in TAIL_BYTES:
        tail = jsonl.tail(rollout, length)
        start = tail.rfind(needle)
        if start >= 0:
            return tail[start:].partition(b"\n")[0]
    return b""
