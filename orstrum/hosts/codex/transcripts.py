"""Spend, usage windows and failed patches in Codex's rollouts."""

from __future__ import annotations

import os

from orstrum.core import samples
from orstrum.core.events import Report
from orstrum.core.requests import Request
from orstrum.hosts import folders, jsonl, openai
from orstrum.hosts.codex import calls
from orstrum.hosts.fields import amount, content_text, epoch, name, table, text
from orstrum.hosts.jsonl import size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.hosts.contract import Json, Unreadable
    from orstrum.hosts.extract import Extract

__all__ = ["find", "of_session", "read", "size"]

WINDOW_MINUTES = {"five_hour": 300, "week": 10080}
ACCOUNT_LIMIT = "codex"
# The hooks' names for tools that the rollout names otherwise, and for what a script has called.
HOOK_NAMES = {"exec_command": "Bash", "shell": "Bash", "shell_command": "Bash"}
SCRIPT_CALLS = {"CommandExecution": "Bash", "FileChange": "apply_patch"}


def other_config_dirs(home: str, unreadable: Unreadable) -> list[str]:
    return []


def find(config_dir: str, unreadable: Unreadable) -> list[str]:
    roots = (os.path.join(config_dir, each) for each in ("sessions", "archived_sessions"))
    return [path for root in roots for path in folders.transcripts_below(root, unreadable)]


def of_session(path: str) -> list[str]:
    return [path]  # a subagent's rollout lies among all the others, and its own events name it


def read(extract: Extract) -> None:
    jsonl.read(extract, b'"payload"', lambda record: _take(extract, record))


def _take(extract: Extract, record: Json) -> None:
    memo, body, at = extract.memo, record["payload"], epoch(record.get("timestamp")) or 0.0
    kind = record["type"] if record["type"] not in ("event_msg", "response_item") else body["type"]
    if kind == "session_meta" and "thread" not in memo:  # a fork may repeat its parent's
        _begin(memo, body)
    elif kind == "turn_context":
        memo["model"] = name(body.get("model"))
    elif kind in ("function_call", "custom_tool_call") and body.get("name") != "exec":
        memo.setdefault("calls", {})[name(body.get("call_id"))] = _tool(body)
    elif kind == "token_usage_record":
        memo["itemised"] = True
        memo["session"] = name(body.get("session_id")) or memo.get("session", "")
        memo["thread"] = name(body.get("thread_id")) or memo.get("thread", "")
        memo["model"] = name(body.get("model")) or memo.get("model", "")
        _response(
            extract, name(body.get("response_id")) or f"{memo['thread']} {at}", body["usage"], at
        )
    elif kind == "token_count":
        _count(extract, table(body.get("info")), at)
        _limits(extract, table(body.get("rate_limits")), at)
    elif kind == "item_completed":
        _script_call(extract, body["item"], at)
    elif kind in ("function_call_output", "custom_tool_call_output"):
        output = content_text(body.get("output"))
        if patch := calls.failed_patch(name(body.get("call_id")), output):
            extract.missed.append(patch)


def _begin(memo: Json, meta: Json) -> None:
    memo["thread"], memo["project"] = name(meta.get("id")), text(meta.get("cwd"))
    parent = name(meta.get("session_id") or meta.get("parent_thread_id"))
    memo["session"] = parent or memo["thread"]
    memo["lineage"] = name(meta.get("forked_from_id")) or memo["thread"]
    memo["itemised"] = "history_base" in meta


def _tool(call: Json) -> str:
    tool, space = name(call.get("name")), name(call.get("namespace"))
    if space.startswith("mcp__"):
        return f"{space.removesuffix('__')}__{tool}"
    return HOOK_NAMES.get(tool, space + tool)


def _response(extract: Extract, id: str, usage: Json, at: float) -> None:
    memo, get = extract.memo, usage.get
    request = openai.from_counts(
        memo.get("model"),
        get("input_tokens"),
        get("output_tokens"),
        get("cached_input_tokens"),
        get("cache_write_input_tokens"),
    )
    request.calls, memo["response"] = memo.pop("calls", {}), id
    _add(extract, request, at)


def _count(extract: Extract, info: Json, at: float) -> None:
    """Older versions keep only running counts, which repeat. So the total serves as the id."""
    memo = extract.memo
    if info and "lineage" in memo and not memo["itemised"]:
        total, last = info["total_token_usage"], info["last_token_usage"]
        if last.get("input_tokens"):
            id = f"{memo['lineage']} {int(total['input_tokens'])} {int(total['output_tokens'])}"
            _response(extract, id, last, at)


def _script_call(extract: Extract, item: Json, at: float) -> None:
    """Add a call that a script has made to the response that wrote the script."""
    id, tool = name(item.get("id")), SCRIPT_CALLS.get(item["type"])
    if item["type"] == "McpToolCall":
        tool = f"mcp__{name(item.get('server'))}__{name(item.get('tool'))}"
    if tool and id.startswith("exec-") and "response" in extract.memo:
        request = Request(extract.memo.get("model") or "unknown")
        request.calls = {id: tool}
        _add(extract, request, at)


def _add(extract: Extract, request: Request, at: float) -> None:
    memo = extract.memo
    request.id, request.at, request.project = memo["response"], at, memo.get("project", "")
    request.session = memo["session"]
    request.agent = "" if memo["thread"] == memo["session"] else memo["thread"]
    extract.requests.append(request)


def _limits(extract: Extract, limits: Json, at: float) -> None:
    """A window is known by its length: on a weekly-only account, the week is in the first slot."""
    shared = limits.get("limit_id") in (None, ACCOUNT_LIMIT)
    model, readings = name(limits.get("limit_name")), {}
    for window in (table(limits.get(slot)) for slot in ("primary", "secondary")):
        for label, minutes in WINDOW_MINUTES.items():
            fits = abs(amount(window.get("window_minutes")) - minutes) <= 1  # some say 299
            # Any other limit is one model's own, and must not stand in for the account's.
            if fits and (shared or (model and label == "week")):
                resets_at = epoch(window.get("resets_at"))
                if reading := samples.reading(label, window.get("used_percent"), resets_at, at):
                    readings[label if shared else f"week:{model}"] = reading
    if readings:
        extract.reports.append(Report("rollout", str(at), readings))
