"""The steps that a replay takes from Codex's, Gemini CLI's and Copilot CLI's transcripts."""

import json
import shutil

import pytest

from orstrum import hosts
from orstrum.core.model.event import Step, TurnEnd
from orstrum.hosts.common.extract import Extract
from orstrum.hosts.common.steps import Steps
from tests.hosts.test_other_histories import BEGAN, HOUR, Rollout, report
from tests.support.cli import orstrum, write
from tests.support.hosts import SAMPLES, copilot_usage
from tests.support.session import iso


def events(host, pattern):
    steps = Steps(hosts.events(host).TRAITS, set())
    extract = Extract(str(next((SAMPLES / host).glob(pattern))), steps=steps)
    hosts.transcripts(host).read(extract)
    assert not extract.skipped
    steps.finish()
    return [moment.event for moment in steps.take()]


def results(host, pattern):
    """Each step's calls, by their kind, their command or file, and whether they failed."""
    return [
        [(c.kind, c.command or "".join(c.paths).rpartition("/")[2], c.failed) for c in event.calls]
        for event in events(host, pattern)
        if isinstance(event.kind, Step)
    ]


def findings(*words):
    found = json.loads(orstrum("replay", "--json", *words).stdout)["findings"]
    return [(each["session"], each["kind"]) for each in found]


READ = ("shell", "cat app.py", False)
FAILURE = ("shell", "echo out; echo boom >&2; exit 3", True)
EDITS = [[("edit", "app.py", False)], [("edit", "app.py", True)]]


@pytest.mark.parametrize(
    ("pattern", "commands"), [("basic/*", [[READ], [FAILURE]]), ("code/*", [[READ, FAILURE]])]
)
def test_codexs_calls_have_their_results_whether_or_not_a_script_made_them(pattern, commands):
    assert results("codex", pattern) == commands + EDITS
    first, *others, last = events("codex", pattern)
    assert (first.kind.text, first.by_user, last.kind) == ("fix it", True, TurnEnd())
    calls = [call for event in others if isinstance(event.kind, Step) for call in event.calls]
    assert calls[0].output == "x = 1\n"
    assert [(change.old, change.new) for change in calls[2].changes] == [("x = 1\n", "x = 2\n")]


def test_a_gemini_response_that_is_written_three_times_is_one_step():
    assert results("gemini", "subagent/*/*") == [[READ], [("handback", "", False)]]


def test_copilots_log_gives_the_calls_of_the_agent_and_its_subagent():
    assert results("copilot", "events.jsonl") == [
        [("read", "app.py", False)],
        [FAILURE],
        *EDITS,
        [("edit", "new.py", False)],
        [READ],
        [("agent", "", False)],
    ]
    assert sum(event.by_user for event in events("copilot", "events.jsonl")) == 1


@pytest.mark.parametrize(
    "output",
    [
        json.dumps({"output": "boom", "metadata": {"exit_code": 2, "duration_seconds": 0.1}}),
        "Exit code: 2\nWall time: 0.1 seconds\nOutput:\nboom",
    ],
)
def test_a_loop_in_an_older_rollout_is_found_once_although_a_fork_copied_it(output):
    root = Rollout("root", BEGAN).turn(1)
    arguments = json.dumps({"command": ["bash", "-lc", "make"]})
    for id in "abc":
        root.add(
            "response_item", type="function_call", name="shell", arguments=arguments, call_id=id
        )
        root.add("response_item", type="function_call_output", output=output, call_id=id)
        root.at += 5
    fork = Rollout("fork", BEGAN + HOUR, root).turn(1)
    assert findings(root.file, fork.file) == [("root", "repeated_errors")]


def test_a_loop_in_an_older_gemini_chat_is_found(tmp_path):
    result = [{"functionResponse": {"response": {"output": "Output: boom\nExit Code: 2"}}}]
    call = {"name": "run_shell_command", "args": {"command": "make"}, "status": "success"}
    messages = [
        {"id": f"m{n}", "type": "gemini", "timestamp": iso(BEGAN + n)}
        | {"toolCalls": [call | {"id": f"c{n}", "result": result}]}
        for n in range(3)
    ]
    chat = write(tmp_path / "chat.json", {"sessionId": "g", "messages": messages})
    assert findings(chat) == [("g", "repeated_errors")]


@pytest.mark.parametrize("host", ["codex", "gemini", "copilot"])
def test_a_replay_of_a_session_with_a_subagent_totals_what_the_report_does(home, host):
    if host == "copilot":
        copilot_usage(*json.loads((SAMPLES / "copilot/assistant_usage_events.json").read_text()))
        log = (SAMPLES / "copilot/events.jsonl").read_text()
        write(home / ".copilot/session-state/any/events.jsonl", log)
    else:
        folder = {"codex": ".codex/sessions", "gemini": ".gemini/tmp/shop/chats"}[host]
        shutil.copytree(SAMPLES / host / "subagent", home / folder)
    replayed = json.loads(orstrum("replay", "--json", "--all", "--days=36500").stdout)
    (session,) = replayed["sessions"]
    assert session["spent"]["usd"] == report()["total"]["usd"] > 0
