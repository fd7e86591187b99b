"""Spend and rate-limit refusals in Claude Code's transcripts."""

from __future__ import annotations

import os

from orstrum.hosts import anthropic, jsonl
from orstrum.hosts.claude import events, limits
from orstrum.hosts.fields import epoch, name, table, text
from orstrum.hosts.jsonl import size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.hosts.contract import Json, Loads
    from orstrum.hosts.extract import Extract

__all__ = ["find", "of_agent", "of_session", "read", "size"]


def find() -> list[str]:
    return _below(os.path.join(events.account(), "projects"))


def of_session(path: str) -> list[str]:
    return [path, *_below(_subagents(path))]


def of_agent(main: str, agent: str) -> str:
    file = f"agent-{agent}.jsonl"
    usual = os.path.join(_subagents(main), file)
    if os.path.exists(usual):
        return usual
    in_workflows = _below(os.path.join(_subagents(main), "workflows"))
    return next((path for path in in_workflows if os.path.basename(path) == file), usual)


def read(extract: Extract, loads: Loads) -> None:
    jsonl.read(extract, loads, b'"usage"', lambda record: _take(extract, record))


def _take(extract: Extract, record: Json) -> None:
    # The usage in "progress" lines is a copy of a subagent's own.
    if record.get("type") == "assistant":
        _response(extract, record)
    elif record.get("type") == "user":
        _subagent_result(extract, record)


def _response(extract: Extract, record: Json) -> None:
    message, at = record["message"], epoch(record.get("timestamp")) or 0.0
    if quota := record.get("quotaLimits"):
        extract.reports.append(limits.from_refusal(quota, at))
    model = name(message.get("model"))
    if model == "<synthetic>" or not message.get("usage"):
        return
    id = name(message.get("id") or record["uuid"])
    agent = name(record.get("agentId")) or ("sidechain" if record.get("isSidechain") else "")
    requests = anthropic.requests(model or "unknown", message["usage"])
    for index, request in enumerate(requests):
        request.id = f"{id} {index}" if index else id
        request.certain = "requestId" in record
        request.session, request.agent, request.at = name(record.get("sessionId")), agent, at
        request.project = text(record.get("cwd"))
    if isinstance(content := message.get("content"), list):
        for block in content:
            if block.get("type") == "tool_use":
                requests[0].calls[name(block.get("id"))] = name(block.get("name"))
    extract.requests += requests


def _subagent_result(extract: Extract, record: Json) -> None:
    """Some versions leave a subagent's last output count at a placeholder; its parent has it."""
    result = table(record.get("toolUseResult"))
    if result.get("agentId") and result.get("usage"):
        request = anthropic.requests("", result["usage"])[0]
        request.amends = True
        request.session, request.agent = name(record.get("sessionId")), name(result["agentId"])
        extract.requests.append(request)


def _subagents(main: str) -> str:
    return os.path.join(main.removesuffix(".jsonl"), "subagents")


def _below(folder: str) -> list[str]:
    return [
        os.path.join(parent, file)
        for parent, _, files in os.walk(folder)
        for file in files
        if file.endswith(".jsonl") and file != "journal.jsonl"
    ]
