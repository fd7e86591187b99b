import json
import os

import pytest

from orstrum.hosts.codex import events, transcripts
from orstrum.hosts.common import patches
from orstrum.hosts.common.extract import Extract
from orstrum.invocation import Invocation
from tests.support.cli import write
from tests.support.hosts import SAMPLES, Codex, append, sample


def rollouts(name):
    return sorted((SAMPLES / "codex" / name).iterdir())


def read(file):
    extract = Extract(str(file))
    transcripts.read(extract)
    assert not extract.skipped
    return extract


def step(name, rollout, **fields):
    payload = sample("codex", name) | fields | {"transcript_path": str(rollouts(rollout)[0])}
    return events.parse(payload, Invocation.current(), 0).calls[0]


@pytest.mark.parametrize(
    ("name", "rollout", "failed"),
    [("basic-04", "basic", False), ("basic-06", "basic", True), ("code-06", "code", True)],
)
def test_a_commands_exit_code_comes_from_the_rollout(name, rollout, failed):
    assert step(name, rollout).failed is failed


def test_a_commands_folder_comes_from_the_rollout():
    assert not step("basic-06", "basic").command.startswith("cd ")
    assert step("basic-06", "basic", cwd="/home").command.startswith("cd /home/dev/project && ")


def test_the_exit_code_is_found_behind_a_long_output():
    codex = Codex()
    payload = {"hook_event_name": "PostToolUse", **codex.common(), "tool_name": "Bash"}
    output = '"exit_code":0 ' * 20_000
    assert events.parse(payload | codex.result(output, 1), Invocation.current(), 0).calls[0].failed


def test_a_cut_output_has_its_true_size():
    call = step("long-04", "basic")
    assert (call.cut, call.size, call.output[:3]) == (True, 2_020_000, "xxx")


def test_a_long_mcp_result_counts_only_for_what_the_model_gets():
    payload = {"hook_event_name": "PostToolUse", **Codex().common(), "tool_name": "mcp__db__query"}
    result = {"content": [{"type": "text", "text": "x" * 2_000_000}]}
    (call,) = events.parse(payload | {"tool_response": result}, Invocation.current(), 0).calls
    assert (call.cut, call.size, len(call.output)) == (True, 2_000_000, 40_001)


@pytest.mark.parametrize("rollout", ["basic", "code"])
def test_a_failed_patch_is_found_in_the_rollout(rollout):
    (call,) = read(rollouts(rollout)[0]).missed
    assert (call.failed, call.paths) == (True, ["/home/dev/project/app.py"])


def test_responses_are_split_into_fresh_and_cached_tokens_with_their_tools():
    requests = read(rollouts("basic")[0]).requests
    assert [(r.input, r.cache_read, r.output) for r in requests[:2]] == [
        (600, 400, 50),
        (1200, 800, 50),
    ]
    tools = [list(request.calls.values()) for request in requests]
    assert tools == [["Bash"], ["Bash"], ["apply_patch"], ["apply_patch"], []]


def test_a_subagents_spend_is_its_own_within_its_parents_session():
    parent, child = (read(file).requests for file in rollouts("subagent"))
    assert {request.session for request in parent + child} == {parent[0].session}
    assert {request.agent for request in parent} == {""}
    assert {request.agent for request in child} == {sample("codex", "subagent-08")["agent_id"]}


def test_a_fork_repeats_none_of_its_parents_spend():
    assert [len(read(file).requests) for file in rollouts("fork")] == [2, 1]


def test_an_older_rollout_is_counted_from_its_running_totals(tmp_path):
    records = map(json.loads, rollouts("basic")[0].read_text().splitlines())
    older = [record for record in records if record["type"] != "token_usage_record"]
    append(tmp_path / "old.jsonl", *older, older[-2])  # a count is repeated
    requests = {request.id: request for request in read(tmp_path / "old.jsonl").requests}.values()
    assert [request.prompt for request in requests] == [1000, 2000, 3000, 4000, 5000]
    assert {request.model for request in requests} == {"gpt-5.5"}


def test_windows_go_by_length_and_a_models_limit_is_not_the_accounts():
    reports = read(rollouts("rate-limits")[0]).reports
    assert [{name: each.percent for name, each in r.readings.items()} for r in reports] == [
        {"five_hour": 41.5, "week": 63},
        {"week": 82},
        {"week:Other-Model": 7},
        {"five_hour": 51, "week": 71},
        {"five_hour": 100, "week": 72},
        {"five_hour": 1, "week": 73},
    ]


def test_a_monthly_window_is_not_taken_for_a_week():
    codex = Codex()
    limits = {"primary": {"used_percent": 95, "window_minutes": 43200}}
    codex.record("event_msg", type="token_count", rate_limits=limits)
    assert "unmeasured" in codex.start().agent


def test_a_patch_becomes_one_change_for_each_hunk_and_file():
    patch = (
        "*** Begin Patch\n*** Add File: new.py\n+a\n*** Delete File: /old.py\n"
        "*** Update File: app.py\n*** Move to: lib/app.py\n@@ def f():\n keep\n\n-b\n+c\n@@\n-d\n"
        "*** End of File\n*** End Patch\n"
    )
    assert [(each.path, each.old, each.new) for each in patches.changes(patch, "/p")] == [
        ("/p/new.py", None, "a\n"),
        ("/old.py", None, None),
        ("/p/app.py", "keep\n\nb\n", "keep\n\nc\n"),
        ("/p/app.py", "d\n", ""),
        ("/p/lib/app.py", "", ""),
    ]


@pytest.mark.plants_a_bug
def test_a_variable_in_the_daemon_counts_for_no_command_and_no_fault(home, monkeypatch):
    write(home / ".codex/app-server-daemon/daemon.pid", {"pid": os.getppid()})
    monkeypatch.setenv("ORSTRUM_POLICY", '{"ceilings": {"session_usd": 7}}')
    codex = Codex()
    assert "$7.00" not in codex.start().agent
    assert "before an edit" not in codex.command("status")
    monkeypatch.setattr("orstrum.engine.live.handle", lambda *arguments: 1 / 0)
    assert not codex.prompt().refusal
