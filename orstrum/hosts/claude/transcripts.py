"""Spend and rate-limit refusals in Claude Code's transcripts."""

from __future__ import annotations

import os
from functools import lru_cache

from orstrum.core.requests import Request
from orstrum.hosts import anthropic, folders, jsonl
from orstrum.hosts.claude import readings
from orstrum.hosts.fields import epoch, name, table, text, tokens
from orstrum.hosts.jsonl import size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.hosts.contract import Json, Unreadable
    from orstrum.hosts.extract import Extract

__all__ = ["find", "of_agent", "of_session", "read", "size"]

NEEDLE = b"put_tokens"  # in every usage object, and quicker to search for than its short name
# Tools' results are most of the bytes. Where one has a subagent's usage, that follows its text.
RESULT = b'"type":"user","message":{"role":"user"'
NAMES_KEPT = 256


def other_config_dirs(home: str, unreadable: Unreadable) -> list[str]:
    return []


def find(config_dir: str, unreadable: Unreadable) -> list[str]:
    return _below(os.path.join(config_dir, "projects"), unreadable)


def of_session(path: str) -> list[str]:
    return [path, *_below(_subagents(path), {})]


def of_agent(main: str, agent: str) -> str:
    file = f"agent-{agent}.jsonl"
    usual = os.path.join(_subagents(main), file)
    if os.path.exists(usual):
        return usual
    in_workflows = _below(os.path.join(_subagents(main), "workflows"), {})
    return next((path for path in in_workflows if os.path.basename(path) == file), usual)


def read(extract: Extract) -> None:
    jsonl.read(extract, NEEDLE, _Reader(extract).take, RESULT)
    if extract.start == 0 and extract.position and "began" not in extract.memo:
        extract.memo["began"] = jsonl.began(extract.path)
    # A fork's first line is from the time of the fork, and the history after it keeps its times.
    began = extract.memo.get("began", 0)
    for request in extract.requests:
        if 0 < request.at < began:
            request.copied = True


class _Reader:
    """A response has a line for each block of content. Those in a row make one request."""

    def __init__(self, extract: Extract) -> None:
        self.extract = extract
        self.id: object = None
        self.usage: Json = {}
        self.request = Request("")
        self.name = lru_cache(NAMES_KEPT)(name)  # for tools

    def take(self, record: Json) -> None:
        kind = record.get("type")
        if kind != "assistant":  # the usage in "progress" lines is a copy of a subagent's own
            self.extract.requests += _subagent_result(record) if kind == "user" else ()
            return
        message = record["message"]
        if quota := record.get("quotaLimits"):
            at = epoch(record.get("timestamp")) or 0.0
            self.extract.reports.append(readings.from_refusal(quota, at))
        usage = message.get("usage")
        if not usage or message.get("model") == "<synthetic>":
            return
        id = message.get("id") or record["uuid"]
        if id != self.id or (usage != self.usage and not self.grow(usage)):
            self.begin(record, id, usage)
        if isinstance(content := message.get("content"), list):
            for block in content:
                if isinstance(block, dict) and block.get("type") == "tool_use":
                    self.request.calls[name(block.get("id"))] = self.name(block.get("name"))

    def grow(self, usage: Json) -> bool:
        """Take a later count of the output, if nothing else has changed."""
        output = tokens(usage.get("output_tokens"))
        if usage != {**self.usage, "output_tokens": output}:
            return False
        self.request.output = max(self.request.output, output)
        return True

    def begin(self, record: Json, id: object, usage: Json) -> None:
        get = record.get
        # In a fork's copy of a response, newer versions name the session that made it.
        model, session, agent, project = _names(
            record["message"].get("model"),
            get("requestSessionId") or get("sessionId"),
            get("agentId") or ("sidechain" if get("isSidechain") else ""),
            get("cwd"),
        )
        key, at = name(str(id)), epoch(get("timestamp")) or 0.0
        requests = anthropic.requests(model, usage)
        for index, request in enumerate(requests):
            request.id = f"{key} {index}" if index else key
            request.session, request.agent, request.at = session, agent, at
            request.project, request.certain = project, bool(get("requestId"))
        self.extract.requests += requests
        self.id, self.usage, self.request = id, usage, requests[0]


@lru_cache(NAMES_KEPT)
def _names(model: object, session: object, agent: object, cwd: object) -> tuple[str, str, str, str]:
    """Line after line repeats these, and one copy of each is also less for a worker to send."""
    return name(model) or "unknown", name(session), name(agent), text(cwd)


def _subagent_result(record: Json) -> list[Request]:
    """Some versions leave a subagent's last output count at a placeholder; its parent has it."""
    result = table(record.get("toolUseResult"))
    if not (result.get("agentId") and result.get("usage")):
        return []
    request = anthropic.requests("", result["usage"])[0]
    request.amends = True
    request.session, request.agent = name(record.get("sessionId")), name(result["agentId"])
    return [request]


def _subagents(main: str) -> str:
    return os.path.join(main.removesuffix(".jsonl"), "subagents")


def _below(folder: str, unreadable: Unreadable) -> list[str]:
    found = folders.transcripts_below(folder, unreadable)
    return [path for path in found if not path.endswith("/journal.jsonl")]
