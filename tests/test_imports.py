"""Imports point one way, and a step loads only what it can afford."""

import ast
import datetime
import hashlib
import json
import os
import sqlite3
import subprocess
import sys

import platformdirs
import pytest

from orstrum import __version__, hosts, paths
from orstrum.core import digest
from orstrum.hosts import fields
from orstrum.store import database
from tests.support.cli import REPOSITORY, write_policy
from tests.support.session import Session

LAYERS = [
    {"colours", "errors", "paths", "__init__"},
    {"core"},
    {"hosts", "store", "policy"},
    {"engine"},
    {"hook", "cli", "guard", "statusline", "__main__"},
]
SOURCES = sorted((REPOSITORY / "orstrum").rglob("*.py"))
LIST_MODULES = """
import _datetime, _sqlite3, json, os, sys
before = set(sys.modules)
sys.path.append(sys.argv[1])
from orstrum import hook, statusline
given = sys.stdin.buffer
print(hook.respond("claude", given) if sys.argv[2:] else statusline.render(given))
print(*(name for name in set(sys.modules) - before if not name.startswith("orstrum")))
"""


def layer(part):
    return next(rank for rank, parts in enumerate(LAYERS) if part in parts)


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_one_way():
    for file in SOURCES:
        own = file.relative_to(REPOSITORY / "orstrum").parts[0].removesuffix(".py")
        for name in imports(file):
            if name.startswith("orstrum.") and name != "orstrum.__version__":
                assert layer(name.split(".")[1]) <= layer(own), f"{file} imports {name}"


def test_the_core_reaches_no_file_or_process_and_names_no_host():
    for file in (REPOSITORY / "orstrum/core").rglob("*.py"):
        outside = {"os", "sys", "pathlib", "sqlite3", "subprocess", "io"}
        assert not outside & set(imports(file)), file
        tree = ast.parse(file.read_text())
        words = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
        # A model's family can share a host's name.
        assert file.stem in ("price_table", "model_ids") or not words & set(hosts.NAMES), file


@pytest.mark.parametrize("event", ["PostToolBatch", "PreToolUse", "UserPromptSubmit", "Stop", None])
def test_an_ordinary_event_loads_next_to_nothing_beyond_json_and_sqlite(project, event):
    write_policy(project, ceilings={"session_usd": 5, "tool_usd": {"mcp__*": 1}})
    session = Session()
    session.step()
    call = {
        "tool_name": "Bash",
        "tool_input": {"command": "pytest -q tests | tail"},
        "tool_response": "1 passed",
    }
    session.respond()
    payload = {
        "session_id": "s1",
        "transcript_path": str(session.transcript),
        "tool_calls": [call],
        **call,
    }
    payload |= {"hook_event_name": event} if event else {}

    command = [sys.executable, "-I", "-S", "-c", LIST_MODULES, REPOSITORY, *filter(None, [event])]
    output = subprocess.check_output(command, input=json.dumps(payload), text=True, env=os.environ)

    reply, modules = output.splitlines()
    assert reply == "{}" or reply.endswith("$5.00")
    assert set(modules.split()) <= {"__future__", "_blake2"}


def test_the_short_cuts_agree_with_the_libraries_that_they_spare(monkeypatch):
    assert digest.blake2b is hashlib.blake2b
    assert fields.datetime is datetime.datetime
    assert database.sqlite3.connect is sqlite3.connect
    monkeypatch.setenv("XDG_STATE_HOME", "/elsewhere")
    assert paths.state_dir() == platformdirs.unix.Unix("orstrum").user_state_dir


def test_the_plugin_and_the_package_have_one_version():
    manifest = json.loads((REPOSITORY / ".claude-plugin/plugin.json").read_text())
    assert manifest["version"] == __version__
