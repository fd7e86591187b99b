"""A scripted stand-in for Anthropic's Messages API, on loopback."""

import json
import re
import threading
import time
import uuid
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from msgspec import Struct, field

MODEL = "claude-opus-5-6"
SMALL = {"input_tokens": 100, "output_tokens": 50}
THIRTY_CENTS = {"input_tokens": 50_000, "output_tokens": 5_000}  # at $4 and $20 a million
POLL_SECONDS = 0.02


class Turn(Struct):
    """One response: its calls as (tool, input), or else closing words."""

    calls: list = field(default_factory=list)
    usage: dict | None = None
    week: float | None = None
    five_hour: float | None = None
    until: Callable[[], object] | None = None  # the response is held back until this is true
    refuse: bool = False  # answer 429, as a full five-hour window does
    paid: bool = False  # the headers say that overage pays for it


def never():
    """As a turn's `until`, this leaves its request under way."""
    return False


def bash(command, **options):
    return Turn([("Bash", {"command": command})], **options)


def tool(name, **given):
    return Turn([(name, given)])


def spawn(script, *, background=False):
    """The call that starts a subagent, whose responses come from the named script."""
    given = {"description": script, "prompt": f"SCRIPT:{script}", "run_in_background": background}
    return "Agent", {**given, "subagent_type": "general-purpose"}


def steps(count, **options):
    """Healthy work."""
    return [bash(f"echo step {number}", **options) for number in range(count)]


class Seen(Struct):
    script: str
    at: float
    body: dict

    @property
    def text(self):
        """All that the model reads in the conversation."""
        return "\n".join(_strings(self.body["messages"]))


class Api(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts = {}
        self.usage = SMALL
        self.summary_usage = dict.fromkeys(SMALL, 0)  # of a compaction
        self.percent = {}
        self.resets = {"5h": int(time.time()) + 2 * 3600, "7d": int(time.time()) + 3 * 86400}
        self.requests = []
        self.suggestions = 0  # requests for a next prompt to suggest
        self.lock = threading.Lock()
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, request, client_address):
        """The client drops its connection when it is stopped."""

    def server_close(self):
        self.closed.set()
        super().server_close()

    def before_answer(self):
        """A benchmark holds responses back here."""

    def seen(self, script="main"):
        return [request for request in self.requests if request.script == script]

    def next_turn(self, body):
        users = [message for message in body["messages"] if message["role"] == "user"]
        last = "".join(_strings(users[-1]))
        if "TEXT ONLY" in last:
            return Turn(usage=self.summary_usage)
        self.suggestions += "SUGGESTION MODE" in last
        if not body.get("tools") or "SUGGESTION MODE" in last:
            return Turn(usage=dict.fromkeys(SMALL, 0))  # a title or a suggestion
        named = re.search(r"SCRIPT:(\w+)", " ".join(_strings(users[0])))
        script = named[1] if named else "main"
        with self.lock:
            self.requests.append(Seen(script, time.time(), body))
            turns = self.scripts.get(script)
            return turns.pop(0) if turns else Turn()

    def limit_headers(self, turn):
        for window, percent in (("7d", turn.week), ("5h", turn.five_hour)):
            if percent is not None:
                self.percent[window] = percent
        headers = {}
        for window, percent in self.percent.items():
            headers |= {
                f"{window}-utilization": percent / 100,
                f"{window}-reset": self.resets[window],
            }
        if headers or turn.refuse:
            headers["status"] = "rejected" if turn.refuse else "allowed"
            headers |= {"representative-claim": "five_hour", "reset": self.resets["5h"]}
        if turn.paid:
            headers |= {"status": "rejected", "overage-status": "allowed"}
        return {f"anthropic-ratelimit-unified-{name}": value for name, value in headers.items()}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.split("?")[0] != "/v1/messages":
            return self.send_error(404)
        turn = self.server.next_turn(body)
        while turn.until and not turn.until():
            if self.server.closed.wait(POLL_SECONDS):
                return None
        self.server.before_answer()
        if turn.refuse:
            error = {"type": "error", "error": {"type": "rate_limit_error", "message": "limit"}}
            return self._send(429, "application/json", json.dumps(error), turn)
        events = _events(turn, body["model"], turn.usage or self.server.usage)
        stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return self._send(200, "text/event-stream", stream, turn)

    def _send(self, status, content_type, text, turn):
        self.send_response(status)
        headers = {"content-type": content_type, "request-id": _id("req")}
        for name, value in (headers | self.server.limit_headers(turn)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())


def _events(turn, model, usage):
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": model}
    opening = {**usage, "output_tokens": 0}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": opening}}
    blocks = [
        (
            {"type": "tool_use", "id": _id("toolu"), "name": name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(given)},
        )
        for name, given in turn.calls
    ]
    closing = ({"type": "text", "text": ""}, {"type": "text_delta", "text": "All done here."})
    for index, (block, delta) in enumerate(blocks or [closing]):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": "tool_use" if blocks else "end_turn"}
    yield {"type": "message_delta", "delta": delta, "usage": usage}
    yield {"type": "message_stop"}


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
