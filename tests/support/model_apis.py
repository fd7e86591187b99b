"""The providers' APIs as their Python libraries use them, whole or streamed, on loopback."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from msgspec import Struct

from tests.support import messages_api

ANSWER = "All done here."
ARGUMENTS = '{"input": "anything"}'


class Tokens(Struct):
    """One response's usage. The default costs $0.30 at $4 and $20 a million."""

    fresh: int = 50_000
    output: int = 5_000
    reasoning: int = 0  # part of the output
    read: int = 0
    short_write: int = 0
    long_write: int = 0

    @property
    def prompt(self):
        return self.fresh + self.read + self.short_write + self.long_write


class ModelApis(ThreadingHTTPServer):
    """It calls the tool `search` until `calls_left` runs out, and then answers."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.tokens = Tokens()
        self.calls_left = 20
        self.status = 200
        self.is_cut_short = False  # OpenAI's responses end at their limit on output
        self.amend = lambda whole, events: None  # changes a response, and its stream, in place
        self.requests = []
        self.asked = threading.Event()
        self.may_answer = threading.Event()
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.may_answer.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that is cancelled drops its connection."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        api = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        api.requests.append(body)
        api.asked.set()
        api.may_answer.wait(60)
        if api.status != 200:
            return self._send(api.status, "application/json", '{"error": {"message": "no"}}')
        api.calls_left -= 1
        calls = bool(body.get("tools")) and api.calls_left >= 0
        dialect = next(each for end, each in _DIALECTS.items() if end in self.path)
        whole, events = dialect(body, api.tokens, calls)
        events = list(events)
        api.amend(whole, events)
        if api.is_cut_short:
            whole["status"] = "incomplete"
            events[-1]["type"] = "response.incomplete"
        if not body.get("stream"):
            return self._send(200, "application/json", json.dumps(whole))
        lines = [f"event: {e.get('type', 'message')}\ndata: {json.dumps(e)}\n\n" for e in events]
        return self._send(200, "text/event-stream", "".join(lines))

    def _send(self, status, content_type, text):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.end_headers()
        self.wfile.write(text.encode())


def _messages(body, tokens, calls):
    usage = {
        "input_tokens": tokens.fresh,
        "output_tokens": tokens.output,
        "output_tokens_details": {"thinking_tokens": tokens.reasoning},
        "cache_read_input_tokens": tokens.read,
        "cache_creation_input_tokens": tokens.short_write + tokens.long_write,
        "cache_creation": {
            "ephemeral_5m_input_tokens": tokens.short_write,
            "ephemeral_1h_input_tokens": tokens.long_write,
        },
        "service_tier": "standard",
    }
    call = {"type": "tool_use", "id": _id(), "name": "search", "input": {}}
    whole = {"id": _id(), "type": "message", "role": "assistant", "model": body["model"]}
    whole["content"] = [call if calls else {"type": "text", "text": ANSWER}]
    whole |= {"stop_reason": "tool_use" if calls else "end_turn", "usage": usage}
    turn = messages_api.tool("search") if calls else messages_api.Turn()
    return whole, messages_api._events(turn, body["model"], usage)


def _responses(body, tokens, calls):
    lifetimes = {"ttl_30m_tokens": tokens.short_write, "ttl_12h_tokens": tokens.long_write}
    usage = _openai_usage("input", "output", tokens)
    usage["input_tokens_details"]["cache_write_tokens_details"] = lifetimes
    item = {"id": _id(), "status": "completed"}
    if calls:
        item |= {
            "type": "function_call",
            "name": "search",
            "arguments": ARGUMENTS,
            "call_id": _id(),
        }
    else:
        text = {"type": "output_text", "text": ANSWER, "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [text]}
    opening = {"id": _id(), "object": "response", "created_at": 1, "model": body["model"]}
    opening |= {"output": [], "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    whole = {**opening, "status": "completed", "output": [item], "usage": usage}
    events = [
        {"type": "response.created", "response": opening},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [{**event, "sequence_number": number} for number, event in enumerate(events)]


def _chat(body, tokens, calls):
    usage = _openai_usage("prompt", "completion", tokens)
    if body["model"].startswith("deepseek"):
        del usage["prompt_tokens_details"]
        usage |= {"prompt_cache_hit_tokens": tokens.read, "prompt_cache_miss_tokens": tokens.fresh}
    message = {"role": "assistant", "content": None if calls else ANSWER}
    if calls:
        function = {"name": "search", "arguments": "{}"}
        message["tool_calls"] = [
            {"index": 0, "id": _id(), "type": "function", "function": function}
        ]
    choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    opening = {"id": _id(), "created": 1, "model": body["model"]}
    whole = {**opening, "object": "chat.completion", "usage": usage}
    whole["choices"] = [{**choice, "message": message}]
    chunk = {**opening, "object": "chat.completion.chunk"}
    events = [{**chunk, "choices": [{**choice, "delta": message}]}]
    if (body.get("stream_options") or {}).get("include_usage"):
        events.append({**chunk, "choices": [], "usage": usage})
    return whole, events


def _gemini(body, tokens, calls):
    usage = {
        "promptTokenCount": tokens.prompt,
        "promptTokensDetails": [{"modality": "TEXT", "tokenCount": tokens.prompt}],
        "cachedContentTokenCount": tokens.read,
        "cacheTokensDetails": [{"modality": "TEXT", "tokenCount": tokens.read}],
        "candidatesTokenCount": tokens.output - tokens.reasoning,
        "thoughtsTokenCount": tokens.reasoning,
        "totalTokenCount": tokens.prompt + tokens.output,
        "trafficType": "ON_DEMAND",
    }
    content = {"role": "model", "parts": [{"text": ANSWER}]}
    whole = {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}
    return whole, [whole]


def _openai_usage(prompt, output, tokens):
    written = tokens.short_write + tokens.long_write
    return {
        f"{prompt}_tokens": tokens.prompt,
        f"{prompt}_tokens_details": {"cached_tokens": tokens.read, "cache_write_tokens": written},
        f"{output}_tokens": tokens.output,
        f"{output}_tokens_details": {"reasoning_tokens": tokens.reasoning},
        "total_tokens": tokens.prompt + tokens.output,
    }


def _id():
    return f"id_{uuid.uuid4().hex[:20]}"


_DIALECTS = {
    "/messages": _messages,
    "/responses": _responses,
    "/chat/completions": _chat,
    ":generateContent": _gemini,
}
