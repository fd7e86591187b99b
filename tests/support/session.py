"""A stand-in for one Claude Code session, which calls the hook in this process."""

import itertools
import json
import os
import time
from datetime import datetime, timezone
from pathlib import Path
from unittest import mock

from tests.support import entry
from tests.support.cli import write_policy
from tests.support.messages_api import MODEL, SMALL

HOUR, DAY = 3600, 86400
_numbers = itertools.count(os.getpid() * 10**6)  # two processes may share a transcript


class Reply(dict):
    @property
    def agent(self):
        return self.get("hookSpecificOutput", {}).get("additionalContext", "")

    @property
    def user(self):
        return self.get("systemMessage", "")

    @property
    def line(self):
        return next((x for x in self.agent.splitlines() if x.startswith("Orstrum budget")), None)

    @property
    def mode(self):
        return self.line and self.line.split("mode ")[1].split()[0]

    @property
    def decision(self):
        return self.get("hookSpecificOutput", {}).get("permissionDecision")

    @property
    def stop(self):
        return self.get("stopReason") or self.get("reason")


def iso(at):
    return datetime.fromtimestamp(at, timezone.utc).isoformat(timespec="milliseconds")


def usage_of(usd):
    """Usage that costs this much on MODEL, whose output is $20 a million."""
    return {"input_tokens": 0, "output_tokens": round(usd * 50_000)}


class Session:
    """Without `bridge`, a response is in the transcript by the time of its step."""

    def __init__(self, id="s1", *, bridge=True, model=MODEL, **environment):
        self.id, self.bridge, self.model, self.environment = id, bridge, model, environment
        config = environment.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
        self.transcript = Path(config, "projects/project", f"{id}.jsonl")
        self.resets = {"five_hour": time.time() + 2 * HOUR, "seven_day": time.time() + 3 * DAY}
        self.figures = {"sessionId": id}

    def send(self, event, **fields):
        payload = {"hook_event_name": event, **self._common(), **fields}
        bridge = {"ORSTRUM_HOST_USAGE": json.dumps(self.figures)} if self.bridge else {}
        with mock.patch.dict(os.environ, self.environment | bridge):
            return Reply(entry.respond("claude", payload))

    def start(self, source="startup"):
        return self.send("SessionStart", source=source, model=self.model)

    def prompt(self, text="go on"):
        return self.send("UserPromptSubmit", prompt=text)

    def command(self, arguments):
        name = "orstrum:orstrum"
        return self.send("UserPromptExpansion", command_name=name, command_args=arguments).stop

    def attempt(self, tool="Bash", agent=None, **given):
        call = {"tool_name": tool, "tool_input": given, "tool_use_id": f"toolu_{next(_numbers)}"}
        return self.send("PreToolUse", agent_id=agent, **call)

    def step(self, tool="Bash", given=None, result=None, *, agent=None, usd=None, **percent):
        """One response with one call. `percent` takes `week` and `five_hour`."""
        id = f"toolu_{next(_numbers)}"
        given = {"command": f"echo {id}"} if given is None else given
        self.respond([{"type": "tool_use", "id": id, "name": tool, "input": given}], agent, usd)
        if percent:
            self.sample(**percent)
        call = {"tool_name": tool, "tool_input": given, "tool_use_id": id}
        calls = [{**call, "tool_response": id if result is None else result}]
        return self.send("PostToolBatch", agent_id=agent, model=self.model, tool_calls=calls)

    def respond(self, content=(), agent=None, usd=None, **usage):
        """Write a response to the transcript."""
        usage = (SMALL if usd is None else usage_of(usd)) | usage
        message = {"id": f"msg_{next(_numbers)}", "model": self.model, "usage": usage}
        record = {"type": "assistant", "sessionId": self.id, "agentId": agent, "cwd": os.getcwd()}
        record |= {"timestamp": iso(time.time()), "message": {**message, "content": [*content]}}
        subagent = self.transcript.with_suffix("") / f"subagents/agent-{agent}.jsonl"
        file = subagent if agent else self.transcript
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as stream:
            print(json.dumps(record), file=stream)

    def ask(self, agent=None, **fields):
        """What the bridge sends before a request. From then on, the session has a gate."""
        self.figures["gate"] = True
        return self.send("turn.step", agent_id=agent, model=self.model, **fields)

    def answer(self, agent=None, usd=None, **usage):
        """What the bridge sends after a response."""
        usage = (SMALL if usd is None else usage_of(usd)) | usage | {"model": self.model}
        return self.send("turn.step.end", agent_id=agent, usage=usage)

    def sample(self, week=None, five_hour=None):
        self.figures["respondedAt"] = time.time()
        self.figures["rateLimits"] = [
            {"kind": kind, "percentUsed": percent, "resetsAt": self.resets[kind]}
            for kind, percent in (("seven_day", week), ("five_hour", five_hour))
        ]

    def redraw(self, week=None, five_hour=None, api_ms=0):
        """Run the status line."""
        limits = {
            kind: {"used_percentage": percent, "resets_at": self.resets[kind]}
            for kind, percent in (("seven_day", week), ("five_hour", five_hour))
        }
        payload = {
            **self._common(),
            "rate_limits": limits,
            "cost": {"total_api_duration_ms": api_ms},
        }
        with mock.patch.dict(os.environ, self.environment | {"NO_COLOR": "1"}):
            return entry.status_line(payload)

    def _common(self):
        return {"session_id": self.id, "transcript_path": str(self.transcript), "cwd": os.getcwd()}


def limited(project, **ceilings):
    """A session under these ceilings, with no bridge."""
    write_policy(project, ceilings=ceilings)
    session = Session(bridge=False)
    session.start()
    return session
