"""Asking Claude Code itself for the account's usage: the only source of per-model limits."""

import json
import os
import shutil
import subprocess
import time

from orstrum.core.model.window import Reading
from orstrum.errors import OrstrumError
from orstrum.hosts.claude import readings
from orstrum.hosts.common.fields import table

# Safe mode runs only the system's hooks, and the request costs no tokens.
FLAGS = [
    *("-p", "--safe-mode", "--no-session-persistence", "--verbose"),
    *("--input-format=stream-json", "--output-format=stream-json"),
]
REQUEST = {
    "type": "control_request",
    "request_id": "1",
    "request": {"subtype": "get_usage", "skip_behaviors": True},
}
TIMEOUT_SECONDS = 30


def ask(running: str) -> dict[str, Reading]:
    answer = subprocess.run(
        [_program(running), *FLAGS],
        input=json.dumps(REQUEST).encode() + b"\n",
        env={**os.environ, readings.QUERY_VARIABLE: "1"},
        capture_output=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    for line in answer.stdout.splitlines():
        if b'"control_response"' in line:
            response = table(table(json.loads(line).get("response")).get("response"))
            return readings.from_answer(table(response.get("rate_limits")), time.time())
    raise OrstrumError("claude gave no answer")


def _program(running: str) -> str:
    """The very program that runs the session, unless that is an interpreter or has been removed."""
    if "claude" in running and os.access(running, os.X_OK):
        return running
    if found := shutil.which("claude"):
        return found
    raise OrstrumError("claude is not on PATH")
