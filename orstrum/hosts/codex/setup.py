"""Installing into Codex, which skips a hook without a word until the user has approved it."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import threading
from pathlib import Path

from orstrum import __version__
from orstrum.hosts.checks import Check
from orstrum.hosts.codex.events import KINDS, config_dir
from orstrum.hosts.fields import table, tables
from orstrum.hosts.hooktable import HookTable, is_ours
from orstrum.hosts.jsonl import UNREADABLE

TITLE = "Codex CLI"
APPROVE = "Start codex and trust Orstrum's hooks when it asks, or later under /hooks."
ANSWER_SECONDS = 20

_ROLES = dict.fromkeys(KINDS, "hook") | {"PreToolUse": "gate"}
_TABLE = HookTable("codex", ("codex",), _ROLES, grouped=True)
present, installed, uninstall = _TABLE.present, _TABLE.installed, _TABLE.uninstall


def install() -> list[str]:
    done = _TABLE.install()
    return done if _approvals_on_file() else [*done, f"The hooks need your approval. {APPROVE}"]


def checks() -> list[Check]:
    found = _TABLE.checks()
    return found if found[0].fix else [*found, _approval()]


def _approval() -> Check:
    listed = _ask_for_hooks()
    if listed is None:
        if _approvals_on_file():
            return Check("approval", "on file; no codex program answered to confirm it")
        return Check("approval", "the hooks await approval, and Codex skips them", APPROVE)
    ours = [hook for hook in listed if is_ours(hook)]
    if not ours:
        fix = f"Upgrade Codex, and see that hooks are not turned off in {config_dir()}/config.toml."
        return Check("approval", "Codex does not load the hooks", fix)
    if waiting := sum(hook.get("trustStatus") not in ("trusted", "managed") for hook in ours):
        found = f"{waiting} of {len(ours)} hooks await approval, and Codex skips them"
        return Check("approval", found, APPROVE)
    if any(hook.get("enabled") is False for hook in ours):
        return Check("approval", "some hooks are switched off", "Switch them on under /hooks.")
    return Check("approval", "Codex trusts the hooks")


def _approvals_on_file() -> bool:
    """Only Codex can tell whether an approval still fits its hook, so this is the second best."""
    config = Path(config_dir(), "config.toml")
    lines = config.read_text(errors="replace").lower().replace("_", "") if config.exists() else ""
    return all(f"hooks.json:{event.lower()}:" in lines for event in KINDS)


def _ask_for_hooks() -> list[dict[str, object]] | None:
    program = shutil.which("codex")
    if program is None:
        return None
    client = {"name": "orstrum", "version": __version__}
    messages = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": client}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [config_dir()]}},
    ]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(
        [program, "app-server"], stdin=pipe, stdout=pipe, stderr=nowhere
    ) as server:
        assert server.stdin and server.stdout
        deadline = threading.Timer(ANSWER_SECONDS, server.terminate)
        deadline.start()
        try:
            # Its input stays open, since the server leaves as soon as that ends.
            os.write(
                server.stdin.fileno(), "".join(f"{json.dumps(m)}\n" for m in messages).encode()
            )
            answer = next(each for each in map(json.loads, server.stdout) if each.get("id") == 2)
            return tables(table(answer["result"]["data"][0]).get("hooks"))
        except (OSError, StopIteration, *UNREADABLE, IndexError):
            return None
        finally:
            deadline.cancel()
            server.terminate()
