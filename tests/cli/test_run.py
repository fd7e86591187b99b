"""`orstrum run` as a wrapper, and its allowance with stand-in sessions."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from unittest import mock

import psutil
import pytest

from orstrum.core.model.run import Run
from orstrum.core.model.units import nanos
from orstrum.hosts import launches
from orstrum.invocation import Invocation
from orstrum.run import receipt
from orstrum.run.unhooked import Lookout
from orstrum.store import database, runs
from orstrum.store.ledger_sums import StoredLedger
from orstrum.store.week_shares import StoredShares
from tests.support.cli import (
    ORSTRUM,
    PATIENCE_SECONDS,
    eventually,
    orstrum,
    write,
    write_policy,
)
from tests.support.runs import ENDLESS, agent, script
from tests.support.session import HOUR, Session
from tests.support.terminal import Terminal

COUNTER = """
import os, signal, sys
got = []
signal.signal(signal.SIGINT, lambda *_: (got.append(1), print("got", len(got), flush=True)))
signal.signal(signal.SIGTERM, lambda *_: sys.exit(10 + len(got)))
print("ready", os.isatty(0), os.getppid(), flush=True)
while True:
    signal.pause()
"""


def begin(id="r1", pid=None, policy="", **limits):
    """A run that this process stands for."""
    run = Run(id, time.time(), **limits)
    with database.connect() as db, db.writing():
        runs.begin(db, runs.RunRecord(run, pid or os.getpid(), policy))
    return run


@contextmanager
def idle(command):
    """A process that lasts until the block ends."""
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.kill()


def steps_until_stop(session, usd):
    session.prompt()
    return next(count for count in range(1, 100) if session.step(usd=usd).stop)


def test_a_command_that_starts_no_agent_just_runs():
    command = "cat; yes | head -1; echo err >&2; exit 7"
    done = orstrum("run", "--usd", "$2", "sh", "-c", command, input="in\n", code=7)
    assert done.stdout == "in\ny\n"
    assert done.stderr.startswith("err\nOrstrum run: exit 7")
    assert "$0.00 of $2.00" in done.stderr


def test_a_missing_command_and_bad_options_are_named():
    assert "no-such: No such file" in orstrum("run", "--", "no-such", code=127).stderr
    for option, value in (("--usd", "0"), ("--week-percent", "0.15"), ("--until", "7")):
        assert option in orstrum("run", option, value, "--", "touch", "ran", code=2).stderr
    assert not os.path.exists("ran")


def test_an_empty_command_and_a_script_without_a_first_line_fare_as_in_a_shell(project):
    assert "No such file" in orstrum("run", "--", "", code=127).stderr
    write(project / "job", 'echo "$1"; exit 7').chmod(0o755)
    assert orstrum("run", "--", "./job", "a b", code=7).stdout == "a b\n"


def test_the_exit_code_holds_when_the_receipts_reader_has_gone():
    command = [ORSTRUM, "run", "--", "sh", "-c", "read line; exit 7"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stderr.close()
        process.stdin.close()
        assert process.wait() == 7


def test_the_exit_code_holds_under_a_parent_that_ignores_its_children():
    ignoring = "import os, signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN)"
    ignoring += "; os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", ignoring, ORSTRUM, "run", "--", "sh", "-c", "exit 7"]
    assert subprocess.run(command, capture_output=True, timeout=PATIENCE_SECONDS).returncode == 7


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGALRM])
def test_a_signal_for_run_alone_is_passed_on_and_ends_it_as_it_ends_the_command(number):
    command = [ORSTRUM, "run", "--", "sh", "-c", f"echo ready; exec {ENDLESS}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait() == -number
        assert f"Orstrum run: ended by signal {number:d}".encode() in process.stderr.read()


def test_the_command_has_the_terminal_and_gets_ctrl_c_once(project):
    words = script(ORSTRUM, "run", "--", sys.executable, "-c", COUNTER)
    shell = ["sh", "-c", f"trap : INT; {words}; read line"]
    with Terminal(shell, project, dict(os.environ)) as terminal:
        terminal.wait("ready True")
        supervisor = psutil.Process(int(terminal.screen.split()[2]))
        [witness] = [each for each in supervisor.children() if each.name() == "sh"]
        terminal.press("C-c")
        terminal.wait("got 1")
        eventually(lambda: not witness.is_running() and len(supervisor.children()) == 2)
        supervisor.terminate()
        terminal.wait("Orstrum run: exit 11")


def test_an_ending_reaches_detached_and_stubborn_processes_and_no_others(project):
    stubborn = f"trap '' TERM; echo $$ > pid; exec {ENDLESS}"
    bare = f"exec -a claude {sys.executable} -c 'import signal; signal.pause()' -p --bare"
    command = f"(setsid sh -c {script(stubborn)} &); until [ -s pid ]; do sleep 0.1; done; {bare}"
    with idle(["bash", "-c", bare]) as bystander:
        done = orstrum("run", "--", "bash", "-c", command, code=5)
        assert bystander.poll() is None
    assert "--bare" in done.stderr
    pid = int((project / "pid").read_text())
    eventually(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie")


def test_a_job_that_finishes_in_wrap_up_or_past_a_subagents_stop_has_its_own_exit_code(project):
    write_policy(project, ceilings={"subagent_usd": 0.5})
    code = "s.prompt(); assert s.step(agent='a', usd=0.4).stop"
    code += "\nassert s.step(usd=0.1, week=95).mode == 'wrap_up'; sys.exit(9)"
    assert "$0.50 of $0.70" in orstrum("run", "--usd", 0.7, "--", *agent(code), code=9).stderr


def test_a_stop_at_the_policys_own_ceiling_counts_and_the_script_goes_on(project):
    write_policy(project, ceilings={"session_usd": 1})
    command = script(*agent("s.prompt(); s.step(usd=0.6)")) + "; echo tidied"
    done = orstrum("run", "--", "sh", "-c", command, code=4)
    assert done.stdout == "tidied\n"
    assert "orstrum allow 5 --session s1, then claude --resume s1" in done.stderr


def test_refused_starts_end_a_command_only_if_no_work_comes_between_them():
    code = """
