"""Requests that follow no tool, which only the bridge's gate can hold."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from orstrum import paths
from orstrum.hook import lifecycle
from tests.e2e.test_ceilings import STOP, block_every, cents
from tests.support.claude import PROGRAM
from tests.support.cli import eventually, write, write_policy
from tests.support.guards import zone_at_noon
from tests.support.messages_api import MODEL, THIRTY_CENTS, Turn, bash, never, spawn, steps, tool
from tests.support.terminal import BUSY

ONE_CENT = {"input_tokens": 0, "output_tokens": 500}


@pytest.fixture
def claude(claude):
    claude.api.usage = THIRTY_CENTS
    claude.env["TZ"] = zone_at_noon()
    return claude


def spent(claude, key):
    return next(each["spent_usd"] for each in claude.status()["ceilings"] if key in each["key"])


def test_the_stop_is_what_a_headless_run_prints(claude):
    write_policy(claude.project, ceilings={"session_usd": 1})
    claude.api.scripts["main"] = steps(9)
    printed = claude.command(f"--model={MODEL}", "--allowedTools=Bash", "-p", "go").stdout
    assert printed.startswith(f"{STOP}: $0.90 of $1.00 is spent")


def test_no_prompt_is_suggested_after_a_stop_until_work_goes_on(claude):
    write_policy(claude.project, ceilings={"session_usd": 0.12})
    claude.env["CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION"] = "true"
    # Five cents each. The host suggests nothing after a response that was mostly uncached.
    claude.api.usage = ONE_CENT | {"cache_read_input_tokens": 200_000}
    with claude.interactive(steps(1)) as terminal:
        terminal.send("go")
        eventually(lambda: claude.api.suggestions == 1)
        terminal.send("go on")
        terminal.wait(STOP)
        terminal.send("/orstrum:orstrum allow 5")
        terminal.wait("Added $5.00")
        assert claude.api.suggestions == 1
        terminal.send("go on")
        eventually(lambda: claude.api.suggestions == 2)


def test_a_rewind_to_the_first_message_lets_a_stopped_session_begin_again(claude):
    write_policy(claude.project, ceilings={"session_usd": 1})
    claude.api.usage = {"input_tokens": 150_000, "output_tokens": 0}  # 60 cents
    with claude.interactive(steps(1)) as terminal:
        terminal.send("go")
        terminal.wait(STOP)
        terminal.send("/rewind")
        terminal.wait("(current)")
        terminal.press("Up", "Enter")
        terminal.confirm("Restore conversation")
        terminal.send("begin again")
        eventually(lambda: len(claude.api.seen()) == 2)


def test_a_stop_ends_a_turn_that_another_hook_keeps_prolonging(claude):
    write_policy(claude.project, ceilings={"session_usd": 1})
    block_every(claude, "Stop")
    claude.run()
    assert claude.transcripts().count("Stop hook feedback") <= 5  # the host alone gives up at ten


def test_another_plugins_hook_cannot_keep_a_subagent_spending(claude):
    write_policy(claude.project, ceilings={"subagent_usd": 1})
    block_every(claude, "SubagentStop")
    claude.run([Turn([spawn("w")])])
    assert cents(claude, "w") == 90


def test_a_subagent_that_its_own_command_wakes_stops_at_the_ceiling(claude):
    write_policy(claude.project, ceilings={"subagent_usd": 1})
    # The host drops a line that comes in mid-turn, so they keep coming until one has woken it.
    lines = "while echo news; do sleep 1; done"
    claude.api.scripts["w"] = [tool("Monitor", command=lines, description="log", timeout_ms=99000)]
    with claude.interactive([Turn([spawn("w", background=True)])], "--allowedTools=Monitor") as run:
        run.send("go")
        eventually(lambda: any("stopped this subagent" in each.text for each in claude.api.seen()))
    assert cents(claude, "w") == 90


def test_a_subagent_that_outlives_a_clear_keeps_its_ceiling_and_counts_once(claude):
    write_policy(claude.project, ceilings={"subagent_usd": 1.6, "session_usd": 9, "day_usd": 20})
    cleared = threading.Event()
    claude.api.scripts["w"] = [*steps(2), bash("true", until=cleared.is_set), *steps(9)]
    with claude.interactive([Turn([spawn("w", background=True)])]) as terminal:
        terminal.send("go")
        terminal.wait("All done here.")
        eventually(lambda: len(claude.api.seen("w")) == 3)
        terminal.send("/clear")
        eventually(lambda: spent(claude, "session_usd") == 0)
        cleared.set()
        eventually(lambda: len(claude.api.seen()) == 3)  # the new session hears of its end
    assert cents(claude, "w") == 150
    eventually(lambda: spent(claude, "day_usd") == 2.4)
    assert json.loads(claude.orstrum("report", "--json").stdout)["total"]["usd"] == 2.4


@pytest.mark.parametrize(("kind", "is_started"), [("fork", False), ("general-purpose", True)])
def test_only_a_fork_is_estimated_by_its_parents_history(claude, kind, is_started):
    write_policy(claude.project, ceilings={"subagent_usd": 0.1})
    claude.env["CLAUDE_CODE_FORK_SUBAGENT"] = "1"
    claude.api.usage = ONE_CENT
    long = {"input_tokens": 0, "cache_read_input_tokens": 700_000, "output_tokens": 0}  # $0.14
    start = ("Agent", {"description": "d", "prompt": "dig here", "subagent_type": kind})
    run = claude.run([*steps(1), bash("true", usage=long), Turn([start], usage=long)])
    assert ("stopped this subagent" not in run.shown) == is_started


def test_an_interrupted_request_holds_nothing(claude):
    write_policy(claude.project, ceilings={"day_usd": 0.7})
    with claude.interactive([*steps(1), Turn(until=never)]) as terminal:
        terminal.send("go")
        eventually(lambda: cents(claude) == 60)
        terminal.press("Escape")
        terminal.wait("Interrupted")
        assert claude.run().result["result"] == "All done here."


def test_a_request_that_is_interrupted_while_it_waits_for_room_holds_nothing(claude):
    write_policy(claude.project, ceilings={"day_usd": 0.8})
    interrupted = threading.Event()
    claude.api.scripts["other"] = [*steps(1), Turn(until=interrupted.is_set, usage=ONE_CENT)]
    with claude.interactive() as terminal, ThreadPoolExecutor() as pool:
        other = pool.submit(claude.run, prompt="SCRIPT:other")
        try:
            eventually(lambda: cents(claude) == 60)
            terminal.send("go")
            eventually(lambda: BUSY.search(terminal.screen))
            terminal.press("Escape")
            terminal.await_rest()
        finally:
            interrupted.set()
        other.result()
        assert claude.run().result["result"] == "All done here."


def test_an_agent_in_another_plugins_hook_does_not_wait_for_the_request_behind_it(claude):
    write_policy(claude.project, ceilings={"day_usd": 1.1})
    claude.use_api_key()  # the host keeps a token from its hooks
    review = f"{PROGRAM} --model={MODEL} -p SCRIPT:reviewer </dev/null >/dev/null"
    hook = {"type": "command", "command": f"if rm due; then {review}; fi", "timeout": 100}
    write(claude.config / "settings.json", {"hooks": {"PostToolBatch": [{"hooks": [hook]}]}})
    claude.run([*steps(1), bash("touch due"), *steps(9)])
    assert [each.script for each in claude.api.requests] == ["main", "main", "reviewer"]


def test_a_killed_request_is_held_and_makes_no_one_wait(claude):
    write_policy(claude.project, ceilings={"day_usd": 1})
    claude.api.scripts["killed"] = [*steps(1), Turn(until=never)]
    command = [PROGRAM, f"--model={MODEL}", "--allowedTools=Bash", "-p", "SCRIPT:killed"]
    options = {"cwd": claude.project, "env": claude.env, "stdin": subprocess.DEVNULL}
    with subprocess.Popen(command, **options) as process:
        try:
            eventually(lambda: cents(claude) == 60)
        finally:
            process.kill()
    answer = claude.run(steps(9)).result["result"]
    assert "$0.60 of $1.00 is spent, $0.30 is reserved" in answer


def test_a_compactions_cost_counts_before_the_request_that_follows_it(claude):
    write_policy(claude.project, ceilings={"session_usd": 1})
    claude.env["CLAUDE_CODE_AUTO_COMPACT_WINDOW"] = "100000"
    claude.api.usage = ONE_CENT
    claude.api.summary_usage = {"input_tokens": 0, "output_tokens": 50_000}  # $1
    large = bash("echo large", usage=ONE_CENT | {"cache_read_input_tokens": 95_000})
    run = claude.run([*steps(2), large, *steps(3)])
    assert len(claude.api.requests) == 3
    assert "session_usd" in run.shown


@pytest.mark.parametrize("tokens", [170_000, 190_000], ids=["large", "too long to send"])
def test_an_automatic_compaction_waits_at_the_ceiling_for_allow(claude, tokens):
    write_policy(claude.project, ceilings={"session_usd": 0.7})
    claude.api.summary_usage = THIRTY_CENTS
    large = bash("echo large", usage=THIRTY_CENTS | {"cache_read_input_tokens": tokens})
    model = "claude-sonnet-4-6"  # its context holds 200,000 tokens
    run = claude.run([*steps(1), large], model=model)
    assert STOP in run.result["result"]
    assert "compact_boundary" not in claude.transcripts()

    claude.orstrum("allow", "5")
    resumed = claude.run([], "--resume", run.session, model=model)
    assert resumed.result["result"] == "All done here."
    assert "compact_boundary" in claude.transcripts()


def test_where_the_bridge_cannot_start_a_program_the_hooks_hold_the_ceiling(claude):
    write_policy(claude.project, ceilings={"session_usd": 1})
    bridge = claude.config / "skills/orstrum/hooks/bridge.js"
    # Claude Code 2.1.287 loads the bridge, but lacks this function.
    write(bridge, bridge.read_text().replace("$.process.hookEnv()", "Promise.reject(new Error())"))
    claude.run(steps(10))
    assert cents(claude) == 90
    claude.orstrum("status", "--check", code=4)


def test_an_uninstall_in_mid_turn_lets_the_session_go_on(claude):
    write_policy(claude.project, ceilings={"session_usd": 1})
    run = claude.run([bash("true", until=lambda: claude.orstrum("uninstall")), *steps(4)])
    assert run.result["result"] == "All done here."
    assert cents(claude) == 180


def test_a_launcher_that_is_lost_in_mid_turn_lifts_no_ceiling(claude):
    def lose_the_launcher():
        (claude.config / "skills/orstrum/hooks/launch").unlink()
        lifecycle.end_all(Path(paths.state_dir()))
        return True

    write_policy(claude.project, ceilings={"session_usd": 1})
    run = claude.run([bash("true", until=lose_the_launcher), *steps(4)])
    assert run.result["result"].startswith("Orstrum cannot start")
    assert cents(claude) == 30
