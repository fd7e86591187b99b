"""The tools of Copilot CLI and of VS Code, and their results."""

from orstrum.core.model.call import Call
from orstrum.hosts.common import tools
from orstrum.hosts.common.fields import content_text, stated_size, table, text
from orstrum.hosts.contract import Json

AGENT_TOOLS = ("Agent", "runSubagent")
TOOLS: tools.Tools = {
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
    "handback": ("task_complete",),
    "note": ("AskUserQuestion", "TodoWrite", "report_intent", "manage_todo_list"),
}
CUT = "Output too large to read at once ("


def finish(call: Call, payload: Json) -> None:
    if error := text(payload.get("error")):
        tools.finish(call, error, failed=True)
        return
    from_cli = text(table(payload.get("tool_result")).get("text_result_for_llm"))
    output = from_cli or content_text(payload.get("tool_response"))
    if call.kind == "shell":
        _finish_command(call, output)
    else:
        # VS Code reports a failed edit as a success.
        failed = call.kind == "edit" and output.startswith("String replacement failed: ")
        tools.finish(call, output, failed=failed)
    call.created = call.output.startswith("Created file ")
    if call.output.startswith(CUT):
        call.cut = True
        call.size = stated_size(call.output) or call.size
        call.output = call.output.partition("\n\n")[2]  # The notice names a new file each time.


def _finish_command(call: Call, output: str) -> None:
    """Both programs give a command's exit code in a last line of their own."""
    body, _, last_line = output.rstrip().rpartition("\n")
    from_cli = last_line.startswith("<shellId: ") and "exit code " in last_line
    from_vs_code = last_line.startswith("Command exited with code ")
    if from_cli or from_vs_code:
        exit_code = last_line.rstrip(">.").rpartition(" ")[2]
        tools.finish(call, body, failed=exit_code != "0")
    else:
        tools.finish(call, output)