def start(id, **variables):
    session = Session(id, bridge=False, **variables)
    session.start()
    return session.prompt().stop or session.step(usd=0.3).stop

for number in range(4):
    assert not start(f"works{number}")
    assert start(f"refused{number}", ORSTRUM_POLICY='{"ceilings": {"day_usd": 0.1}}')
print("went on", flush=True)
for number in range(2):
    assert start(f"last{number}", ORSTRUM_POLICY='{"ceilings": {"day_usd": 0.1}}')
os.execvp("tail", ["tail", "-f", "/dev/null"])
"""
    done = orstrum("run", "--", *agent(code), code=4)
    assert done.stdout == "went on\n"
    assert "3 starts were refused" in done.stderr


def test_a_resumed_session_counts_only_what_it_spends_in_the_run(clock):
    session = Session(bridge=False)
    session.start()
    session.prompt()
    session.step(usd=5)
    for _ in range(5):
        session.step(usd=0.3)
    clock.advance(60)
    begin(usd=2)
    assert "run $0.00 of $2.00" in session.start("resume").line
    assert steps_until_stop(session, 0.3) == 6


@contextmanager
def outside_runs():
    with mock.patch.object(runs, "not_ended_before", return_value=[]):
        yield


def test_a_run_counts_nothing_that_its_session_spends_outside_it_meanwhile(clock):
    run = begin(usd=2)
    session = Session(bridge=False)

    def work(origin, usd):
        clock.advance(60)
        session.start(origin)
        assert not session.prompt().stop
        clock.advance(1)
        for _ in range(3):
            assert not session.step(usd=usd).stop
        session.send("SessionEnd")

    with outside_runs():
        work("startup", 1)
    work("resume", 0.1)
    with outside_runs():
        work("resume", 2)
    work("resume", 0.2)
    with database.connect() as db:
        assert runs.spent(db, run) == nanos(0.9)
        assert runs.sessions(db, run) == ["s1"]


def test_a_run_keeps_the_points_and_the_surplus_of_a_session_that_has_left_it(clock):
    run = begin(usd=20)
    session = Session()
    session.start()

    def use(points, usd):
        with database.connect() as db, db.writing():
            StoredLedger(db, "s1", "").add_surplus(nanos(usd), clock.now)
            shares = StoredShares(db, "s1", "")
            shares.draw(0)
            shares.add("s1", points)
            return shares.of(run.scope).points, runs.spent(db, run)

    assert use(2, 1) == (2, nanos(1))
    with outside_runs():
        session.start("resume")
    assert use(4, 3) == (2, nanos(1))
    session.start("resume")
    assert use(8, 5) == (10, nanos(6))


def test_an_outer_run_binds_an_inner_one():
    begin("outer", usd=1)
    begin("inner", usd=50)
    session = Session(bridge=False)
    session.start()
    assert steps_until_stop(session, 0.3) == 3


def test_allow_raises_the_outer_run_where_that_is_what_has_stopped_the_session():
    begin("outer", usd=1)
    begin("inner", usd=50)
    session = Session(bridge=False)
    session.start()
    steps_until_stop(session, 0.3)
    assert "still stopped" in session.command("why")
    assert "now $2.00" in session.command("allow 1")
    assert not session.prompt().stop
    assert steps_until_stop(session, 0.3) == 3


def test_the_receipt_has_what_allow_has_added():
    run = begin(usd=1, week_percent=10)
    session = Session(bridge=False)
    session.start()
    steps_until_stop(session, 0.3)
    session.command("allow 5")
    with database.connect() as db:
        allowed = receipt.close(db, run).allowed
    assert (allowed.usd, allowed.week_percent) == (6, 10)


def test_a_session_beside_a_run_is_free():
    with idle(ENDLESS.split()) as other:
        begin(pid=other.pid, usd=0.1)
        assert "run $" not in Session("beside").start().line
        assert "run $" in Session("detached", ORSTRUM_RUN="r1").start().line


def test_a_session_gets_the_runs_policy_where_its_host_hides_the_variable():
    begin(policy=json.dumps({"ceilings": {"session_usd": 7}}))
    assert "session $0.00 of $7.00" in Session().start().line


@pytest.mark.parametrize(("step_minutes", "heard_minutes_before"), [(1, 15), (10, 30)])
def test_wrap_up_comes_in_time_before_until(clock, step_minutes, heard_minutes_before):
    run = begin(until=time.time() + 2 * HOUR)
    session = Session()
    session.start()
    session.prompt()
    heard = []
    while not (reply := session.step()).stop:
        if reply.mode:
            heard.append((reply.mode, round((run.until - clock.now) / 60), reply.agent))
        clock.advance(60 * step_minutes)
    [(mode, minutes_left, words)] = heard
    assert (mode, minutes_left) == ("wrap_up", heard_minutes_before)
    assert "This run ends at 20:13." in words
    assert "run --until" in reply.stop
    assert "run --until" in session.prompt().stop
    assert "run --until" in orstrum("why").stdout
    orstrum("audit", "verify")


def test_a_week_that_is_never_measured_stops_the_run_and_a_reset_does_not(clock):
    begin(week_percent=50)
    session = Session()
    session.start()
    session.prompt()
    assert not any(session.step(week=10).stop for _ in range(4))
    clock.advance(4 * 24 * HOUR)
    assert not session.prompt().stop
    session.resets["seven_day"] = clock.now + HOUR
    assert not session.step(week=0).stop
    clock.advance(2 * HOUR)
    stops = [session.step().stop for _ in range(3)]
    assert stops[:2] == [None, None]
    assert "--week-percent cannot hold" in stops[2]


@pytest.mark.plants_a_bug
def test_a_stop_that_the_database_cannot_take_still_fails_the_run():
    code = "from unittest import mock\nwith mock.patch('orstrum.engine.live._apply', None):"
    code += " assert s.prompt().stop"
    assert "could not work" in orstrum("run", "--usd", 1, "--", *agent(code), code=4).stderr


def test_a_fault_in_a_limited_run_ends_the_turn(home):
    write(home / ".local/state/orstrum", "a file, where the folder belongs")
    assert not Session("free").prompt().stop
    assert "cannot work" in Session(ORSTRUM_RUN_LIMITED="1").prompt().stop


@pytest.fixture
def idle_claude():
    """Starts processes that pass for Claude Code, in the project, and do nothing."""
    with ExitStack() as stack:

        def start():
            words = ["claude", "-c", "print(flush=True); input()"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = subprocess.Popen(words, executable=os.path.realpath(sys.executable), **pipes)
            stack.enter_context(process)
            stack.callback(process.kill)
            process.stdout.readline()
            return psutil.Process(process.pid)

        yield start


def following(process):
    """A lookout for which this process is a run's agent, whose hooks have not run yet."""
    lookout = Lookout(must_measure=True)
    lookout.check_processes([process], time.time())
    return lookout


