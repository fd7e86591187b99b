"""Claude Code's transcripts: their spend, their refusals and, in a replay, their steps."""

import math
import os
import sys
from functools import lru_cache

from orstrum.core.model.request import UNNAMED_SUBAGENTS, Request
from orstrum.hosts.claude import calls, readings
from orstrum.hosts.claude.locations import find, of_agent, of_session
from orstrum.hosts.claude.responses import Between, OpenResponse, Record, Response
from orstrum.hosts.common import anthropic, jsonl
from orstrum.hosts.common.extract import Extract, pieces
from orstrum.hosts.common.fields import content_text, epoch, name, table, tables, text
from orstrum.hosts.common.jsonl import size
from orstrum.hosts.common.steps import Opening, Place, Steps

__all__ = ["find", "of_agent", "of_session", "opening", "read", "size"]

EVERY_LINE = b'"type"'
USAGE = b"put_tokens"  # in every usage object, and quicker to search for than its short name
# Tools' results are most of the bytes. Where one has a subagent's usage, that follows its text.
RESULT = b'"type":"user","message":{"role":"user"'
CLOUD_IDS = ("msg_bdrk_", "msg_vrtx_")  # these come without a request id, and are unique
# The host writes these as the user's lines, and no request follows from them.
NO_PROMPTS = ("<local-command-", "<bash-std", "[Request interrupted by user")
NO_BRANCH = "HEAD"  # outside a repository, or on a detached commit
OPENING_BYTES = 2**12
AGENTS_REMEMBERED = 16
NAMES_KEPT = 256
INSTANT = 1e-6


def read(extract: Extract) -> None:
    """An import, which reads in pieces, saves time by parsing only the lines with usage.

    It reads a piece again in full if a gateway's ids leave a doubt that other lines can settle.
    """
    reader = _Reader(extract)
    if extract.limit < math.inf and not (extract.steps or extract.memo.get("doubtful")):
        jsonl.read(extract, USAGE, reader.take, RESULT)
        if not reader.has_doubt:
            reader.finish()
            return
        reader = _Reader(extract)
        extract.reports.clear()
        extract.skipped = 0
    jsonl.read(extract, EVERY_LINE, reader.take)
    reader.finish()


def opening(path: str) -> Opening | None:
    for piece in pieces(Extract(path), OPENING_BYTES):
        records: list[Record] = []
        jsonl.read(piece, b'"message"', records.append)
        for record in records:
            if record.get("type") in ("user", "assistant") and table(record.get("message")):
                at = jsonl.began(path) or epoch(record.get("timestamp")) or 0
                session = name(record.get("sessionId"))
                is_subagent = os.path.basename(path).startswith("agent-")
                return Opening(at, text(record.get("cwd")), session if is_subagent else "", session)
    return None


