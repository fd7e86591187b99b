"""The plugin's own environment gets an extra only once its user needs it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from orstrum.engine import exporting
from tests.support.cli import REPOSITORY, eventually, orstrum, write
from tests.support.otlp import Receiver


class Plugin:
    def __init__(self, folder, package_index):
        self.root = folder / "plugin"
        self.data = folder / "data"
        ignored = shutil.ignore_patterns(".git", ".venv*", "tests", ".*_cache", "__pycache__")
        shutil.copytree(REPOSITORY, self.root, ignore=ignored)
        python = str(Path(sys.executable).resolve())
        self.env = os.environ | package_index | {"UV_PYTHON": python}

    def bootstrap(self):
        """The path of its `orstrum` program."""
        command = ["/bin/sh", self.root / "hooks/bootstrap", self.root, self.data]
        subprocess.run(command, env=self.env, check=True, capture_output=True)
        (program,) = self.data.glob("env-*/bin/orstrum")
        return program

    def has(self, package):
        return any(self.data.glob(f"env-*/lib/*/site-packages/{package}"))

    def start_session(self, id, **variables):
        payload = {"hook_event_name": "SessionStart", "session_id": id, "cwd": os.getcwd()}
        env = self.env | {"CLAUDE_PLUGIN_DATA": str(self.data)} | variables
        command = ["/bin/sh", self.root / "hooks/launch", "claude", "start"]
        return subprocess.check_output(command, input=json.dumps(payload), env=env, text=True)


@pytest.fixture
def plugin(tmp_path, package_index):
    return Plugin(tmp_path, package_index)


def test_joining_installs_the_driver_and_an_upgrade_keeps_it(team, plugin):
    program = plugin.bootstrap()
    assert not plugin.has("psycopg")
    orstrum("status", program=program)
    orstrum("team", "join", input=team.add("ana"), program=program, env=plugin.env)

    with (plugin.root / ".claude-plugin/plugin.json").open("a") as manifest:
        manifest.write("\n")
    upgraded = plugin.bootstrap()
    assert upgraded != program
    assert "No budget is set" in orstrum("team", "status", program=upgraded).stdout


def test_an_endpoint_installs_opentelemetry_and_no_decision_is_lost_meanwhile(plugin, home):
    program = plugin.bootstrap()
    assert not plugin.has("opentelemetry")
    receiver = Receiver()
    write(home / ".config/orstrum/policy.json", {"telemetry": {"endpoint": receiver.url}})
    heartbeat = exporting.heartbeat(receiver.url)
    failure = plugin.data / "failed-otel"
    try:
        offline = {"PIP_NO_INDEX": "1", "UV_OFFLINE": "1", "UV_NO_CACHE": "1"}
        assert "OpenTelemetry" not in plugin.start_session("first", **offline)
        eventually(failure.exists, 120)
        assert "could not install it" in orstrum("doctor", program=program, code=1).stdout

        with FileLock(plugin.data / "otel.lock"):  # the job that failed has let go
            for file in (failure, heartbeat):
                os.utime(file, (0, 0))
        plugin.start_session("second")
        reported = {"first", "second"}
        eventually(lambda: {event["session.id"] for event in receiver.events} == reported, 300)
    finally:
        lock = FileLock(f"{heartbeat}.lock")
        eventually(lambda: heartbeat.unlink(missing_ok=True) or lock.acquire(timeout=30))
        receiver.shutdown()
        receiver.server_close()
