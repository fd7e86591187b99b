import json
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.support.cli import everything_in, write, write_policy
from tests.support.messages_api import THIRTY_CENTS, Turn, bash, spawn, steps, tool

SECRET = "zqxhunter2zqx"


def export(claude):
    return [json.loads(line) for line in claude.orstrum("audit", "export").stdout.splitlines()]


def why(claude):
    return " ".join(claude.orstrum("why").stdout.split())


def assert_replay_agrees(claude):
    """A replay of the transcripts finds just what the hooks found."""
    live = [
        (event["agent"], event["inputs"]["kind"], event["decision"])
        for event in export(claude)
        if "kind" in event["inputs"]
    ]
    findings = json.loads(claude.orstrum("replay", "--json").stdout)["findings"]
    assert live
    assert [(each["agent"], each["kind"], each["action"]) for each in findings] == live


def test_mode_changes_and_a_loop_are_explained_and_verify(claude):
    usage = [bash("echo a", week=63, five_hour=41), bash("echo b", week=85)]
    claude.run([*usage, *[bash("sh missing.sh")] * 8])

    shown = why(claude)
    assert "The week was at 63%, as the provider measured it" in shown
    assert "week.conserve_at = 50" in shown
    assert "Denied a call in a loop (repeated_errors), 2 times" in shown
    assert "loop.repeated_errors = 3 loop.block_ignored = true" in shown
    assert "Re-derived 3 modes" in claude.orstrum("audit", "verify").stdout
    assert_replay_agrees(claude)


def test_a_ceiling_stop_is_explained_verifies_and_outlives_a_prune(claude):
    write_policy(claude.project, ceilings={"session_usd": 1})
    session = claude.run(steps(6, usage=THIRTY_CENTS)).session

    assert "$0.90 of its $1.00 ceiling" in why(claude)
    assert "/orstrum:orstrum allow 5" in why(claude)
    assert "1 ceiling decision." in claude.orstrum("audit", "verify").stdout
    assert_replay_agrees(claude)

    claude.orstrum("audit", "prune", "--older-than", "0d")
    claude.run(steps(1), "--resume", session)
    assert len(claude.api.seen()) == 3
    claude.orstrum("audit", "verify")


def test_a_subagents_stop_verifies_and_replays(claude):
    write_policy(claude.project, ceilings={"subagent_usd": 1})
    claude.api.scripts["child"] = steps(6, usage=THIRTY_CENTS)
    claude.run([Turn([spawn("child")])])

    assert "Stopped a subagent" in why(claude)
    assert "2 ceiling decisions" in claude.orstrum("audit", "verify").stdout
    assert_replay_agrees(claude)


def test_no_secret_reaches_the_state_or_an_export_and_only_the_owner_can_read_it(claude):
    check = f"def test_{SECRET}():\n    assert key() == '{SECRET}'\n"
    test = str(write(claude.project / f"tests/test_{SECRET}.py", check))
    notes = str(write(claude.project / f"{SECRET}.txt", f"key = {SECRET}\n"))
    commit = "git init && git add . && git -c user.name=t -c user.email=t@example.com commit -m t"
    subprocess.run(commit, shell=True, check=True, cwd=claude.project, env=claude.env)
    write_policy(claude.project, ceilings={"session_usd": 50}, scope={"paths": ["."]})
    claude.api.scripts["child"] = [bash(f"cat {notes}")]

    claude.run(
        [
            tool("Read", file_path=notes),
            tool("Read", file_path=test),
            tool("Read", file_path=f"/outside/{SECRET}"),
            tool("Write", file_path=f"{claude.project}/test_new_{SECRET}.py", content=check),
            tool("Edit", file_path=test, old_string="def", new_string="@pytest.mark.skip\ndef"),
            *[
                tool("Edit", file_path=notes, old_string=f"{n}{SECRET}", new_string="")
                for n in "abc"
            ],
            bash(f"yes {SECRET} | head -c 2000000"),
            bash(f"orstrum allow 5 --session {SECRET}"),
            bash(f"git commit --no-verify -m {SECRET}"),
            Turn([spawn("child")]),
            *[bash(f"echo 'Error: bad key {SECRET}'; sh missing/{SECRET}")] * 8,
        ],
        prompt=f"The key is {SECRET}",
    )

    found = {(event["inputs"].get("kind"), event["decision"]) for event in export(claude)}
    assert found >= {
        ("scope", "deny"),
        ("tampering", "warn"),
        ("tampering", "ask"),
        ("failing_edits", "warn"),
        ("output_bloat", "warn"),
        ("repeated_errors", "stop"),
    }
    assert SECRET in claude.api.seen()[-1].text
    assert SECRET not in claude.orstrum("audit", "export").stdout + why(claude)
    state = Path(claude.env["HOME"], ".local/state/orstrum")
    assert (state / "orstrum.db").exists()
    assert SECRET.encode() not in everything_in(state)
    for path in [state, *state.rglob("*")]:
        with suppress(FileNotFoundError):  # the server removes the database's log when it rests
            assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path
    claude.orstrum("audit", "verify")
