"""`orstrum run` and `install --system`, with the real Claude Code."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import resets
from tests.support.claude import PROGRAM, TOOLS
from tests.support.cli import ORSTRUM, awaiting, eventually, write, write_policy
from tests.support.messages_api import MODEL, THIRTY_CENTS, Turn, bash, steps
from tests.support.runs import (
    ENDLESS,
    PAST_THE_END,
    Notifications,
    in_private_etc,
    recipe,
    run,
    run_ending_soon,
    script,
    time_in,
)

CLAUDE = [PROGRAM, f"--model={MODEL}", f"--allowedTools={TOOLS}", "-p", "go"]
JOB_SESSION = "0b5c1a7e-52d1-4c0e-9f0a-7a1d3e6b2c44"
JOB = [*CLAUDE, "--session-id", JOB_SESSION]


def work(claude, count):
    claude.api.usage = THIRTY_CENTS
    claude.api.scripts["main"] = steps(count)


def run_recipe(claude, commands):
    """Run lines of the manual as they stand, with both programs on the PATH."""
    folder = claude.project.parent / "bin"
    folder.mkdir()
    (folder / "claude").symlink_to(PROGRAM)
    (folder / "orstrum").symlink_to(ORSTRUM)
    env = claude.env | {"PATH": f"{folder}:{claude.env['PATH']}", "ANTHROPIC_MODEL": MODEL}
    return subprocess.run(
        ["bash", "-e", "-c", commands],
        env=env,
        cwd=claude.project,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=200,
    )


def test_sessions_share_the_allowance_and_a_loop_of_refused_starts_is_ended(claude):
    notifications = Notifications()
    work(claude, 20)
    claude.api.scripts["main"][2] = Turn()  # the first session finishes
    done = run(claude, "--usd", 2, command=f"while :; do {script(*CLAUDE)}; done", code=4)

    assert len(claude.api.seen()) == 6
    assert "$1.80 of $2.00" in done.stderr
    assert "run --usd" in done.stderr
    assert "3 starts were refused" in done.stderr
    assert "mode wrap_up" in claude.api.seen()[-2].text
    eventually(lambda: {each["type"] for each in notifications.all()} == {"wrap_up", "stop"})
    claude.orstrum("audit", "verify")
    assert [each["type"] for each in notifications.all()].count("stop") == 1

    stopped = done.stderr.split("claude --resume ")[1].split()[0]
    assert f"To resume it: claude --resume {stopped}" in claude.run().shown
    claude.run((), "--resume", stopped)
    assert len(claude.api.seen()) == 8


def look_at_job(claude):
    look = claude.command("--resume", JOB_SESSION, "-p", "/orstrum:orstrum status")
    assert "Orstrum budget" in look.stdout


def test_a_job_stays_in_its_run_when_its_session_is_opened_elsewhere(claude):
    work(claude, 20)
    claude.api.scripts["main"][0] = bash(f"touch busy; {awaiting('looked')}")
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(run, claude, "--usd", 2, command=JOB, code=4)
        try:
            eventually(lambda: (claude.project / "busy").exists() and claude.transcripts())
            look_at_job(claude)
        finally:
            (claude.project / "looked").touch()
    assert "$1.80 of $2.00" in job.result().stderr
    assert len(claude.api.seen()) == 6


def test_a_paused_job_is_woken_although_its_session_was_opened_elsewhere(claude):
    write_policy(claude.project, five_hour={"resume": True})
    claude.api.scripts["main"] = [bash("true", week=10, five_hour=95)]
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(run, claude, command=JOB, code=0)
        eventually(resets.awaits_waking)
        look_at_job(claude)
        resets.bring_forward(claude.api, "5h")
    job.result()
    assert "window has reopened" in claude.api.requests[-1].text


def test_a_job_waits_on_in_its_step_after_a_question_in_another_terminal(claude):
    write_policy(claude.project, five_hour={"resume": True, "enforce": True})
    claude.api.scripts["main"] = [bash("true", week=10, five_hour=95), *steps(5), Turn(), *steps(2)]
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(run, claude, command=JOB, code=0)
        eventually(lambda: resets.steps_counted() >= 6)
        claude.command("--resume", JOB_SESSION, "-p", "how far did you get?")
        assert len(claude.api.seen()) == 7
        resets.bring_forward(claude.api, "5h")
    job.result()
    assert "mode normal" in claude.api.seen()[7].text


def test_a_job_that_has_reached_its_allowance_waits_for_no_reset(claude):
    write_policy(claude.project, five_hour={"resume": True})
    claude.api.usage = THIRTY_CENTS
    claude.api.scripts["main"] = [bash("true", week=10, five_hour=95), *steps(8)]
    assert "$0.90 of $1.00" in run(claude, "--usd", 1, command=JOB, code=4).stderr


def test_no_request_is_made_after_until(claude):
    claude.api.scripts["main"] = [bash(PAST_THE_END), *steps(3)]
    done = run_ending_soon(claude, CLAUDE, code=4)
    assert len(claude.api.seen()) <= 1
    assert "run --until" in done.stderr


@pytest.mark.parametrize("flag", ["--bare", "--setting-sources=project"])
def test_a_script_that_starts_an_agent_without_hooks_is_ended(claude, flag):
    claude.use_api_key()
    work(claude, 200)
    command = f"{script(PROGRAM, flag, *CLAUDE[1:])}; touch after"
    done = run(claude, "--usd", 1, command=command, code=5)
    assert flag.split("=")[0] in done.stderr
    assert not (claude.project / "after").exists()


def test_an_agent_without_hooks_that_another_agent_starts_directly_is_ended(claude):
    claude.use_api_key()
    claude.api.scripts.update(main=steps(1), child=[bash(ENDLESS)])
    words = ["--bare", "--allowedTools=Bash", "-p", "SCRIPT:child"]
    hook = {"type": "command", "command": str(PROGRAM), "args": words}
    write(claude.config / "settings.json", {"hooks": {"PostToolBatch": [{"hooks": [hook]}]}})
    assert "claude --bare runs no" in run(claude, command=CLAUDE, code=5).stderr


def test_hooks_that_are_off_for_a_hidden_reason_show_at_the_first_response(claude):
    claude.api.scripts["main"] = [bash(ENDLESS)]
    write(claude.config / "skills/orstrum/hooks/hooks.json", {"hooks": {}})
    done = run(claude, command=CLAUDE, code=5)
    assert "no hook saw" in done.stderr
    assert len(claude.api.seen()) == 1


def test_a_share_of_a_week_that_nothing_measures_cannot_be_granted(claude):
    claude.use_api_key()
    claude.api.scripts["main"] = [bash(ENDLESS)]
    assert "--week-percent" in run(claude, "--week-percent", 5, command=CLAUDE, code=5).stderr
    assert not claude.api.seen()


def record_host_notifications(claude):
    hook = {"type": "command", "command": "cat >> notified"}
    write(claude.config / "settings.json", {"hooks": {"Notification": [{"hooks": [hook]}]}})
    return write(claude.project / "notified", "")


def test_a_stop_raises_the_hosts_own_notification(claude):
    notified = record_host_notifications(claude)
    write_policy(claude.project, ceilings={"session_usd": 0.5})
    claude.api.usage = THIRTY_CENTS
    with claude.interactive(steps(3)) as terminal:
        terminal.send("go")
        terminal.wait("allow 5")
        eventually(lambda: "ceilings.session_usd" in notified.read_text())


def test_a_stop_in_a_loop_raises_the_hosts_own_notification(claude):
    notified = record_host_notifications(claude)
    with claude.interactive([bash("sh missing.sh")] * 8) as terminal:
        terminal.send("go")
        terminal.wait("Turn ended after 3 denials")
        eventually(lambda: "Orstrum ended this turn (loop.block_ignored)" in notified.read_text())


def test_the_overnight_recipe(claude):
    blocks = recipe("Overnight, on 15% of the week")
    # The test can run at any hour, so its morning comes three hours from now.
    morning = time_in(hours=3)
    write(claude.project / ".orstrum/policy.json", blocks["json"].replace("07:00", morning))
    claude.api.usage = THIRTY_CENTS
    claude.api.scripts["main"] = [bash(f"echo {n}", week=20 + 2 * n) for n in range(20)]
    done = run_recipe(claude, blocks["sh"].replace("02:00", morning))
    assert done.returncode == 4, done.stderr
    assert "run --week-percent" in done.stderr
    assert 10 <= claude.api.percent["7d"] - 20 <= 15
    assert "mode wrap_up" in claude.api.seen()[-2].text

    # A pause that ends in two hours would open a window that lasts into that morning.
    claude.api.scripts["main"] = [bash("echo a", five_hour=95), bash("echo b")]
    assert "would still be open at" in claude.run(claude.api.scripts["main"]).shown


@pytest.mark.parametrize(("count", "code"), [(2, 0), (30, 4)])
def test_the_ci_recipe(client, count, code):
    client.use_api_key()
    work(client, count)
    block = recipe("A CI job that fails when it is stopped")["yaml"]
    done = run_recipe(client, block.split("run: |\n")[1])
    assert done.returncode == code, done.stderr
    assert 0.3 * len(client.api.seen()) <= 2


def test_a_system_install_holds_under_bare_and_nothing_loosens_the_systems_policy(client):
    client.use_api_key()
    work(client, 20)
    write(client.project.parent / "etc/orstrum/policy.json", {"ceilings": {"session_usd": 1}})
    write_policy(client.project, ceilings={"session_usd": 50})
    client.env["ORSTRUM_POLICY"] = json.dumps({"ceilings": {"session_usd": None}})
    bare = script(PROGRAM, "--bare", *CLAUDE[1:])
    done = in_private_etc(
        client,
        f"""{ORSTRUM} install --system
        {ORSTRUM} doctor
        {ORSTRUM} run --usd 50 -- {bare} || echo "run $?"
        {ORSTRUM} allow 5 || echo "allow $?"
        {ORSTRUM} uninstall --system
        find /etc/claude-code -type f""",
    )
    assert "run 4\nallow 1\n" in done.stdout, done.stdout + done.stderr
    assert done.stdout.endswith("orstrum.json.\n")
    assert len(client.api.seen()) == 3
    assert "ceilings.session_usd" in done.stderr


def test_with_the_plugin_and_a_system_install_each_event_counts_once(claude):
    claude.api.scripts["main"] = [bash("echo 'Error: no table'; exit 3") for _ in range(2)]
    status = script(*CLAUDE[:-1], "/orstrum:orstrum status")
    done = in_private_etc(claude, f"{ORSTRUM} install --system; {script(*CLAUDE)}; {status}")
    assert "Orstrum budget:" in done.stdout, done.stdout + done.stderr
    last = claude.api.seen()[-1].text
    assert len(claude.api.seen()) == 3
    assert last.count("Orstrum budget:") == 1
    assert "Orstrum:" not in last  # two failures that each counted twice would pass for a loop


def test_with_the_plugin_and_a_system_install_a_subscribers_run_is_as_with_the_plugin_alone(claude):
    claude.sign_in({})
    claude.api.usage = THIRTY_CENTS
    write_policy(claude.project, week={"conserve_at": 12, "wrap_up_at": 14})
    weeks = range(10, 16)
    claude.api.scripts["main"] = [bash("echo 'Error: no table' | tail", week=n) for n in weeks[:2]]
    claude.api.scripts["main"] += [bash(f"echo {n}", week=n) for n in weeks[2:]]
    job = f"{ORSTRUM} run --usd 50 --week-percent 99 -- {script(*CLAUDE)}"
    done = in_private_etc(claude, f"{ORSTRUM} install --system; {job}")
    assert "$2.10" in done.stderr, done.stdout + done.stderr
    last = claude.api.seen()[-1].text
    assert "Orstrum:" not in last
    assert [last.count(f"mode {mode} (orstrum") for mode in ("conserve", "wrap_up")] == [1, 1]
    assert len(claude.status("--all")["sessions"]) == 1


def test_with_both_installs_a_run_measures_a_job_that_keeps_no_record(claude):
    work(claude, 2)
    job = f"{ORSTRUM} run --usd 5 -- {script(*CLAUDE, '--no-session-persistence')}"
    done = in_private_etc(claude, f"{ORSTRUM} install --system; {job}")
    assert "exit 0" in done.stderr
    assert "$0.90 of $5.00" in done.stderr


def test_the_systems_hooks_take_the_check_back_when_the_plugin_goes(claude):
    write_policy(claude.project, ceilings={"session_usd": 1})
    claude.api.usage = THIRTY_CENTS
    uninstalling = bash("true", until=lambda: claude.orstrum("uninstall", "claude"))
    claude.api.scripts["main"] = [uninstalling, *steps(9)]
    in_private_etc(claude, f"{ORSTRUM} install --system; {script(*CLAUDE)}")
    assert len(claude.api.seen()) == 3


def test_under_managed_settings_no_automatic_compaction_passes_the_ceiling(claude):
    write_policy(claude.project, ceilings={"session_usd": 0.7})
    write(claude.project.parent / "etc/claude-code/managed-settings.json", {"env": {"A": "1"}})
    claude.api.usage = THIRTY_CENTS
    large = bash("echo large", usage=THIRTY_CENTS | {"cache_read_input_tokens": 170_000})
    claude.api.scripts["main"] = [*steps(1), large]
    job = script(*CLAUDE, "--model=claude-sonnet-4-6")  # its context holds 200,000 tokens
    in_private_etc(claude, f"{job} || true")
    assert len(claude.api.seen()) == 2
    assert "compact_boundary" not in claude.transcripts()
    claude.orstrum("status", "--check", code=4)


def test_no_background_session_leaves_a_run(claude):
    done = run(claude, "--usd", 1, command=[PROGRAM, "--bg", "go"], code=1)
    assert "is disabled" in done.stdout + done.stderr
    assert not claude.api.requests


def test_a_stop_in_a_worktree_shows_in_the_folder_that_it_was_started_from(claude):
    write_policy(claude.project, ceilings={"session_usd": 1})
    commit = "git init -q && git add -A && git -c user.name=a -c user.email=a@b commit -qm first"
    subprocess.run(commit, shell=True, cwd=claude.project, env=claude.env, check=True)
    claude.api.usage = THIRTY_CENTS
    claude.run(steps(9), "--worktree", "trial")
    assert claude.status()["stopped"]