class _Reader:
    def __init__(self, extract: Extract) -> None:
        self.extract = extract
        self.has_doubt = False
        self.found: list[list[Request]] = []
        self.open: dict[str, OpenResponse] = {}
        self.last_lines: dict[str, Record] = {}  # each agent's last that had usage
        self.has_own_file: dict[str, bool] = {}

    def take(self, record: Record) -> None:
        kind = record.get("type")
        if kind == "assistant":
            self._assistant(record)
        elif kind == "user":
            self._user(record, record["message"].get("content"))
        elif kind == "progress":
            self._progress(record)
        elif kind == "attachment":
            queued = table(record.get("attachment"))
            if queued.get("type") == "queued_command" and queued.get("commandMode") == "prompt":
                self._user(record | queued, queued.get("prompt"))
        elif record.get("subtype") == "compact_boundary" and self.extract.steps:
            self.extract.steps.compact(self._place(record))

    def finish(self) -> None:
        extract = self.extract
        memo = extract.memo
        if extract.start == 0 and extract.position and "began" not in memo:
            memo["began"] = jsonl.began(extract.path)
        # A fork's first line is from the time of the fork, and the history after it is older.
        began = memo.get("began", 0)
        for requests in self.found:
            for request in requests:
                request.copied = request.copied or 0 < request.at < began
                extract.requests.append(request)
        for agent, record in self.last_lines.items():
            extract.cover(name(record.get("sessionId")), agent, _time(record))
        if self.has_doubt:
            memo["doubtful"] = True
        latest = memo.get("latest", {})
        for agent, each in self.open.items():
            latest.pop(agent, None)
            latest[agent] = each.response.remembered()
        if latest:
            memo["latest"] = dict(list(latest.items())[-AGENTS_REMEMBERED:])

    def _assistant(self, record: Record, is_relayed: bool = False) -> None:
        message = record["message"]
        if "quotaLimits" in record and (quota := record["quotaLimits"]):
            self.extract.reports.append(readings.from_refusal(quota, _time(record)))
        steps = None if is_relayed else self.extract.steps
        usage = message.get("usage") or {}
        if not (usage or steps):
            return
        agent = _agent(record)
        current = self.open.get(agent) or self._recall(agent)
        if not (current and current.absorbs(record, usage)):
            if _is_made_up(message):
                return
            current = self._count(record, agent, usage, current, is_relayed)
        current.last_line = record.get("uuid")
        if not is_relayed:
            if agent not in self.last_lines:
                self.extract.cover(name(record.get("sessionId")), agent, _time(record))
            self.last_lines[agent] = record
        if steps:
            place = self._place(record)
            steps.respond(place, current.requests[0].distinct_id())
        content = message.get("content")
        for block in content if isinstance(content, list) else ():
            if isinstance(block, dict) and block.get("type") == "tool_use":
                id = name(block.get("id"))
                tool = current.requests[0].calls[id] = _shared(block.get("name"))
                if steps:
                    steps.call(place, calls.call(id, tool, block.get("input")))

    def _count(
        self,
        record: Record,
        agent: str,
        usage: Record,
        current: OpenResponse | None,
        is_relayed: bool,
    ) -> OpenResponse:
        """Add a line's usage to the response that it belongs to. The last usage is the true one."""
        message = record["message"]
        id = name(str(message.get("id") or record["uuid"]))
        request_id = name(record.get("requestId")) or (id if id.startswith(CLOUD_IDS) else "")
        if not request_id and current and current.response.id == id:
            self.has_doubt = self.has_doubt or not current.leads_to(record)
        requests = _requests(record, id, agent, usage)
        line = Response.of_line(requests[0], request_id, bool(message.get("stop_reason")))
        if current and current.response.is_continued_by(line):
            earlier = current.response
            line.at = earlier.at
            line.id_reused = earlier.id_reused
            if line.prompt == earlier.prompt:
                line.output = requests[0].output = max(line.output, earlier.output)
            if current.requests:
                requests[0].calls = current.requests[0].calls
                current.requests[:] = requests
                requests = current.requests
            else:
                self.found.append(requests)
        else:
            self.found.append(requests)
            if current and current.response.id == id:
                line.id_reused = True
                if line.at and 0 <= current.response.at - line.at < 0.001:
                    line.at = current.response.at + INSTANT  # only its time tells it apart
        for request in requests:
            request.at = line.at
            request.id_reused = line.id_reused
            request.copied = request.copied or is_relayed
        current = self.open[agent] = OpenResponse(line, usage, requests)
        return current

    def _recall(self, agent: str) -> OpenResponse | None:
        """An agent's latest response, which an earlier read may have met."""
        if agent not in self.open and agent in self.extract.memo.get("latest", ()):
            self.open[agent] = OpenResponse(Response(**self.extract.memo["latest"][agent]), {}, [])
        return self.open.get(agent)

    def _user(self, record: Record, content: object, is_relayed: bool = False) -> None:
        self.found.append(_subagent_result(record))
        steps = None if is_relayed else self.extract.steps
        results = [block for block in tables(content) if block.get("type") == "tool_result"]
        words = "" if results else content_text(content).lstrip()
        if record.get("isMeta") or record.get("isCompactSummary") or words.startswith(NO_PROMPTS):
            return
        if current := self._recall(_agent(record)):
            between = Between.RESULT if results else Between.PROMPT
            current.response.between = max(current.response.between, between)
        if steps and results:
            _tell_results(steps, self._place(record), results)
        elif steps:
            is_automatic = record.get("promptSource") == "system"
            is_notice = words.startswith("<task-notification>")
            steps.prompt(self._place(record), words, by_user=not (is_automatic or is_notice))

    def _progress(self, record: Record) -> None:
        """Such a line relays one of a subagent's own, and counts only if that one is gone."""
        data = table(record.get("data"))
        agent = name(data.get("agentId"))
        if not agent:
            return
        if agent not in self.has_own_file:
            self.has_own_file[agent] = size(of_agent(self.extract.path, agent)) > 0
        if self.has_own_file[agent]:
            return
        relayed = table(data.get("message"))
        line = record | relayed | {"agentId": agent}
        if relayed.get("type") == "assistant":
            self._assistant(line, is_relayed=True)
        elif relayed.get("type") == "user":
            self._user(line, relayed["message"].get("content"), is_relayed=True)

    def _place(self, record: Record) -> Place:
        memo = self.extract.memo
        memo["now"] = _time(record) or memo.get("now", 0.0)
        agent = name(record.get("agentId"))
        if record.get("isSidechain") and not agent:
            # Early versions wrote subagents into the main file, told apart by their parent lines.
            chains = memo.setdefault("sidechains", {})
            uuid = name(record.get("uuid"))
            agent = chains.pop(name(record.get("parentUuid")), f"sidechain {uuid[:8]}")
            chains[uuid] = agent
        return Place(memo["now"], agent, text(record.get("cwd")))


