"""The installed shell launcher, called as Claude Code calls it."""

import json
import os
import subprocess
from pathlib import Path

from tests.support.session import Reply, Session


class Launched(Session):
    """A session whose every event is a process of its own. It needs `orstrum install claude`."""

    def open(self, event, **fields):
        hooks = Path.home() / ".claude/skills/orstrum/hooks"
        listed = json.loads((hooks / "hooks.json").read_text())["hooks"][event][0]["hooks"][0]
        env = {"CLAUDE_CODE_SESSION_ID": self.id, "ORSTRUM_HOST_USAGE": json.dumps(self.figures)}
        process = subprocess.Popen(
            [hooks / "launch", *listed["args"]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | env | self.environment,
            start_new_session=True,
        )
        payload = {"hook_event_name": event, **self._common(), **fields}
        return process, json.dumps(payload, separators=(",", ":"), ensure_ascii=False).encode()

    def send(self, event, raw=None, **fields):
        process, payload = self.open(event, **fields)
        output = process.communicate(payload if raw is None else raw, timeout=120)[0]
        assert process.returncode == 0
        return Reply(json.loads(output.decode("ascii") or "{}"))
