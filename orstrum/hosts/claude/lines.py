"""The parts of a transcript's line that Orstrum reads. Parsing passes over all the rest.

A field of type `object` or `Any` holds whatever the line has there, and None if it has nothing.
"""

from typing import Any, TypeVar

import msgspec

from orstrum.hosts.common import jsonl
from orstrum.hosts.common.fields import table, tables
from orstrum.hosts.contract import Json


class _Part(msgspec.Struct, gc=False):
    pass


Part = TypeVar("Part", bound=_Part)


class Block(_Part):
    """A piece of a message's content."""

    type: object = None
    text: object = None
    # Of a tool's call:
    id: object = None
    name: object = None
    input: object = None
    # Of its result:
    tool_use_id: object = None
    content: object = None
    is_error: object = None


class Message(_Part):
    id: object = None
    model: object = None
    stop_reason: object = None
    usage: Any = None
    content: list[Block] | str = ""


class ToolUseResult(_Part, rename="camel"):
    """The host's own copy of a result, of which only a subagent's has these fields."""

    agent_id: object = None
    usage: Any = None


class Line(_Part, rename="camel"):
    type: object = None
    subtype: object = None
    uuid: object = None
    parent_uuid: object = None
    timestamp: object = None
    session_id: object = None
    request_session_id: object = None  # in a fork's copy, newer versions name the original
    request_id: object = None
    agent_id: object = None
    is_sidechain: object = None
    cwd: object = None
    git_branch: object = None
    is_meta: object = None
    is_compact_summary: object = None
    prompt_source: object = None
    quota_limits: Any = None
    attachment: object = None
    data: object = None  # of a line of progress
    message: Message | None = None
    tool_use_result: ToolUseResult | str | None = None


_decode = msgspec.json.Decoder(Line).decode


def parse(line: bytes) -> Line:
    try:
        return _decode(line)
    except (msgspec.DecodeError, UnicodeError):  # a part has another type, or the text is odd
        return _of_record(jsonl.record(line))


def overlaid(line: Line, fields: Json) -> Line:
    """A line that is wrapped in another, and takes the fields that it lacks from that one."""
    return _of_record(msgspec.to_builtins(line) | fields)


def _of_record(record: Json) -> Line:
    """A part that has the wrong type is taken as missing."""
    line = _filled(Line, record)
    line.tool_use_result = _filled(ToolUseResult, table(record.get("toolUseResult")))
    line.message = None
    if isinstance(message := record.get("message"), dict):
        line.message = _filled(Message, message)
        if not isinstance(content := message.get("content"), str):
            line.message.content = [_filled(Block, block) for block in tables(content)]
    return line


def _filled(kind: type[Part], record: Json) -> Part:
    return kind(*map(record.get, kind.__struct_encode_fields__))
