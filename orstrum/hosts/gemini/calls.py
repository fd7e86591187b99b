"""Gemini CLI's tools, and their results."""

from orstrum.core.model.call import Call
from orstrum.hosts.common import tools
from orstrum.hosts.common.fields import content_text, table, text
from orstrum.hosts.contract import Json

AGENT_TOOLS = ("invoke_agent",)
TOOLS: tools.Tools = {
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
# Gemini adds these lines after a command's own output.
FAILURE_LINES = ("Exit Code: ", "Signal: ")
TRAILING_LINES = (*FAILURE_LINES, "Process Group PGID: ", "Background PIDs: ")
# Of a long output from a command or an MCP tool, the hook gets all and the model only the ends.
SHOWN_FIRST_CHARACTERS = 8_000
SHOWN_LAST_CHARACTERS = 32_000
MCP_PREFIX = "mcp_"


def finish(call: Call, response: Json) -> None:
    result = content_text(response.get("llmContent"))
    if error := table(response.get("error")):
        tools.finish(call, text(error.get("message")), failed=True)
        if call.kind == "shell":
            call.kind = "other"  # The command never ran.
    elif call.kind == "shell":
        _finish_command(call, result)
    else:
        tools.finish(call, result)
        call.created = table(response.get("returnDisplay")).get("isNewFile") is True
    if call.kind == "shell" or call.tool.startswith(MCP_PREFIX):
        tools.cut_as_shown(call, SHOWN_FIRST_CHARACTERS, SHOWN_LAST_CHARACTERS)


def _finish_command(call: Call, result: str) -> None:
    output = result.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
    failed = False
    while True:
        before, _, last_line = output.rpartition("\n")
        if not last_line.startswith(TRAILING_LINES):
            break
        failed = failed or last_line.startswith(FAILURE_LINES)
        output = before
    output = output.removeprefix("Output: ")
    if output == "(empty)":
        output = ""
    tools.finish(call, output, failed=failed)
