"""`orstrum run` with the real Codex, Gemini CLI and Copilot CLI."""

import json
import re

import pytest

from tests.support.cli import ORSTRUM, eventually, write
from tests.support.messages_api import Turn
from tests.support.other_programs import BIN
from tests.support.runs import ENDLESS, run, run_ending_soon, script
from tests.support.terminal import Terminal


def headless(host, *flags):
    return [BIN / host.name, *host.headless(False), *flags, "go"]


def test_two_sessions_share_the_allowance(host):
    host.api.heeds = True
    host.api.scripts["main"] = host.steps(20)
    if host.name == "gemini":
        host.env["GITHUB_SHA"] = "0" * 40
    # Without its variable, the run is found only through the process tree.
    hidden = script("env", "-u", "ORSTRUM_RUN", *headless(host))
    done = run(host, "--usd", 4.5 * host.usd, command=f"{hidden}; {hidden}", code=4)
    assert 3 <= len(host.api.requests) <= 4
    assert "run --usd" in done.stderr
    assert "2 sessions" in done.stderr
    assert f"Cost      ${len(host.api.requests) * host.usd:.2f}" in done.stderr


@pytest.mark.parametrize("name", ["codex"])
def test_an_agent_that_ignores_its_stop_is_ended(host):
    host.api.scripts["main"] = host.steps(500)
    done = run(host, "--usd", 4.5 * host.usd, command=headless(host), code=4)
    assert "went on spending" in done.stderr
    assert host.api.scripts["main"]


@pytest.mark.parametrize("name", ["codex"])
def test_codex_makes_no_request_after_until(host):
    host.api.scripts["main"] = [host.shell(ENDLESS)]
    host.api.scripts["main"][0].calls[0][1]["yield_time_ms"] = 100_000
    done = run_ending_soon(host, headless(host), code=4)
    assert len(host.api.requests) <= 1
    assert "run --until" in done.stderr


@pytest.mark.parametrize("name", ["codex"])
def test_a_goal_keeps_to_the_run_and_its_policy_although_a_daemon_is_running(host):
    host.api.heeds = True
    host.api.scripts["main"] = host.steps(20)
    with host.sharing_a_daemon():
        host.command("app-server", "daemon", "start")
        assert (host.config / "app-server-daemon/daemon.pid").exists()
        env = host.env | {"ORSTRUM_POLICY": json.dumps({"ceilings": {"session_usd": 7}})}
        words = script(ORSTRUM, "run", "--usd", 4.5 * host.usd, "--", BIN / "codex")
        with Terminal(["sh", "-c", f"{words}; read line"], host.project, env) as terminal:
            terminal.wait(host.ready)
            terminal.send("/goal finish the work")
            terminal.wait("Orstrum has paused the goal")
            terminal.wait("All done here.")
            terminal.send("/quit")
            terminal.wait("Orstrum run: exit 4")
    assert 3 <= len(host.api.requests) <= 4
    session = eventually(lambda: json.loads(host.orstrum("status", "--json"))["session"])
    pinned = json.loads(host.orstrum("status", "--json", "--session", session))
    assert pinned["policy"]["ceilings"]["session_usd"] == 7


def test_a_host_without_the_hooks_is_refused(client):
    done = run(client, command=headless(client), code=5)
    assert f"orstrum install {client.name}" in done.stderr
    assert not client.api.requests


@pytest.mark.parametrize("name", ["codex"])
def test_codex_is_refused_while_it_would_skip_the_hooks_or_keep_no_record(client):
    client.orstrum("install", "codex")
    assert "approval" in run(client, command=headless(client), code=5).stderr
    client.approve()
    ephemeral = headless(client, "--ephemeral")
    assert "--ephemeral" in run(client, "--usd", 1, command=ephemeral, code=5).stderr
    assert not client.api.requests


def test_hooks_that_do_nothing_show_at_the_first_response(host, home):
    write(home / ".local/share/orstrum/hooks/launch", "#!/bin/sh\n")
    host.api.scripts["main"] = [host.shell(ENDLESS)]
    assert "no hook saw" in run(host, command=script(*headless(host)), code=5).stderr


@pytest.mark.parametrize("name", ["codex"])
def test_codex_is_ended_while_it_only_polls_a_command(host):
    """No hook follows such a poll."""
    scripted = host.api.next_turn

    def poll(body):
        turn = scripted(body)
        if running := re.findall(r"session ID (\d+)", host.api.requests[-1][1]):
            return Turn([("write_stdin", {"session_id": int(running[-1]), "chars": "x"})])
        return turn

    host.api.next_turn = poll
    endless = {"cmd": "cat", "tty": True, "login": False, "yield_time_ms": 250}
    host.api.scripts["main"] = [Turn([("exec_command", endless)])]
    done = run(host, "--usd", 4.5 * host.usd, command=headless(host), code=4)
    assert "went on spending" in done.stderr


@pytest.mark.parametrize("name", ["codex"])
def test_codex_hears_of_failed_patches_that_the_run_has_read_first(host):
    write(host.project / "app.py", "x = 1\n")
    scripted = host.api.next_turn

    def once_the_run_has_read(body):
        if len(host.api.requests) == 3:
            eventually(lambda: "failing_edits" in host.orstrum("audit", "export"))
        return scripted(body)

    host.api.next_turn = once_the_run_has_read
    edits = [host.edit("app.py", f"missing_{n}()", "x = 2") for n in range(3)]
    host.api.scripts["main"] = [*edits, *host.steps(2)]
    run(host, "--usd", 50, command=headless(host), code=0)
    assert any(host.heard("failing_edits"))
