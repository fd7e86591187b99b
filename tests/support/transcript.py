"""Writing a past Claude Code session, line by line."""

import itertools
import json
import os
import time
from pathlib import Path

from tests.support.messages_api import MODEL, SMALL
from tests.support.session import iso, usage_of

_numbers = itertools.count()


class Transcript:
    """Each line comes a second after the one before, in this file or in a subagent's."""

    def __init__(self, id="s1", *, cwd=None):
        self.path = Path.home() / ".claude/projects/project" / f"{id}.jsonl"
        self.common = {"sessionId": id, "cwd": str(cwd or os.getcwd())}
        self.times = itertools.count(int(time.time()) - 3600)

    def subagent(self, id):
        other = Transcript()
        other.path = self.path.with_suffix("") / f"subagents/agent-{id}.jsonl"
        other.common, other.times = self.common | {"agentId": id, "isSidechain": True}, self.times
        other.prompt()
        return other

    def line(self, type, **fields):
        record = {"type": type, **self.common, "timestamp": iso(next(self.times)), **fields}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a") as file:
            print(json.dumps(record), file=file)

    def prompt(self, text="go on", **fields):
        self.line("user", message={"role": "user", "content": text}, **fields)

    def step(self, *calls, usd=None, **usage):
        """One response. A call is (tool, input, result), and a result follows its call at once."""
        usage = (SMALL if usd is None else usage_of(usd)) | usage
        message = {"id": f"msg_{next(_numbers)}", "model": MODEL, "usage": usage}
        self.line("assistant", message=message | {"content": [{"type": "text", "text": "So."}]})
        id = None
        for tool, given, result in calls:
            id = f"toolu_{next(_numbers)}"
            use = {"type": "tool_use", "id": id, "name": tool, "input": given}
            self.line("assistant", message=message | {"content": [use]})
            block = {"type": "tool_result", "tool_use_id": id, "content": result}
            self.line("user", message={"role": "user", "content": [block]})
        return id

    def fail(self, times=1, command="pytest", **options):
        call = "Bash", {"command": command}, "Exit code 1\nAssertionError: 41 != 42"
        return [self.step(call, **options) for _ in range(times)]

    def work(self, times=1, **options):
        names = [f"part{next(_numbers)}" for _ in range(times)]
        return [self.step(("Bash", {"command": f"echo {x}"}, x), **options) for x in names]
