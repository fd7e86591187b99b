"""One event in the hook's own process: where there is no server, or the server has handed it back.

Commands, long waits and faults are handled only here. Nothing in this module raises.
"""

import importlib
import os
import time
from contextlib import suppress

from orstrum import paths
from orstrum.core.model.event import Command, Event, Prompt
from orstrum.core.model.verdict import Verdict
from orstrum.engine import diagnosis, faults, waiting
from orstrum.engine.visit import Visit
from orstrum.errors import OrstrumError
from orstrum.hook import respond, statusline
from orstrum.hosts import repository
from orstrum.hosts.common import stdin
from orstrum.hosts.contract import Json
from orstrum.invocation import Invocation
from orstrum.store import database

WAKE = 2  # the exit code with which a background hook wakes its session


def run(host: str, role: str, event_id: str, data: bytes) -> tuple[bytes, int]:
    """The output and the exit code for one event."""
    repository.restore_directories(os.environ, paths.working_dir())
    visit = Visit(Invocation.current(), event_id)
    if role == "wake":
        return b"", _wake(visit, host, data)
    if role == "statusline":
        return _status_line(visit, data), 0
    return respond.encode(answer(visit, host, data)), 0


def answer(visit: Visit, host: str, data: bytes) -> Json:
    """The host's reply to one payload."""
    payload: Json = {}
    try:
        payload = stdin.parse_payload(data)
        event = respond.parse(host, payload, visit.caller)
        if event is None:
            return {}
        return respond.reply(event, _verdict(visit, event))
    except OrstrumError as error:
        return _skip(visit.caller, error)
    except Exception as error:
        return faults.answer_untranslated(host, payload, error)


def _verdict(visit: Visit, event: Event) -> Verdict:
    identity = database.identity()
    try:
        if respond.may_be_command(event) and (done := _run_command(event)):
            return done
        return respond.decide(visit, event)
    except Exception as error:
        return faults.recover(visit, event, error, identity)


def _run_command(event: Event) -> Verdict | None:
    """None for a prompt that only begins like a command."""
    # Like each command's own module, this one is loaded only when a command is typed.
    from_prompt = importlib.import_module("orstrum.cli.from_prompt")
    if isinstance(event.kind, Prompt) and from_prompt.is_command(event.kind.command):
        event.kind = Command(event.kind.command)
    if not isinstance(event.kind, Command):
        return None
    verdict: Verdict = from_prompt.run(event, event.kind.arguments)
    return verdict


def _status_line(visit: Visit, data: bytes) -> bytes:
    try:
        return statusline.render(visit, data)
    except Exception as error:
        return f"Orstrum: {diagnosis.diagnose(error).cause}\n".encode(errors="replace")


def _wake(visit: Visit, host: str, data: bytes) -> int:
    # The ordinary hook of the same event reports any fault.
    with suppress(Exception):
        event = respond.parse(host, stdin.parse_payload(data), visit.caller)
        if event and (text := waiting.after_turn(visit, event)):
            os.write(2, text.encode())
            return WAKE
    return 0


def _skip(caller: Invocation, error: Exception) -> Json:
    """Without an event there is no session to stop, and no reply shape but the commonest."""
    found = diagnosis.diagnose(error)
    # No other host names its session outside the input, so there the user is told once an hour.
    session = caller.get("CLAUDE_CODE_SESSION_ID") or time.strftime("%F %H")
    if not faults.first_time(caller, session, found.cause, False):
        return {}
    message = f"Orstrum skipped an event: {found.cause}. If this goes on, {found.remedy}."
    return {"systemMessage": message}