def is_blamed_for_a_response(lookout, session):
    session.respond()
    os.utime(session.transcript, (time.time(), time.time()))  # the test's clock, if it has one
    with database.connect() as db:
        return lookout.check_transcripts(db) is not None


def test_a_response_of_the_users_own_session_in_the_same_folder_ends_no_run(idle_claude, clock):
    beside = Session("beside", CLAUDE_PID=str(idle_claude().pid))
    beside.start()
    beside.prompt()
    clock.advance(60)
    lookout = following(idle_claude())
    assert not is_blamed_for_a_response(lookout, beside)
    assert is_blamed_for_a_response(lookout, Session("unhooked"))


def test_a_neighbour_without_hooks_excuses_an_agent_only_while_it_starts(idle_claude, clock):
    idle_claude()
    lookout = following(idle_claude())
    assert not is_blamed_for_a_response(lookout, Session("unhooked"))
    clock.advance(60)
    assert is_blamed_for_a_response(lookout, Session("unhooked"))


def test_an_agent_is_still_followed_after_a_slow_look(idle_claude, clock):
    lookout = following(idle_claude())
    clock.advance(10)
    with database.connect() as db:
        assert lookout.check_transcripts(db) is None
    assert is_blamed_for_a_response(lookout, Session("unhooked"))


