"""The tools of Copilot CLI and of VS Code, and their results."""

from __future__ import annotations

from orstrum.hosts import tools
from orstrum.hosts.fields import content_text, stated_size, table, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.calls import Call
    from orstrum.hosts.contract import Json
    from orstrum.hosts.tools import Tools

AGENT_TOOLS = ("Agent", "runSubagent")
TOOLS: Tools = {
    "shell": ("Bash", "run_in_terminal"),
    "edit": (
        *("Edit", "Write", "apply_patch", "create_file"),
        *("replace_string_in_file", "multi_replace_string_in_file", "insert_edit_into_file"),
    ),
    "read": (
        *("Read", "Grep", "Glob", "WebFetch", "WebSearch", "read_file", "list_dir"),
        *("grep_search", "file_search", "semantic_search", "get_errors", "fetch_webpage"),
    ),
    "wait": ("read_bash", "list_bash", "read_agent", "list_agents", "get_terminal_output"),
    "agent": AGENT_TOOLS,
    "note": ("AskUserQuestion", "TodoWrite", "report_intent", "manage_todo_list"),
}
CUT = "Output too large to read at once ("


def finish(call: Call, payload: Json) -> None:
    if error := text(payload.get("error")):
        tools.finish(call, error, failed=True)
        return
    from_cli = text(table(payload.get("tool_result")).get("text_result_for_llm"))
    output, failed = from_cli or content_text(payload.get("tool_response")), False
    if call.kind == "shell":
        output, failed = _without_exit_code(output)
    elif call.kind == "edit":  # VS Code reports this as a success
        failed = output.startswith("String replacement failed: ")
    tools.finish(call, output, failed=failed)
    call.created = output.startswith("Created file ")
    if output.startswith(CUT):
        call.size, call.cut = stated_size(output) or call.size, True
        call.output = output.partition("\n\n")[2]  # less its ever-changing file name


def _without_exit_code(output: str) -> tuple[str, bool]:
    body, _, last = output.rstrip().rpartition("\n")
    ended = last.startswith("<shellId: ") and "exit code " in last
    if ended or last.startswith("Command exited with code "):
        return body, last.rstrip(">.").rpartition(" ")[2] != "0"
    return output, False
