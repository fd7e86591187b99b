"""The prompts, calls and results in a Codex rollout, named as its hooks would name them."""

import re
import shlex
from contextlib import suppress

from orstrum.core.model.call import Call
from orstrum.hosts.codex import calls
from orstrum.hosts.common import jsonl, tools
from orstrum.hosts.common.fields import content_text, name, table, text
from orstrum.hosts.common.steps import Place, Steps
from orstrum.hosts.contract import Json

CALLS = ("function_call", "custom_tool_call")
RESULTS = ("function_call_output", "custom_tool_call_output")
SCRIPT = "exec"  # the tool that runs JavaScript, from which the model calls other tools
SHELLS = ("exec_command", "shell", "shell_command")
SCRIPTED_TOOLS = {"CommandExecution": "Bash", "FileChange": "apply_patch"}
EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d+)$", re.MULTILINE)
OUTPUT_HEADER = re.compile(r"(?:Chunk ID|Exit code|Wall time):.*?^Output:\n", re.DOTALL | re.M)


def tool_name(call: Json) -> str:
    tool = name(call.get("name"))
    namespace = name(call.get("namespace"))
    if namespace.startswith("mcp__"):
        return f"{namespace.removesuffix('__')}__{tool}"
    return "Bash" if tool in SHELLS else namespace + tool


def scripted_tool(item: Json) -> str | None:
    """The tool of a completed item, if it is a call that a script has made."""
    if not text(item.get("id")).startswith(f"{SCRIPT}-"):
        return None
    if item["type"] == "McpToolCall":
        return f"mcp__{name(item.get('server'))}__{name(item.get('tool'))}"
    return SCRIPTED_TOOLS.get(item["type"])


def tell(steps: Steps, place: Place, kind: str, body: Json) -> None:
    if kind in CALLS and body.get("name") != SCRIPT:
        steps.call(place, _call(body, place.cwd))
    elif kind in RESULTS:
        _result(steps, place, name(body.get("call_id")), content_text(body.get("output")))
    elif kind == "user_message":
        steps.prompt(place, text(body.get("message")))
    elif kind == "item_completed":
        _item(steps, place, body["item"])
    elif kind == "compacted":
        steps.compact(place)


def _call(body: Json, cwd: str) -> Call:
    tool = tool_name(body)
    given = {"command": body.get("input")}  # a patch has text in place of arguments
    with suppress(ValueError):
        given = jsonl.parse(text(body.get("arguments")).encode(errors="replace"))
    folder = text(table(given).get("workdir"))
    if tool == "Bash":
        command = table(given).get("cmd") or table(given).get("command")
        if isinstance(command, list) and command[:1] == ["apply_patch"]:  # the oldest form
            tool = "apply_patch"
            command = command[-1]
        given = {"command": _command_line(command)}
    call = tools.build(calls.TOOLS, body.get("call_id"), tool, given, cwd)
    if call.kind == "shell":
        tools.run_in(call, folder, cwd)
    return call


def _command_line(command: object) -> str:
    """Codex often records a command with the shell that ran it: `["bash", "-lc", "make"]`."""
    if not isinstance(command, list):
        return text(command)
    if len(command) == 3 and command[1] in ("-c", "-lc"):
        return text(command[2])
    return shlex.join(map(text, command))


def _result(steps: Steps, place: Place, id: str, output: str) -> None:
    call = steps.pending(id)
    if patch := calls.failed_patch(id, output):
        if call is None:  # a script made the call, so only its error describes it
            steps.call(place, patch)
        steps.result(place, tools.finish(call or patch, patch.output, failed=True))
    elif call:
        steps.result(place, _finish(call, output))


def _finish(call: Call, output: str) -> Call:
    """The exit code stands in a header, or in older versions beside the output in JSON."""
    if header := OUTPUT_HEADER.match(output):
        code = EXIT_CODE.search(header[0])
        return tools.finish(call, output[header.end() :], failed=bool(code and code[1] != "0"))
    with suppress(*jsonl.UNREADABLE):
        result = jsonl.parse(output.encode(errors="replace"))
        failed = bool(result["metadata"]["exit_code"])
        return tools.finish(call, text(result["output"]), failed=failed)
    return tools.finish(call, output)


def _item(steps: Steps, place: Place, item: Json) -> None:
    if item["type"] == "UserMessage":
        steps.prompt(place, content_text(item.get("content")))
    tool = scripted_tool(item)
    if tool is None:
        return
    if tool == "Bash":
        given = {"command": _command_line(item.get("command"))}
        output = text(item.get("aggregated_output"))
    elif tool == "apply_patch":
        given = {"command": _patch(table(item.get("changes")))}
        output = text(item.get("stdout")) + text(item.get("stderr"))
    else:
        given = table(item.get("arguments"))
        output = content_text(table(item.get("result")).get("content"))
    steps.call(place, tools.build(calls.TOOLS, item["id"], tool, given, place.cwd))
    if call := steps.pending(name(item["id"])):
        tools.run_in(call, calls.folder_of(text(item.get("cwd"))), place.cwd)
        failed = bool(item.get("exit_code")) or item.get("status") == "failed"
        steps.result(place, tools.finish(call, output, failed=failed))


def _patch(changes: Json) -> str:
    """The patch that a script applied, put together again from what it changed."""
    lines = ["*** Begin Patch"]
    for path, change in changes.items():
        lines.append(f"*** {text(change.get('type')).title()} File: {path}")
        if change.get("type") == "add":
            lines += [f"+{line}" for line in text(change.get("content")).splitlines()]
        else:
            lines += text(change.get("unified_diff")).splitlines()
    return "\n".join([*lines, "*** End Patch\n"])