@pytest.mark.parametrize(
    ("is_hooked", "child_words", "cause"),
    [
        (True, ["--bare", "-p", "more"], "--bare runs no"),
        (True, ["--bare", "--a-helper"], None),
        (False, ["--bare", "-p", "more"], None),  # the real program behind a wrapper
    ],
)
def test_an_agent_that_another_of_its_host_has_started_is_judged(is_hooked, child_words, cause):
    def process(pid, parent, words):
        facts = {"ppid": parent, "cmdline": ["claude", *words], "cwd": os.getcwd()}
        facts["environ"] = dict(os.environ)
        return mock.Mock(pid=pid, **{f"{name}.return_value": facts[name] for name in facts})

    first = process(10, 1, ["-p", "go"])
    lookout = following(first)
    if is_hooked:
        lookout.note_hooks([10])
    found = lookout.check_processes([first, process(11, 10, child_words)], time.time())
    assert cause in found if cause else found is None


OFF = {"disableAllHooks": True}


@pytest.mark.parametrize(
    ("options", "files", "cause"),
    [
        ([], {}, None),
        (["--settings", '{"model": "opus"}', "--setting-sources=user,project"], {}, None),
        (["--settings", '{"model": "opus"}', "--bare"], {}, "--bare"),
        (["--settings", json.dumps(OFF)], {}, "disableAllHooks in --settings"),
        (["--settings=ci.json"], {"project/ci.json": OFF}, "disableAllHooks in --settings"),
        ([], {"home/.claude/settings.json": OFF}, "Remove it from"),
        ([], {"project/.claude/settings.json": OFF}, "in this project"),
        (["--setting-sources=user"], {"project/.claude/settings.json": OFF}, None),
        ([], {"home/.claude/skills/orstrum/hooks/runtime": "python=/gone"}, "is gone"),
    ],
)
def test_settings_that_keep_the_hooks_from_running_show_beforehand(
    tmp_path, monkeypatch, options, files, cause
):
    monkeypatch.setattr("orstrum.hosts.claude.system.SETTINGS_FILE", tmp_path / "absent")
    write(tmp_path / "home/.claude/skills/orstrum/hooks/runtime", f"python={sys.executable}")
    for name, content in files.items():
        write(tmp_path / name, content)
    launch = launches.recognise(["claude", *options, "-p", "go"])
    found = launches.obstacle(launch, Invocation.current(), must_measure=True)
    assert cause in found if cause else found is None


