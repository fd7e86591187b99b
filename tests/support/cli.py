"""Running the `orstrum` program, in the calling test's scratch home."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
ORSTRUM = Path(sys.executable).with_name("orstrum")
PATIENCE_SECONDS = 120  # only a test that fails waits this long


def orstrum(*words, code=0, program=ORSTRUM, **options):
    """Run it as a process of its own, and check its exit code unless `code` is None."""
    done = subprocess.run(
        [program, *map(str, words)], capture_output=True, text=True, timeout=120, **options
    )
    assert code in (None, done.returncode), done.stdout + done.stderr
    return done


def status(*words, **options):
    return json.loads(orstrum("status", "--json", *words, **options).stdout)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def write_policy(project, **sections):
    return write(project / ".orstrum/policy.json", sections)


def eventually(condition, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def awaiting(file):
    """A shell command that lasts until a file exists."""
    return f"until [ -e {file} ]; do sleep 0.05; done"


def everything_in(folder):
    """All names and contents below a folder, read again if a server removed its log meanwhile."""
    while True:
        with suppress(FileNotFoundError):
            paths = list(folder.rglob("*"))
            contents = [path.read_bytes() for path in paths if path.is_file()]
            return b"".join([*(os.fsencode(path.name) for path in paths), *contents])
