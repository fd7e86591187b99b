"""Every hook event and command, on a small home and on ten times a heavy user's."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from benchmarks.history import History
from orstrum import hosts
from orstrum.store import database
from tests.support import entry, servers
from tests.support import hosts as stand_ins
from tests.support.cli import ORSTRUM, REPOSITORY, write_policy
from tests.support.session import Session

ROUNDS, STEP_PAIRS = 25, 200
FLOOR = "python -c pass"
GATES = ("PreToolUse", "BeforeTool", "preToolUse", "PermissionRequest")
ROLES = dict.fromkeys(GATES, "gate") | {"BeforeModel": "request"}
CONVERSATION = {"messages": [{"role": "user", "content": "a line of a log\n" * 200_000}]}  # 3 MB
STEP = "claude PostToolBatch"
THIN = (
    *("codex PostToolUse", "gemini AfterTool", "copilot PostToolUse", "cursor postToolUse"),
    *("statusline, new sample", "statusline, redraw"),
)
TIMES_FLOOR = dict.fromkeys(THIN, 1.7) | {"--help": 20, "status": 20}
FLAT = 1.1
# Claude Code shows at most 30,000 characters of a command's output. One emoji widens them all.
STEPS = {
    "50 calls": ["ok"] * 50,
    "50 full outputs": ["✅ passed 🎉\n" + "a line of a log 1234\n" * 1400] * 50,
    "8 MB output": ["a line of a log\n" * 500_000],
}
QUICK_COMMANDS = (
    *("--help", "status", "status --all", "why", "report", "off", "on", "reload", "allow 1"),
    "run --usd 1 -- true",
)
SLOW_COMMANDS = (
    *("install claude", "uninstall codex", "start --user", "doctor", "schema", "demo"),
    *("report --all", "report --all --by tool", "report --all --html report.html"),
    *("audit export", "audit verify", "audit prune"),
)


class Home:
    """A scratch home with every host installed, ceilings set, and a session of each under way."""

    def __init__(self, root: Path, *, megabytes: float, rows: int, subagents: int) -> None:
        self.root = root
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.remark = ""  # on the events that are being sent
        write_policy(root / "project", ceilings={"session_usd": 900_000, "subagent_usd": 1000})
        self.enter()
        self.run("", [ORSTRUM, "install", *hosts.NAMES, "--statusline"])
        history = History(root / ".claude", random.randrange(10**6))
        thread = history.single(megabytes)
        self.session = Session(thread.session)
        self.session.transcript = root / ".claude/projects" / "project" / thread.path.name
        os.renames(thread.path, self.session.transcript)
        with database.connect() as db:
            history.fill_ledger(db, rows)
        self.session.start()
        for number in range(subagents):
            self.session.step(agent=f"a{number}")
        self.others = [host() for host in stand_ins.HOSTS[1:] if host is not stand_ins.VsCode]
        for other in self.others:
            other.id = other.name

    def enter(self) -> None:
        os.environ.clear()
        os.environ.update(HOME=str(self.root), PATH="/usr/bin:/bin", LANG="C.UTF-8")
        os.chdir(self.root / "project")

    def run(self, name: str, command: list, data: bytes = b"") -> bytes:
        began = time.perf_counter()
        done = subprocess.run(command, input=data, capture_output=True, check=True)
        if name:
            self.seconds[name].append(time.perf_counter() - began)
        return done.stdout

    def launch(self, host: str, payload: dict) -> dict:
        """Stands in for `entry.respond`, so that each event goes through the installed launcher."""
        data = json.dumps(payload).encode()
        event = payload.get("hook_event_name", "PermissionRequest")
        name = f"{host} {event}{self.remark}"
        role = ROLES.get(event, "hook")
        launcher = self.root / ".local/share/orstrum/hooks/launch"
        sessions = {
            "CLAUDE_CODE_SESSION_ID": self.session.id * (host == "claude"),
            "GEMINI_SESSION_ID": payload["session_id"] if host == "gemini" else "",
        }
        with mock.patch.dict(os.environ, sessions):
            output = self.run(name, [launcher, host, role], data)
        assert b"cannot" not in output, output
        silence = {"permission": "allow"} if host == "cursor" else {}  # as its hook command adds
        return json.loads(output.splitlines()[-1]) if output else silence

    @contextmanager
    def remarking(self, remark: str) -> Iterator[None]:
        self.remark = f", {remark}"
        yield
        self.remark = ""

    def hooks(self, turn: int) -> None:
        session, command = self.session, f"seq {turn} 40 | tail -n 30"
        self.run(FLOOR, [sys.executable, "-c", "pass"])
        with mock.patch.object(entry, "respond", self.launch):
            session.prompt()
            session.attempt(command=command)
            session.step("Bash", {"command": command}, "line\n" * 30, week=20, five_hour=10)
            for remark, outputs in STEPS.items():
                calls = [
                    {"tool_name": "Bash", "tool_input": {"command": f"{command} # {n}"}}
                    | {"tool_response": f"{turn} {n}\n{output}"}
                    for n, output in enumerate(outputs)
                ]
                session.respond()
                with self.remarking(remark):
                    session.send("PostToolBatch", tool_calls=calls)
            session.send("PostToolUseFailure", tool_name="Read", tool_use_id="t")
            for event in ("SubagentStart", "SubagentStop"):
                session.send(event, agent_id=f"b{turn}")
            session.send("PreCompact", trigger="auto")
            session.send("Stop")
            session.send("StopFailure", error="server_error")
            session.send("UserPromptExpansion", command_name="orstrum", command_args="status")
            Session(f"new{turn - 1}").send("SessionEnd")
            Session(f"new{turn}").start()
            edited = json.dumps({"bloat": {"context_tokens": 400_000 + turn}})
            with self.remarking("changed policy"):
                Session(f"edited{turn}", ORSTRUM_POLICY=edited).start()
            for other in self.others:
                other.start(), other.prompt(), other.spend(0.01), other.attempt(command)
                other.run(command, "line\n" * 30), other.end_turn()
                self.rarer_hooks(other, turn)

    def rarer_hooks(self, other: stand_ins.Host, turn: int) -> None:
        """The rest of the events that a host's install hooks. The session's end is the last."""
        for event in hosts.events(other.name).HOOKS:
            if event in (*other.events, *GATES):
                continue
            if event == "BeforeModel":
                other.raw(event, llm_request=CONVERSATION)
            elif event.endswith("Failure"):
                call = {"tool_name": "Read", "tool_input": {"path": f"file{turn}"}}
                other.raw(event, **call, error="not found", error_message="not found")
            elif event.startswith("Subagent"):
                other.raw(event, agent_id=f"b{turn}")
            else:
                other.raw(event)

    def untimed(self) -> list[str]:
        """The events that an install hooks, and that have no figure."""
        plugin = json.loads((REPOSITORY / "hooks/hooks.json").read_text())
        hooked = [f"claude {event}" for event in plugin["hooks"]]
        for other in self.others:
            hooked += [f"{other.name} {event}" for event in hosts.events(other.name).HOOKS]
        return [name for name in hooked if name not in self.seconds]

    def step(self) -> None:
        with mock.patch.object(entry, "respond", self.launch):
            self.session.step(week=20, five_hour=10)

    def status_line(self, turn: int) -> None:
        limits = {"seven_day": {"used_percentage": 20}}
        payload = {
            "session_id": self.session.id,
            "rate_limits": limits,
            "cost": {"total_api_duration_ms": turn},
        }
        script = self.root / ".local/share/orstrum/hooks/statusline"
        for name in ("statusline, new sample", "statusline, redraw"):
            self.run(name, [script], json.dumps(payload).encode())
        self.run(
            "statusline, called by name", [ORSTRUM, "statusline"], json.dumps(payload).encode()
        )

    def commands(self, commands: tuple[str, ...]) -> None:
        with mock.patch.dict(os.environ, CLAUDE_CODE_SESSION_ID=self.session.id):
            for command in commands:
                self.run(command, [ORSTRUM, *command.split()])


def main() -> bool:
    with tempfile.TemporaryDirectory() as scratch, mock.patch.dict(os.environ):
        small = Home(Path(scratch, "small"), megabytes=0.2, rows=0, subagents=0)
        large = Home(Path(scratch, "large"), megabytes=500, rows=10**6, subagents=100)
        # The machine's speed drifts by more than the 10% at stake, so steps are taken in pairs.
        for _ in range(STEP_PAIRS):
            for home in random.sample([small, large], 2):
                home.enter()
                home.step()
        for turn in range(ROUNDS):
            for home in random.sample([small, large], 2):
                home.enter()
                home.hooks(turn)
                home.status_line(turn)
                if turn % 3 == 0:
                    home.commands(QUICK_COMMANDS)
        for home in (small, large):
            home.enter()
            home.commands(SLOW_COMMANDS)
            home.run("replay", [ORSTRUM, "replay", home.session.transcript])
            servers.end()
        os.chdir("/")
    return show(small, large)


def show(small: Home, large: Home) -> bool:
    floor = statistics.median(small.seconds[FLOOR] + large.seconds[FLOOR])
    missed = [f"{name} (not timed)" for name in small.untimed()]
    print(f"{'':40}{'small ms':>9}{'large ms':>10}{'x floor':>9}{'large/small':>13}")
    for name in small.seconds:
        one, other = (statistics.median(home.seconds[name]) for home in (small, large))
        pairs = zip(small.seconds[name], large.seconds[name], strict=True)
        growth = statistics.median(second / first for first, second in pairs)
        times_floor = max(one, other) / floor
        times = f"{one * 1e3:9.1f}{other * 1e3:10.1f}{times_floor:9.1f}{growth:13.2f}"
        print(f"{name:40}{times}")
        if times_floor > TIMES_FLOOR.get(name, times_floor) or (name == STEP and growth > FLAT):
            missed.append(name)
    print(f"Missed: {', '.join(missed)}." if missed else "Every target holds.")
    return not missed
