"""Claude Code's tool calls and their results, which hooks and transcripts show alike."""

import re

from orstrum.core.model.call import Call
from orstrum.hosts.common import fields, tools
from orstrum.hosts.common.fields import table

AGENT_TOOLS = ("Agent", "Task")
MESSAGE_TOOL = "SendMessage"
TOOLS: tools.Tools = {
    "shell": ("Bash", "PowerShell"),
    "edit": ("Edit", "MultiEdit", "Write", "NotebookEdit"),
    "read": ("Read", "Grep", "Glob", "LS", "LSP", "WebFetch", "WebSearch", "ToolSearch"),
    "wait": ("BashOutput", "TaskOutput", "Monitor", "Sleep", "ScheduleWakeup"),
    "agent": AGENT_TOOLS,
    "handback": ("SubagentHandback", "StructuredOutput"),
    "note": (
        *("TodoWrite", "TaskCreate", "TaskUpdate", "TaskList", "TaskGet"),
        *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode"),
    ),
}

# How the result of a call begins when a hook or a permission rule kept it from running.
RULE_REFUSALS = (
    "PreToolUse:",
    "Claude requested permissions",
    "Permission to use",
    "Permission for this action",
    "This command requires approval",
    "This Bash command contains multiple operations",
)
REFUSALS = (
    *RULE_REFUSALS,
    "The user doesn't want to",
    "Permission for this",
    "[Request interrupted by user",
    "Cancelled: parallel tool call",
    "Sibling tool call errored",
    "Orstrum",
)


def call(id: object, tool: object, tool_input: object) -> Call:
    found = tools.build(TOOLS, id, tool, tool_input)
    given = table(tool_input)
    if found.tool == MESSAGE_TOOL:
        found.subagent = fields.name(given.get("to"))
    elif found.kind == "agent":
        found.model = _subagent_model(fields.name(given.get("model")))
    return found


def finish(call: Call, response: object, *, is_error: bool = False) -> Call:
    """Fill in a call's result, from the text that the model is given."""
    tools.finish(call, fields.content_text(response), failed=is_error)
    output = call.output
    if output.startswith("<tool_use_error>"):
        output = output.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
        call.failed = True

    # An `orstrum` command that the agent has run begins its output as a denial does.
    own_output = call.kind == "shell" and output.startswith("Orstrum")
    if output.startswith(REFUSALS) and not own_output:
        call.refused = True
        call.forbidden = output.startswith(RULE_REFUSALS) and "Orstrum" not in output
        call.failed = False
    elif call.kind == "shell" and output.startswith("Exit code "):
        output = output.partition("\n")[2]
        call.failed = True
    elif output == "(Bash completed with no output)":
        output = ""

    if call.kind == "agent" and "\nagentId: " in output:
        after_label = output.rpartition("\nagentId: ")[2]
        call.subagent = fields.name(after_label.partition(" ")[0])
    call.created = output.startswith("File created successfully")
    call.output = output
    _notice_cut(call)
    return call


def _subagent_model(asked_for: str) -> str:
    if asked_for == "inherit":
        return ""
    if asked_for.isalpha():  # an alias, such as "haiku"
        return f"claude-{asked_for}"
    return asked_for


def _notice_cut(call: Call) -> None:
    """Note the true size of an output that the host has cut."""
    size = 0
    if call.output.startswith("<persisted-output>"):
        size = fields.stated_size(call.output)
        call.output = call.output.partition("\n\n")[2]  # The notice names a new file each time.
    elif found := re.match(r"Error: result \((\d[\d,]{0,15}) characters", call.output):
        size = int(found[1].replace(",", ""))
    elif call.failed and " characters truncated] ..." in call.output:
        call.cut = True  # This notice does not say how much there was in all.
    if size:
        call.size = size
        call.cut = True
