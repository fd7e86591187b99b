"""History is found wherever it lies, counted once, and named if it cannot be read."""

import gzip
import json

import pytest

from orstrum.hosts.common import jsonl
from tests.support.cli import orstrum
from tests.support.session import Session
from tests.support.spend import MILLION, append, encoded, response, usd

COWORK = "Library/Application Support/Claude/local-agent-mode-sessions/user/team/local_1/.claude"
PACKERS = {".zst": jsonl.zstd.compress, ".gz": gzip.compress}


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def dollar(id="m1", **fields):
    return encoded(response(id, MILLION, **fields))


def report():
    return json.loads(orstrum("report", "--all", "--json").stdout)


@pytest.mark.parametrize(
    "folder",
    [".config/claude", "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig", COWORK],
)
def test_the_history_of_other_front_ends_counts(home, folder):
    append("s1", dollar())
    put(home / folder / "projects/app/s2.jsonl", dollar("m2", sessionId="s2"))
    assert usd() == {"s1": 1, "s2": 1}


def test_a_config_directory_that_was_served_once_is_covered_from_any_shell(home, monkeypatch):
    with monkeypatch.context() as once:
        once.setenv("CLAUDE_CONFIG_DIR", str(home / "work"))
        Session().start()
    put(home / "work/projects/app/s2.jsonl", dollar(sessionId="s2"))
    assert report()["total"]["usd"] == 1
    replayed = json.loads(orstrum("replay", "--all", "--json").stdout)["sessions"]
    assert [each["session"] for each in replayed] == ["s2"]


def test_links_are_followed_and_nothing_is_read_twice(home):
    own = append("s1", dollar(), b"broken\n")
    projects = own.parents[1]
    synced = put(home / "sync/app/s2.jsonl", dollar("m2", sessionId="s2")).parent
    put(home / "unrelated.jsonl", dollar("m3"))
    for link, target in {
        projects / "app": synced,
        projects / "app-again": synced,
        synced / "itself": synced,
        synced / "back": projects,
        projects / "home": home,
        projects / "alias.jsonl": own,
    }.items():
        link.symlink_to(target)
    found = report()
    assert found["total"]["usd"] == 2
    assert found["skipped"] == {"lines": 1, "cut_lines": 0, "files": []}


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_transcript_counts_once_before_and_after_it_is_compressed(suffix, monkeypatch):
    monkeypatch.setattr(jsonl, "BATCH_BYTES", 100)
    path = append("s1", dollar())
    assert usd() == {"s1": 1}
    packed = PACKERS[suffix](path.read_bytes() + dollar("m2") + dollar("m3"))
    archive = put(path.with_name(path.name + suffix), packed)
    path.unlink()
    assert usd() == {"s1": 3}
    [replayed] = json.loads(orstrum("replay", "--json", archive).stdout)["sessions"]
    assert replayed["spent"]["usd"] == 3


def test_whatever_cannot_be_read_is_named_each_time():
    folder = append("s1", dollar()).parent
    named = [put(folder / "old.jsonl.7z", b"7z"), folder / "unmounted", folder / "loop"]
    named[1].symlink_to("/nowhere/at/all")
    named[2].symlink_to("loop")
    for suffix, pack in PACKERS.items():
        named.append(put(folder / f"cut.jsonl{suffix}", pack(dollar("m2"))[:-20]))
        named.append(put(folder / f"junk.jsonl{suffix}", b"not an archive"))
    for found in (report(), report()):
        assert found["total"]["usd"] == 1
        assert sorted(found["skipped"]["files"]) == sorted(map(str, named))