@pytest.mark.parametrize("file", ["managed-settings.json", "managed-settings.d/plugins.json"])
def test_a_plugin_that_an_administrator_has_enabled_is_not_taken_for_missing(
    tmp_path, monkeypatch, file
):
    monkeypatch.setattr("orstrum.hosts.claude.system.MANAGED", tmp_path / "managed")
    monkeypatch.setattr("orstrum.hosts.claude.system.SETTINGS_FILE", tmp_path / "absent")
    launch = launches.recognise(["claude", "-p", "go"])
    assert "not installed" in launches.obstacle(launch, Invocation.current(), must_measure=True)
    write(tmp_path / "managed" / file, {"enabledPlugins": {"orstrum@orstrum": True}})
    assert launches.obstacle(launch, Invocation.current(), must_measure=True) is None


@pytest.mark.parametrize(
    ("line", "host", "starts_agent"),
    [
        ("claude -p go", "claude", True),
        ("/home/me/.local/share/claude/versions/2.1.358", "claude", True),
        ("claude mcp list", "claude", False),
        ("node --max-old-space-size=9 /usr/bin/gemini --prompt=go", "gemini", True),
        ("node /lib/@openai/codex/bin/codex.js exec go", "codex", True),
        ("codex -p work login", "codex", False),
        ("copilot svc deploy", "copilot", False),
        ("codex help exec", "codex", False),
        ("claude mcp add db docker run -p 80:80", "claude", False),
        ("claude -p -- --help", "claude", True),
        ("claude --version", None, None),
        ("vim claude", None, None),
        ("grep claude -p", None, None),
        ("node build.js claude", None, None),
    ],
)
def test_only_a_command_line_that_surely_starts_an_agent_is_judged(line, host, starts_agent):
    launch = launches.recognise(line.split())
    assert (launch and (launch.host, launch.starts_agent)) == (host and (host, starts_agent))


def test_a_command_line_that_a_title_has_overwritten_is_not_judged():
    assert not launches.recognise(["claude", "", "", ""]).starts_agent


def test_a_session_that_kept_no_transcript_is_not_offered_for_resuming():
    work = "s.prompt(); s.ask(); s.answer(usd=2); s.ask()"
    done = orstrum("run", "--usd", "1", "--", *agent(f"s.bridge = True; {work}"), code=4)
    assert "Stopped" in done.stderr
    assert "Cost $2.00 of $1.00" in " ".join(done.stderr.split())
    assert "resume" not in done.stderr.lower()
    told = Session("next").start().user
    assert "Session s1 in this project was stopped" in told
    assert "resume" not in told
