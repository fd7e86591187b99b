"""The plugin's own environment has no driver until its user joins a team."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.cli import REPOSITORY, orstrum


def test_joining_installs_the_driver_and_an_upgrade_keeps_it(team, tmp_path, package_index):
    plugin = tmp_path / "plugin"
    ignored = shutil.ignore_patterns(".git", ".venv", "tests", ".*_cache", "__pycache__")
    shutil.copytree(REPOSITORY, plugin, ignore=ignored)
    environment = os.environ | package_index | {"UV_PYTHON": str(Path(sys.executable).resolve())}

    def bootstrap():
        command = ["/bin/sh", plugin / "hooks/bootstrap", plugin, tmp_path / "data"]
        subprocess.run(command, env=environment, check=True, capture_output=True)
        (program,) = (tmp_path / "data").glob("env-*/bin/orstrum")
        return program

    program = bootstrap()
    assert not list(program.parents[1].glob("lib/*/site-packages/psycopg"))
    orstrum("status", program=program)
    orstrum("team", "join", input=team.add("ana"), program=program, env=environment)

    with (plugin / ".claude-plugin/plugin.json").open("a") as manifest:
        manifest.write("\n")
    upgraded = bootstrap()
    assert upgraded != program
    assert "No budget is set" in orstrum("team", "status", program=upgraded).stdout