def _requests(record: Record, id: str, agent: str, usage: Record) -> list[Request]:
    model, holder, maker, project, branch = _names(
        record["message"].get("model"),
        record.get("sessionId"),
        record.get("requestSessionId"),  # in a fork's copy, newer versions name the original
        record.get("cwd"),
        record.get("gitBranch"),
    )
    session = maker or holder
    requests = anthropic.requests(model, usage)
    for index, request in enumerate(requests):
        request.id = f"{id} {index}" if index else id
        request.at = _time(record)
        request.session = session
        request.agent = agent
        request.project = project
        request.branch = branch
        request.certain = False
        request.copied = session != holder
    return requests


@lru_cache(NAMES_KEPT)
def _names(
    model: object, session: object, maker: object, cwd: object, branch: object
) -> tuple[str, ...]:
    """Line after line repeats these, and one copy of each is also less for a worker to send."""
    branch_name = "" if branch == NO_BRANCH else name(branch)
    return name(model) or "unknown", name(session), name(maker), text(cwd), branch_name


def _shared(value: object) -> str:
    return sys.intern(name(value))


def _subagent_result(record: Record) -> list[Request]:
    """Some versions leave a subagent's last output count at a placeholder; its parent has it."""
    result = table(record.get("toolUseResult"))
    if not (result.get("agentId") and result.get("usage")):
        return []
    request = anthropic.requests("", result["usage"])[0]
    request.amends = True
    request.session = name(record.get("sessionId"))
    request.agent = name(result["agentId"])
    return [request]


def _tell_results(steps: Steps, place: Place, results: list[Record]) -> None:
    for result in results:
        if call := steps.pending(name(result.get("tool_use_id"))):
            calls.finish(call, result.get("content"), is_error=bool(result.get("is_error")))
            steps.result(place, call)


def _agent(record: Record) -> str:
    if agent := record.get("agentId"):
        return _shared(agent)
    return UNNAMED_SUBAGENTS if record.get("isSidechain") else ""


def _time(record: Record) -> float:
    return epoch(record.get("timestamp")) or 0.0


def _is_made_up(message: Record) -> bool:
    """Whether the client, or a hook in the model's place, wrote an answer without a request."""
    return message.get("model") == "<synthetic>" or str(message.get("id")).startswith("msg_hook_")
