"""`orstrum demo`: a scripted session, played through the real hook entry."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
from rich.table import Table
from rich.text import Text

from orstrum import paths
from orstrum.cli.render import terminal
from orstrum.core.model.units import DAY, HOUR
from orstrum.hook import lifecycle

Json = dict[str, Any]
CEILING_USD = 5
USAGE = {"input_tokens": 40_000, "output_tokens": 7_000}  # $0.30 a request on this model
MODEL = "claude-opus-5-6"
FAILURE = "Exit code 1\nFAILED tests/test_cart.py::test_total - AssertionError: assert 41 == 42"


@click.command()
def demo() -> None:
    """Play a scripted session, and show what agent and user see."""
    console = terminal.console()
    console.print("A scripted session in a temporary home. Nothing is sent, spent or installed.")
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        stack.callback(lifecycle.end_all, Path(paths.state_dir_of("", home)))
        for title, reply in _script(Session(Path(home))):
            table = Table.grid(padding=(0, 2))
            table.add_column(width=14, justify="right", style="cyan")
            table.add_column(overflow="fold")
            for whom, text in _heard(reply) or [("", "(nothing)")]:
                table.add_row(whom, text)
            console.print(Text(f"\n{title}", "bold"), table, sep="\n")


def _script(session: Session) -> Iterator[tuple[str, Json]]:
    yield "A session starts, with no usage figure yet.", session.start("first")
    yield "The first response brings one.", session.step(48, 30)
    yield "The numbers move, and the mode does not.", session.step(49, 35)
    yield "The week passes 50%.", session.step(63, 41)
    for _ in range(2):
        session.step(64, 45, "pytest", FAILURE)
    yield "One command fails the same way a third time.", session.step(65, 50, "pytest", FAILURE)
    session.step(66, 55, "pytest", FAILURE)
    yield "It fails once more, and the agent tries again.", session.attempt("pytest")
    yield "The agent reaches for Orstrum's own switch.", session.attempt("orstrum off")
    yield "The week passes 80%, with three days to go.", session.step(82, 70)
    yield "The five-hour window passes 90%.", session.step(83, 91)

    session.account = "api"
    session.policy = {"ceilings": {"session_usd": CEILING_USD}}
    yield f"A session on another account has a ${CEILING_USD} ceiling.", session.start("second")
    for request in range(1, 100):
        if reply := session.step(None, None):
            yield f"Request {request}, at $0.30 each.", reply
        if "stopReason" in reply:
            break


def _heard(reply: Json) -> list[tuple[str, str]]:
    specific = reply.get("hookSpecificOutput", {})
    agent, user = specific.get("additionalContext"), reply.get("systemMessage")
    heard = [("agent and user", agent)] if agent == user else [("agent", agent), ("user", user)]
    decision = {"deny": "call denied", "ask": "user is asked"}.get(
        specific.get("permissionDecision"), ""
    )
    heard += [
        (decision, specific.get("permissionDecisionReason")),
        ("stopped", reply.get("stopReason")),
    ]
    return [(whom, text) for whom, text in heard if text]


class Session:
    """Stands in for Claude Code: it writes a transcript, and calls the hook as the host would."""

    account = "plan"

    def __init__(self, home: Path) -> None:
        self.home, self.id, self.steps, self.began = home, "", 0, time.time()
        self.policy: Json = {}

    def start(self, id: str) -> Json:
        self.id = id
        return self._send("SessionStart", {"source": "startup"})

    def attempt(self, command: str) -> Json:
        return self._send("PreToolUse", self._call(command))

    def step(
        self, week: int | None, five_hour: int | None, command: str = "", result: str = "ok"
    ) -> Json:
        self.steps += 1
        call = self._call(command or f"cat src/part{self.steps}.py")
        use = {"type": "tool_use", "id": call["tool_use_id"], "name": "Bash"}
        message = {"id": f"msg_{self.steps}", "model": MODEL, "usage": USAGE, "content": [use]}
        with (self.home / f"{self.id}.jsonl").open("a") as transcript:
            record = {"type": "assistant", "timestamp": time.time(), "message": message}
            print(json.dumps(record), file=transcript)
        limits = [
            {"kind": "seven_day", "percentUsed": week, "resetsAt": self.began + 3 * DAY},
            {"kind": "five_hour", "percentUsed": five_hour, "resetsAt": self.began + 2 * HOUR},
        ]
        usage = {"sessionId": self.id, "respondedAt": time.time(), "rateLimits": limits}
        return self._send(
            "PostToolBatch", {"tool_calls": [{**call, "tool_response": result}]}, usage
        )

    def _call(self, command: str) -> Json:
        return {
            "tool_name": "Bash",
            "tool_input": {"command": command},
            "tool_use_id": f"call_{self.steps}",
        }

    def _send(self, event: str, fields: Json, usage: Json | None = None) -> Json:
        transcript = str(self.home / f"{self.id}.jsonl")
        payload = {"hook_event_name": event, "session_id": self.id, "transcript_path": transcript}
        environment = {
            "HOME": str(self.home),
            "TMPDIR": str(self.home),
            **({"TZ": os.environ["TZ"]} if "TZ" in os.environ else {}),
            "CLAUDE_CONFIG_DIR": str(self.home / self.account),
            "ORSTRUM_POLICY": json.dumps(self.policy),
            "ORSTRUM_HOST_USAGE": json.dumps(usage or {}),
        }
        done = subprocess.run(
            paths.python_command("orstrum.hook", "claude"),
            input=json.dumps({**payload, "cwd": str(self.home), **fields}).encode(),
            env=environment,
            stdout=subprocess.PIPE,
            check=True,
        )
        reply: Json = json.loads(done.stdout or "{}")
        return reply
