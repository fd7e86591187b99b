"""Tool calls from any host. Hosts differ mostly in what they name their tools and arguments."""

import posixpath
import shlex
from collections.abc import Mapping, Sequence

from orstrum.core.model.call import Call, CallKind, Change
from orstrum.core.model.digest import digest
from orstrum.hosts.common import fields, patches, searches
from orstrum.hosts.common.fields import table, tables, text
from orstrum.hosts.contract import Json

Tools = Mapping[CallKind, Sequence[str]]  # a host's names for the tools of each kind

# The names that hosts give to each argument of a file tool.
PATH = ("file_path", "filePath", "notebook_path", "path", "dir_path", "target_directory")
OLD_PASSAGE = ("old_string", "old_str", "oldString")
NEW_PASSAGE = ("new_string", "new_str", "newString", "new_source")
WHOLE_FILE = ("content", "contents", "file_text")
FILE_FILTER = ("include_pattern", "glob")
PATCH = ("command", "input", "patch")
# What the model says about a call, or how long it waits for it, does not change what it does.
REMARKS = ("description", "explanation", "goal", "instruction", "timeout", "initial_wait")


def call(tools: Tools, payload: Json, cwd: str) -> Call:
    """The call that a hook's payload is about."""
    tool_input = payload.get("tool_input")
    if isinstance(tool_input, str):
        tool_input = {"input": tool_input}
    found = build(tools, payload.get("tool_use_id"), payload.get("tool_name"), tool_input, cwd)
    # Where the host gives no id, the hooks before and after a call know it by what it asks.
    found.id = found.id or digest(found.arguments)
    return found


def build(tools: Tools, id: object, tool: object, tool_input: object, cwd: str = "") -> Call:
    """A call from its three parts, as the host's JSON gives them."""
    name = fields.name(tool)
    kind = _kind(tools, name)
    given = table(tool_input)
    ignored = REMARKS if kind in ("shell", "edit") else ()
    found = Call(fields.name(id), name, kind, fields.arguments(given, ignored))
    if kind == "shell":
        found.command = text(given.get("command"))
        run_in(found, text(given.get("dir_path")), cwd)
    if kind == "edit":
        found.changes = _changes(given, cwd)
    if kind in ("read", "edit"):
        named = [change.path for change in found.changes] or _aims(name, given, cwd)
        found.paths = [path for path in dict.fromkeys(named) if path]
    return found


def run_in(call: Call, folder: str, cwd: str) -> None:
    """Where a host lets each command choose its folder, spell that as the shell would."""
    if not _is_same_folder(folder, cwd):
        change = f"cd {shlex.quote(folder)} && "
        call.command = change + call.command
        call.arguments = change + call.arguments


def finish(call: Call, output: str, *, failed: bool = False) -> Call:
    """Fill in the result of a call that has run."""
    call.output = output
    call.failed = failed
    call.size = fields.utf8_size(output)
    return call


def _kind(tools: Tools, tool: str) -> CallKind:
    for kind, names in tools.items():
        if tool in names:
            return kind
    return "other"


def _aims(tool: str, given: Json, cwd: str) -> list[str]:
    """The files that a tool is given, or the folders that its search cannot leave."""
    several = given.get("paths")
    listed = several if isinstance(several, list) else [several]
    named = [path for path in map(text, [_argument(given, PATH), *listed]) if path]
    if "pattern" not in given:
        return named
    folders = named or ["."]
    parts = [""]
    if tool.lower() == "glob":
        parts = searches.of_glob(text(given["pattern"]))
    elif all(_is_same_folder(folder, cwd) for folder in folders):
        # In any other folder, hosts differ in what the filter starts from.
        parts = searches.of_filter(_argument(given, FILE_FILTER) or "")
    return [
        posixpath.join(folder, part) if part else folder for folder in folders for part in parts
    ]


def _is_same_folder(folder: str, cwd: str) -> bool:
    return posixpath.normpath(posixpath.join(cwd, folder)) == posixpath.normpath(cwd)


def _changes(given: Json, cwd: str) -> list[Change]:
    patch = _argument(given, PATCH)
    if patch and "*** Begin Patch" in patch:
        return patches.changes(patch, cwd)

    found = []
    for edit in tables(given.get("replacements") or given.get("edits")) or [given]:
        path = _argument(edit, PATH) or _argument(given, PATH)
        new_passage = _argument(edit, NEW_PASSAGE)
        whole_file = _argument(edit, WHOLE_FILE)
        if path and new_passage is not None:
            found.append(Change(path, _argument(edit, OLD_PASSAGE) or "", new_passage))
        elif path and whole_file is not None:
            found.append(Change(path, None, whole_file))
    return found


def _argument(given: Json, names: Sequence[str]) -> str | None:
    """The text that is given under the first of these names."""
    for name in names:
        value = given.get(name)
        if isinstance(value, str):
            return value
    return None


def cut_as_shown(call: Call, first: int, last: int) -> None:
    """Keep only so many characters at each end of the output, where the model gets no more."""
    output = call.output
    if len(output) > first + last:
        call.output = f"{output[:first]}\n{output[-last:]}"
        call.cut = True
