"""Tool calls, from hosts that differ only in what they name their tools and arguments."""

from __future__ import annotations

from orstrum.core.calls import Call, Change
from orstrum.core.digest import digest
from orstrum.hosts import fields
from orstrum.hosts.fields import table, tables, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from orstrum.core.calls import CallKind
    from orstrum.hosts.contract import Json

    Tools = Mapping[CallKind, tuple[str, ...]]

PATH = ("file_path", "filePath", "path", "dir_path", "target_directory")
OLD = ("old_string", "old_str", "oldString")
NEW = ("new_string", "new_str", "newString")
WHOLE = ("content", "contents", "file_text")
PATCH = ("command", "input", "patch")
# What the model says about a call, or how long it waits for it, does not change what it does.
REMARKS = ("description", "explanation", "goal", "instruction", "timeout", "initial_wait")


def call(tools: Tools, payload: Json, cwd: str) -> Call:
    tool, raw = fields.name(payload.get("tool_name")), payload.get("tool_input")
    given = {"input": raw} if isinstance(raw, str) else table(raw)
    kind: CallKind = next((kind for kind, names in tools.items() if tool in names), "other")
    arguments = fields.arguments(given, REMARKS if kind in ("shell", "edit") else ())
    # Without an id from the host, a call is known before and after by what it asks.
    found = Call(
        fields.name(payload.get("tool_use_id")) or digest(arguments), tool, kind, arguments
    )
    if kind == "shell":
        found.command = text(given.get("command"))
    elif kind in ("read", "edit"):
        found.changes = _changes(given, cwd) if kind == "edit" else ()
        named = [change.path for change in found.changes] or [_first(given, PATH) or ""]
        found.paths = [path for path in dict.fromkeys(named) if path]
    return found


def finish(call: Call, output: str, *, failed: bool = False) -> Call:
    call.output, call.failed = output, failed
    call.size = fields.utf8_size(output)
    return call


def _changes(given: Json, cwd: str) -> list[Change]:
    if (patch := _first(given, PATCH)) and "*** Begin Patch" in patch:
        from orstrum.hosts import patches

        return patches.changes(patch, cwd)
    found = []
    for edit in tables(given.get("replacements") or given.get("edits")) or [given]:
        if path := _first(edit, PATH) or _first(given, PATH):
            if (new := _first(edit, NEW)) is not None:
                found.append(Change(path, _first(edit, OLD) or "", new))
            elif (whole := _first(edit, WHOLE)) is not None:
                found.append(Change(path, None, whole))
    return found


def _first(given: Json, keys: tuple[str, ...]) -> str | None:
    return next((given[key] for key in keys if isinstance(given.get(key), str)), None)
