"""A scripted stand-in on loopback for OpenAI's Responses and Chat APIs, and for Gemini's."""

import json
import re
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from orstrum.hosts.common.replies import END_TURN
from tests.support.messages_api import Turn

PROMPT, CACHED, OUTPUT, REASONING = 10_000, 4_000, 1_000, 300  # of every response
CLOSING = "All done here."


class Api(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts, self.requests = {}, []
        self.heeds = False  # whether the model ends its turn when it is told to
        self.lock = threading.Lock()
        self.began = int(time.time())
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, request, client_address):
        """A client drops its connection when it is stopped."""

    def seen(self, script="main"):
        """The conversation as the model read it, for each request."""
        return [text for name, text in self.requests if name == script]

    def next_turn(self, body):
        items = body.get("input") or body.get("messages") or body["contents"]
        asked = [
            item.get("content") or [part.get("text") for part in item["parts"]]
            for item in items
            if item.get("role") == "user" or item.get("type") == "agent_message"
        ]
        if "task title" in json.dumps(asked):  # Codex asks for one on the side
            return Turn()
        named = re.search(r"SCRIPT:(\w+)", json.dumps(asked))
        script, text = named[1] if named else "main", json.dumps(items, ensure_ascii=False)
        with self.lock:
            earlier = self.seen(script)[-1:] or [""]
            self.requests.append((script, text))
            plea = END_TURN.rstrip(".")  # Codex drops the full stop of a denial
            told = self.heeds and text.count(plea) > earlier[0].count(plea)
            turns = self.scripts.get(script)
            return turns.pop(0) if turns and not told else Turn()

    def limit_headers(self, turn):
        """The windows that a turn sets fill the slots in order, as on a real account."""
        windows = [each for each in ((turn.five_hour, 300), (turn.week, 10080)) if each[0]]
        return {
            f"x-codex-{slot}-{name}": value
            for slot, (percent, minutes) in zip(("primary", "secondary"), windows, strict=False)
            for name, value in (
                ("used-percent", percent),
                ("window-minutes", minutes),
                ("reset-at", self.began + minutes * 30),
            )
        }


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if ":generateContent" in self.path:  # Gemini's questions to itself, as on a failed edit
            answer = {"candidates": [{"content": {"role": "model", "parts": [{"text": "{}"}]}}]}
            return self._send("application/json", json.dumps(answer))
        if not (body.get("tools") or "additional_tools" in json.dumps(body.get("input"))):
            return self.send_error(404)  # a title, or a count of tokens
        turn = self.server.next_turn(body)
        dialect = _responses if "input" in body else _chat if "messages" in body else _gemini
        stream = "".join(f"data: {json.dumps(event)}\n\n" for event in dialect(turn))
        stream += "data: [DONE]\n\n" * (dialect is _chat)
        return self._send("text/event-stream", stream, self.server.limit_headers(turn))

    def _send(self, content_type, text, headers=None):
        self.send_response(200)
        for name, value in {"content-type": content_type, **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())


def _responses(turn):
    items = []
    for tool, given in turn.calls:
        namespace, _, name = tool.rpartition(".")
        item = {"name": name, "call_id": _id()} | ({"namespace": namespace} if namespace else {})
        if isinstance(given, str):
            items.append({"type": "custom_tool_call", "input": given, **item})
        else:
            items.append({"type": "function_call", "arguments": json.dumps(given), **item})
    content = [{"type": "output_text", "text": CLOSING}]
    response = {"id": _id()}
    yield {"type": "response.created", "response": response}
    for item in items or [{"type": "message", "role": "assistant", "content": content}]:
        yield {"type": "response.output_item.done", "item": item}
    usage = _usage("input", "output")
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


def _chat(turn):
    calls = [
        {"index": index, "id": _id(), "type": "function"}
        | {"function": {"name": name, "arguments": json.dumps(given)}}
        for index, (name, given) in enumerate(turn.calls)
    ]
    delta = {"role": "assistant"} | ({"tool_calls": calls} if calls else {"content": CLOSING})
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if calls else "stop"}
    chunk = {"id": _id(), "object": "chat.completion.chunk", "created": 1, "model": "gpt-4.1"}
    yield {**chunk, "choices": [choice], "usage": _usage("prompt", "completion")}


def _gemini(turn):
    parts = [{"functionCall": {"name": name, "args": given}} for name, given in turn.calls]
    content = {"role": "model", "parts": parts or [{"text": CLOSING}]}
    usage = {
        "promptTokenCount": PROMPT,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": OUTPUT - REASONING,
        "thoughtsTokenCount": REASONING,
        "totalTokenCount": PROMPT + OUTPUT,
    }
    yield {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}


def _usage(prompt, output):
    return {
        f"{prompt}_tokens": PROMPT,
        f"{prompt}_tokens_details": {"cached_tokens": CACHED},
        f"{output}_tokens": OUTPUT,
        f"{output}_tokens_details": {"reasoning_tokens": REASONING},
        "total_tokens": PROMPT + OUTPUT,
    }


def _id():
    return f"id_{uuid.uuid4().hex[:20]}"
