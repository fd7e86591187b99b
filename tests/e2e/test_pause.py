import subprocess
import time

import pytest

from tests.support.cli import eventually, write_policy
from tests.support.messages_api import Turn, bash, spawn, steps

REOPENED = "The 5-hour window has reopened"


def paused(claude, seconds, **five_hour):
    """The first response of a run, in a window that is full for this many seconds more."""
    write_policy(claude.project, five_hour=five_hour)
    claude.api.resets["5h"] = int(time.time()) + seconds
    return bash("true", week=10, five_hour=95)


def waiting(claude):
    processes = subprocess.check_output(["ps", "-Aww", "-o", "args="], text=True)
    return f"{claude.config}/skills/orstrum/hooks/launch claude wake" in processes


def test_enforce_ends_the_turn_after_five_steps_and_the_next_prompt_goes_through(claude):
    run = claude.run([paused(claude, 3600, enforce=True), *steps(20)])
    assert len(claude.api.requests) == 1 + 5
    claude.orstrum("status", "--check", code=4)

    claude.run(steps(8), "--resume", run.session)
    assert len(claude.api.requests) == 6 + 9
    claude.orstrum("status", "--check", code=3)


def test_a_headless_run_is_woken_once_after_the_reset(claude):
    claude.run([paused(claude, 15, resume=True)])

    *before, woken = claude.api.requests
    assert len(before) == 2
    assert 0 <= woken.at - claude.api.resets["5h"] < 30
    assert REOPENED in woken.text
    assert "5h ? · measured · mode normal" in woken.text


def test_without_resume_nothing_is_woken(claude):
    run = claude.run([paused(claude, 3600)])
    assert len(claude.api.requests) == 2
    assert "Work will not restart by itself" in run.shown


def test_with_enforce_too_the_agent_waits_within_its_step(claude):
    claude.run([paused(claude, 20, resume=True, enforce=True), *steps(7)])
    early = [request.at < claude.api.resets["5h"] for request in claude.api.requests]
    assert early == [True] * 6 + [False] * 3
    assert claude.heard()[6][0].endswith("mode normal (orstrum skill).")


@pytest.mark.parametrize("refused", [False, True])
def test_an_interactive_session_is_woken_once(claude, refused):
    write_policy(claude.project, five_hour={"resume": True})
    with claude.interactive() as terminal:
        first = paused(claude, 12, resume=True)
        claude.api.scripts["main"] = [Turn(refuse=True) if refused else first]
        terminal.send("go")
        eventually(lambda: claude.api.requests and REOPENED in claude.api.requests[-1].text, 60)
        time.sleep(3)
    assert [REOPENED in request.text for request in claude.api.requests].count(True) == 1
    assert claude.api.requests[-1].at >= claude.api.resets["5h"]


def test_a_session_is_not_woken_once_the_user_has_spoken(claude):
    write_policy(claude.project, five_hour={"resume": True})
    with claude.interactive() as terminal:
        claude.api.scripts["main"] = [paused(claude, 15, resume=True)]
        terminal.send("go")
        terminal.wait("Work will restart by itself")
        eventually(lambda: waiting(claude))
        terminal.send("never mind")
        terminal.wait("All done here.", count=2)
        time.sleep(max(0, claude.api.resets["5h"] + 5 - time.time()))
    assert len(claude.api.requests) == 3


def test_the_wait_ends_with_the_session(claude):
    with claude.interactive([paused(claude, 3600, resume=True)]) as terminal:
        terminal.send("go")
        eventually(lambda: waiting(claude))
        terminal.send("/exit")
        eventually(lambda: not waiting(claude))


def test_a_headless_run_whose_subagent_overstays_a_pause_goes_on_after_the_reset(claude):
    claude.env["CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS"] = "6000"  # ten minutes by default
    write_policy(claude.project, five_hour={"resume": True, "enforce": True})
    claude.api.resets["5h"] = int(time.time()) + 25
    claude.api.scripts["w"] = [bash("true", week=10, five_hour=95, delay=1), *steps(8)]
    claude.run([Turn([spawn("w", background=True)])])
    assert "window has reopened" in claude.api.requests[-1].text
