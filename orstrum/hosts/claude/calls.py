"""Claude Code's tool calls and their results, which hooks and transcripts show alike."""

from __future__ import annotations

import os
import re

from orstrum.core.calls import Call, Change
from orstrum.hosts import fields
from orstrum.hosts.fields import table, tables, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.calls import CallKind
    from orstrum.hosts.contract import Json

AGENT_TOOLS = ("Agent", "Task")
MESSAGE_TOOL = "SendMessage"
TOOLS: dict[CallKind, tuple[str, ...]] = {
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
KINDS = {tool: kind for kind, tools in TOOLS.items() for tool in tools}
SEARCH_TOOLS = ("Grep", "Glob", "LS")

# How the result of a call begins when a hook, a permission rule or the user kept it from running.
REFUSALS = (
    "PreToolUse:",
    "The user doesn't want to",
    "Claude requested permissions",
    "Permission to use",
    "Permission for this",
    "This command requires approval",
    "[Request interrupted by user",
    "Cancelled: parallel tool call",
    "Sibling tool call errored",
    "Orstrum",
)


def call(id: object, tool: object, tool_input: object) -> Call:
    name, given = fields.name(tool), table(tool_input)
    kind = KINDS.get(name, "other")
    path = text(given.get("file_path") or given.get("notebook_path") or given.get("filePath"))
    if name in SEARCH_TOOLS:
        path = text(given.get("path")) or "."
        if name == "Glob":
            path = _searched(path, text(given.get("pattern")))
    made = Call(
        fields.name(id),
        name,
        kind,
        fields.arguments(given, ("description", "timeout") if kind == "shell" else ()),
        command=text(given.get("command")) if kind == "shell" else "",
        paths=[path] if path and kind in ("read", "edit") else (),
        changes=_changes(name, path, given) if kind == "edit" and path else (),
    )
    if name == MESSAGE_TOOL:
        made.subagent = fields.name(given.get("to"))
    elif kind == "agent" and (model := fields.name(given.get("model"))) not in ("", "inherit"):
        made.model = f"claude-{model}" if model.isalpha() else model
    return made


def finish(call: Call, response: object, *, is_error: bool = False) -> Call:
    """Fill in a call's result, from the text that the model is given."""
    output = fields.content_text(response)
    call.size = fields.utf8_size(output)
    call.failed = is_error
    if output.startswith("<tool_use_error>"):
        output = output.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
        call.failed = True
    if output.startswith(REFUSALS) and not (call.kind == "shell" and output.startswith("Orstrum")):
        call.refused, call.failed = True, False
    elif call.kind == "shell" and output.startswith("Exit code "):
        output, call.failed = output.partition("\n")[2], True
    elif output == "(Bash completed with no output)":
        output = ""
    if call.kind == "agent" and "\nagentId: " in output:
        call.subagent = fields.name(output.rpartition("\nagentId: ")[2].partition(" ")[0])
    call.created = output.startswith("File created successfully")
    call.output = _uncut(call, output)
    return call


def _searched(folder: str, pattern: str) -> str:
    """The folder that a glob cannot leave: the pattern up to its first wildcard."""
    wild = min((pattern.index(mark) for mark in "*?[{" if mark in pattern), default=None)
    return os.path.join(folder, pattern if wild is None else os.path.dirname(pattern[:wild]))


def _changes(tool: str, path: str, given: Json) -> list[Change]:
    if tool == "Write":
        return [Change(path, None, text(given.get("content")))]
    if tool == "NotebookEdit":
        return [Change(path, "", text(given.get("new_source")))]
    edits = tables(given.get("edits")) or [given]
    return [Change(path, text(e.get("old_string")), text(e.get("new_string"))) for e in edits]


def _uncut(call: Call, output: str) -> str:
    """Note the true size of an output that the host has cut, and drop its ever-changing notice."""
    if output.startswith("<persisted-output>"):
        if size := fields.stated_size(output):
            call.size, call.cut = size, True
        return output.partition("\n\n")[2]
    if output.startswith("Error: result ("):
        if found := re.match(r"Error: result \((\d[\d,]{0,15}) characters", output):
            call.size, call.cut = int(found[1].replace(",", "")), True
    elif call.failed and " characters truncated] ..." in output:
        call.cut = True  # how much there was in all is not shown
    return output
