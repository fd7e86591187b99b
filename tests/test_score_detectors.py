"""scripts/score_detectors.py, run as a contributor runs it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.transcript import Transcript

CHECKOUT = Path(__file__).parent.parent


@pytest.fixture
def folder():
    """Three sessions: a loop, healthy work, and a loop that has no label."""
    sessions = [Transcript(name) for name in ("stuck", "healthy", "unread")]
    for session in sessions:
        session.prompt()
    sessions[0].fail(3)
    sessions[1].work(3)
    sessions[2].fail(3)
    return Path(sessions[0].path).parent


def score(folder, labels, *options):
    file = folder / "labels.json"
    file.write_text(json.dumps(labels))
    command = [sys.executable, CHECKOUT / "scripts/score_detectors.py", "--labels", file]
    return subprocess.run([*command, *options, folder], capture_output=True, text=True, check=False)


@pytest.fixture
def without_loop_rules(tmp_path):
    other = tmp_path / "other"
    for name in ("orstrum", "presets"):
        shutil.copytree(CHECKOUT / name, other / name)
    with (other / "orstrum/core/detectors/loops/__init__.py").open("a") as rules:
        rules.write("\n\ndef observe(*arguments):\n    return []\n")
    return other


def test_sessions_are_scored_by_their_labels(folder):
    done = score(folder, {"stuck": ["loop"], "healthy": []})
    assert done.returncode == 0
    assert done.stdout.splitlines()[:4] == [
        "loop: caught: 1 of 1",
        "loop: false alarms: 0 of 1",
        "loop: false denials: 0 of 1",
        "loop: unlabelled, warned: 1 of 1",
    ]


@pytest.mark.parametrize(
    ("label", "code", "line"),
    [
        (["loop"], 0, "loop: caught: 0 -> 1 of 1"),
        ([], 1, "loop: false alarms: 0 -> 1 of 1 (worse)"),
    ],
)
def test_a_change_is_scored_against_another_checkout(folder, without_loop_rules, label, code, line):
    done = score(folder, {"stuck": label}, "--before", without_loop_rules)
    assert done.returncode == code
    assert line in done.stdout.splitlines()
    assert "\n+ stuck " in done.stdout
    assert "`pytest` has failed 3 times" in done.stdout


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"stuk": ["loop"]}, "labels stuk, which is in none of the transcripts"),
        ({"stuck": ["lop"]}, 'label lop must be "loop" or "tampering"'),
        (["stuck"], "must be UTF-8 and look like"),
    ],
)
def test_a_mistake_in_the_labels_is_named(folder, labels, message):
    done = score(folder, labels)
    assert done.returncode == 2
    assert message in done.stderr
