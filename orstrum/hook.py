"""The entry that hosts call: one event in, one reply out, and never a failure."""

from __future__ import annotations

import json
import os
import sys
import time

from orstrum import hosts
from orstrum.errors import OrstrumError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO, NoReturn

    from orstrum.core.events import Event, Verdict
    from orstrum.hosts.contract import Json

MAX_INPUT_BYTES = 64 * 2**20
WAKE = 2  # the exit code with which a background hook wakes its session


def main(host: str, role: str = "hook") -> NoReturn:
    code, lines = 0, []
    if role == "wake":
        code = _wake(host)
    elif role == "statusline":
        from orstrum import statusline

        lines = [statusline.respond(sys.stdin.buffer)]
    elif reply := respond(host, sys.stdin.buffer):
        lines = [json.dumps(each) for each in (*reply.pop(hosts.LINES_BEFORE, ()), reply)]
    try:
        sys.stdout.buffer.writelines(f"{line}\n".encode(errors="replace") for line in lines)
        sys.stdout.flush()
    finally:  # also where the host has stopped listening
        os._exit(code)  # tearing the interpreter down would add a tenth to every step


def respond(host: str, stream: BinaryIO) -> Json:
    """The host's reply to one payload."""
    try:
        event = _parse(host, stream)
    except Exception as error:
        return _complain(error)
    if event is None:
        return {}
    return hosts.events(event.host.name).reply(event, _verdict(event))


def read_payload(stream: BinaryIO) -> Json:
    data = stream.read(MAX_INPUT_BYTES + 1)
    if len(data) > MAX_INPUT_BYTES:
        raise OrstrumError(f"the hook's input is larger than {MAX_INPUT_BYTES >> 20} MB")
    text = data.decode(json.detect_encoding(data), errors="replace")
    del data  # so that a large input is held twice at most
    try:
        payload = json.loads(text)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise OrstrumError("the hook's input is not a JSON object")
    return payload


def _parse(host: str, stream: BinaryIO) -> Event | None:
    if host not in hosts.NAMES:
        raise OrstrumError(f"the hook names a host that is not one of {', '.join(hosts.NAMES)}")
    payload = read_payload(stream)
    if host == "claude" and (caller := hosts.caller(payload)) != host:
        from orstrum.hosts import borrowed

        event = borrowed.parse(caller, payload, time.time())
    else:
        event = hosts.events(host).parse(payload, time.time())
    if event and not event.session:
        raise OrstrumError("the hook's input names no session")
    if event and event.kind == "prompt" and event.arguments:
        from orstrum.cli import prompt

        if prompt.is_command(event.arguments):
            event.kind = "command"
    return event


def _verdict(event: Event) -> Verdict:
    from orstrum.engine import live
    from orstrum.store import database

    identity = None
    try:
        if event.kind == "command":
            from orstrum.cli import prompt

            return prompt.run(event)
        identity = database.identity()
        verdict = live.handle(event)
        if notice := event.notice or os.environ.get("ORSTRUM_NOTICE"):  # from hooks/bootstrap
            verdict.for_user.insert(0, notice)
        if verdict.wait:
            from orstrum.engine import waiting

            return waiting.within_step(event, verdict)
        return verdict
    except Exception as error:
        from orstrum.engine import faults

        return faults.recover(event, error, identity)


def _wake(host: str) -> int:
    from contextlib import suppress

    from orstrum.engine import waiting

    # The ordinary hook of the same event reports any fault.
    with suppress(Exception):
        event = _parse(host, sys.stdin.buffer)
        if event and (text := waiting.after_turn(event)):
            os.write(2, text.encode())
            return WAKE
    return 0


def _complain(error: Exception) -> Json:
    """Without an event there is no session to stop, and no reply shape but the commonest."""
    from orstrum.engine import faults

    cause, remedy = faults.explain(error)
    # No other host names its session outside the input, so there the user is told once an hour.
    caller = os.environ.get("CLAUDE_CODE_SESSION_ID") or time.strftime("%F %H")
    if not faults.first_time(caller, cause, False):
        return {}
    return {"systemMessage": f"Orstrum skipped an event: {cause}. If this goes on, {remedy}."}
