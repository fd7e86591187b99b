"""A past Claude Code transcript, as the events that its hooks would have seen."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from orstrum.core.events import Event
from orstrum.hosts import anthropic, jsonl
from orstrum.hosts.claude import calls
from orstrum.hosts.claude.events import TRAITS
from orstrum.hosts.extract import Extract, pieces
from orstrum.hosts.fields import content_text, epoch, name, table, tables, text

if TYPE_CHECKING:
    from orstrum.core.calls import Call
    from orstrum.core.events import EventKind
    from orstrum.core.requests import Request
    from orstrum.hosts.contract import Json

Timed = tuple[float, Event]

NEEDLE = b'"type"'
PIECE_BYTES, OPENING_BYTES = 2**18, 2**12
# The host writes these as the user's lines, and no request follows from them.
NO_PROMPTS = ("<local-command-", "<bash-std", "[Request interrupted by user")


class Opening(NamedTuple):
    at: float  # of the first line with a time, which in a fork can be later than what it copied
    cwd: str


class Reader:
    """Reads any number of transcripts, and gives each response once, however often it is copied."""

    def __init__(self, progress: Callable[[int], None] = lambda bytes_read: None) -> None:
        self.progress = progress
        self.bytes_read = 0
        self.skipped = 0  # lines that could not be understood
        self._seen: set[int] = set()

    def events(self, path: str) -> Iterator[Timed]:
        transcript = _Transcript(self._seen)
        due: list[Timed] = []
        for piece in pieces(Extract(path), PIECE_BYTES):
            jsonl.read(piece, NEEDLE, lambda line: due.extend(transcript.take(line)))
            self.bytes_read += piece.position - piece.start
            self.skipped += piece.skipped + piece.cut
            self.progress(self.bytes_read)
            yield from due
            due.clear()
        for agent in list(transcript.responses):
            yield from transcript.close(agent)


def opening(path: str) -> Opening | None:
    """When and where a transcript began, or None if the file holds no prompt or response."""
    for piece in pieces(Extract(path), OPENING_BYTES):
        records: list[Json] = []
        jsonl.read(piece, b'"message"', records.append)
        for record in tables(records):
            if record.get("type") in ("user", "assistant") and table(record.get("message")):
                at = jsonl.began(path) or epoch(record.get("timestamp")) or 0
                return Opening(at, text(record.get("cwd")))
    return None


class _Response:
    """One response, whose lines and whose calls' results can come in any order."""

    def __init__(self, id: str, record: Json, at: float) -> None:
        self.id, self.at, self.answered_at = id, at, at
        self.session, self.cwd = name(record.get("sessionId")), text(record.get("cwd"))
        self.requests: list[Request] = []
        self.calls: dict[str, tuple[float, Call]] = {}
        self.finished: dict[str, Call] = {}


class _Transcript:
    def __init__(self, seen: set[int]) -> None:
        self.seen = seen
        self.now = 0.0
        self.responses: dict[str, _Response] = {}  # each agent's latest, until its step is whole
        self.sidechains: dict[str, str] = {}
        self.started: set[str] = set()

    def take(self, record: Json) -> list[Timed]:
        """The events that this line completes."""
        self.now = epoch(record.get("timestamp")) or self.now
        kind, queued = record.get("type"), table(record.get("attachment"))
        if kind == "assistant":
            return self._assistant(record, self._agent(record))
        if kind == "user":
            return self._user(record, self._agent(record), record["message"].get("content"))
        if queued.get("type") == "queued_command" and queued.get("commandMode") == "prompt":
            return self._user(record | queued, self._agent(record), queued.get("prompt"))
        return []

    def close(self, agent: str) -> list[Timed]:
        """A gate for each call of the agent's latest response, then its step or its end."""
        response = self.responses.pop(agent, None)
        if response is None or (mark := hash((response.id, response.at))) in self.seen:
            return []
        self.seen.add(mark)

        def event(kind: EventKind, *involved: Call) -> Event:
            made = Event(TRAITS, "", kind, response.session)
            made.agent, made.cwd, made.calls = agent, response.cwd, involved
            return made

        due = [(at, event("gate", call)) for at, call in response.calls.values()]
        ran = [response.finished[id] for id in response.calls if id in response.finished]
        last = event("step", *ran) if ran else event("agent_end" if agent else "turn_end")
        due.append((response.answered_at, last))
        for request in response.requests:
            request.agent, request.at = agent, response.at
            if not request.side:
                request.calls = {id: call.tool for id, (_, call) in response.calls.items()}
        due[0][1].requests = response.requests
        return due

    def _agent(self, record: Json) -> str:
        if record.get("agentId") or not record.get("isSidechain"):
            return name(record.get("agentId"))
        # Early versions wrote subagents into the main file, told apart only by their parent lines.
        uuid = name(record.get("uuid"))
        agent = self.sidechains.pop(name(record.get("parentUuid")), f"sidechain {uuid[:8]}")
        self.sidechains[uuid] = agent
        return agent

    def _assistant(self, record: Json, agent: str) -> list[Timed]:
        message = record["message"]
        model = name(message.get("model")) or "unknown"
        if model == "<synthetic>":
            return []
        requests = anthropic.requests(model, table(message.get("usage")))
        id = name(message.get("id") or record.get("uuid"))
        if "requestId" not in record:  # a gateway may give one id to several responses
            id = f"{id} {requests[0].prompt}"
        due = []
        if agent not in self.responses or self.responses[agent].id != id:
            due = self.close(agent)
            self.responses[agent] = _Response(id, record, self.now)
        response = self.responses[agent]
        response.answered_at = self.now
        if not response.requests or requests[0].output > response.requests[0].output:
            response.requests = requests
        for block in tables(message.get("content")):
            if block.get("type") == "tool_use":
                call = calls.call(block.get("id"), block.get("name"), block.get("input"))
                response.calls[call.id] = self.now, call
        return due

    def _user(self, record: Json, agent: str, content: object) -> list[Timed]:
        if results := [block for block in tables(content) if block.get("type") == "tool_result"]:
            if response := self.responses.get(agent):
                self._finish(response, results)
            return []
        words = content_text(content).lstrip()
        if record.get("isMeta") or record.get("isCompactSummary") or words.startswith(NO_PROMPTS):
            return []
        kind: EventKind = "agent_start" if agent and agent not in self.started else "prompt"
        self.started.add(agent)
        event = Event(TRAITS, "", kind, name(record.get("sessionId")))
        event.agent, event.cwd = agent, text(record.get("cwd"))
        event.prompt = words
        automatic = record.get("promptSource") == "system"
        event.by_user = not (agent or automatic or words.startswith("<task-notification>"))
        return [*self.close(agent), (self.now, event)]

    def _finish(self, response: _Response, results: list[Json]) -> None:
        for result in results:
            if (id := name(result.get("tool_use_id"))) in response.calls:
                call = copy.copy(response.calls[id][1])  # its gate must not see the result
                calls.finish(call, result.get("content"), is_error=bool(result.get("is_error")))
                response.finished[id], response.answered_at = call, self.now
