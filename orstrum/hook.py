"""The entry that hosts call: one event in, one reply out, and never a failure.

If this module cannot even be imported, hooks/fault answers in its place.
"""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress
from typing import BinaryIO, NoReturn

from orstrum import hosts, statusline
from orstrum.cli import from_prompt
from orstrum.core.model.event import (
    Command,
    Event,
    Prompt,
    Start,
)
from orstrum.core.model.verdict import Verdict
from orstrum.engine import diagnosis, faults, live, sweep, waiting
from orstrum.errors import OrstrumError
from orstrum.hosts import borrowed, repository
from orstrum.hosts.common import stdin
from orstrum.hosts.contract import Json
from orstrum.store import database

WAKE = 2  # the exit code with which a background hook wakes its session


def main(host: str, role: str = "hook") -> NoReturn:
    repository.restore_directories(os.environ)
    code = 0
    lines = []
    if role == "wake":
        code = _wake(host)
    elif role == "statusline":
        lines = [statusline.respond(sys.stdin.buffer)]
    elif reply := respond(host, sys.stdin.buffer):
        lines = [json.dumps(each) for each in (*reply.pop(hosts.LINES_BEFORE, ()), reply)]
    try:
        sys.stdout.buffer.writelines(f"{line}\n".encode(errors="replace") for line in lines)
        sys.stdout.flush()
    finally:  # the exit code must be this one, even if the host has stopped listening
        os._exit(code)


def respond(host: str, stream: BinaryIO) -> Json:
    """The host's reply to one payload."""
    payload: Json = {}
    try:
        payload = stdin.read_payload(stream)
        event = _parse(host, payload)
        if event is None:
            return {}
        return hosts.events(event.host.name).reply(event, _verdict(event))
    except OrstrumError as error:
        return _skip(error)
    except Exception as error:
        return faults.answer_untranslated(host, payload, error)


def _parse(host: str, payload: Json) -> Event | None:
    if host not in hosts.NAMES:
        raise OrstrumError(f"the hook names a host that is not one of {', '.join(hosts.NAMES)}")
    if host == "claude" and (caller := hosts.caller(payload)) != host:
        event = borrowed.parse(caller, payload, time.time())
    else:
        event = hosts.events(host).parse(payload, time.time())
    if event and not event.session:
        raise OrstrumError("the hook's input names no session")
    words = event.kind.command if event and isinstance(event.kind, Prompt) else ""
    if event and words and from_prompt.is_command(words):
        event.kind = Command(words)
    return event


def _verdict(event: Event) -> Verdict:
    identity = database.identity()
    try:
        if isinstance(event.kind, Command):
            return from_prompt.run(event, event.kind.arguments)
        faults.settle(event.session)
        if isinstance(event.kind, Start) or event.by_user:
            sweep.settle_others(event)
        verdict = live.handle(event)
        if notice := event.notice or os.environ.get("ORSTRUM_NOTICE"):  # from hooks/bootstrap
            verdict.for_user.insert(0, notice)
        return waiting.see_through(event, verdict)
    except Exception as error:
        return faults.recover(event, error, identity)


def _wake(host: str) -> int:
    # The ordinary hook of the same event reports any fault.
    with suppress(Exception):
        event = _parse(host, stdin.read_payload(sys.stdin.buffer))
        if event and (text := waiting.after_turn(event)):
            os.write(2, text.encode())
            return WAKE
    return 0


def _skip(error: Exception) -> Json:
    """Without an event there is no session to stop, and no reply shape but the commonest."""
    found = diagnosis.diagnose(error)
    # No other host names its session outside the input, so there the user is told once an hour.
    caller = os.environ.get("CLAUDE_CODE_SESSION_ID") or time.strftime("%F %H")
    if not faults.first_time(caller, found.cause, False):
        return {}
    message = f"Orstrum skipped an event: {found.cause}. If this goes on, {found.remedy}."
    return {"systemMessage": message}
