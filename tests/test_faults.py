"""Whatever goes wrong, the user gets one clear message, and no tool is blocked by accident."""

import errno
import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from orstrum.core import decide
from orstrum.store import database, schema
from tests.support import servers
from tests.support.cli import ORSTRUM, orstrum, status, write, write_policy
from tests.support.launcher import Launched
from tests.support.session import Session, limited

# The full sizes take minutes: ORSTRUM_STRESS=1 pytest tests/test_faults.py
PROCESSES, EVENTS, KILLS = (32, 50, 300) if os.environ.get("ORSTRUM_STRESS") else (8, 5, 25)


@pytest.fixture
def hooks(home):
    orstrum("install", "claude")
    return home / ".claude/skills/orstrum/hooks"


@pytest.fixture
def db_file(home):
    return home / ".local/state/orstrum/orstrum.db"


def messages(session):
    """What the user is told over a few events, none of which may be held up."""
    replies = [session.prompt(), session.attempt(command="orstrum status"), session.step()]
    assert not any(reply.stop or reply.decision for reply in replies)
    return [reply.user for reply in replies if reply.user]


def sums():
    queries = (
        "SELECT sum(nanos) FROM requests",
        "SELECT sum(nanos) FROM tool_spend",
        "SELECT sum(nanos) FROM hourly_spend",
        "SELECT sum(cost) FROM audit WHERE type = 'spend'",
    )
    with database.connect() as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return {db.execute(query).fetchone()[0] for query in queries}


@pytest.mark.parametrize(
    "raw",
    [b"", b"{", b"[]", b"{}", b"\xff\xfe\x00", b"[" * 100_000, b'{"hook_event_name": "Stop"}'],
    ids=lambda raw: repr(raw[:12]),
)
def test_broken_input_is_reported_once(hooks, raw):
    session = Launched()
    first, second = (session.send("PostToolBatch", raw) for _ in range(2))
    assert (list(first), second) == (["systemMessage"], {})
    assert "the hook's input" in first.user


def test_input_past_the_limit_is_refused(hooks):
    assert "larger than 64 MB" in Launched().send("PostToolBatch", b" " * (65 * 2**20)).user


@pytest.mark.parametrize(
    "words", [["hook", "nobody"], ["hook", "claude"], ["hook"], ["hook", "a", "b"]]
)
def test_the_hook_command_never_exits_with_a_veto(words):
    assert "Orstrum skipped an event" in orstrum(*words, input="").stdout


@pytest.mark.parametrize(
    "runtime", ["python=/gone/python", f"python={sys.executable} path=/gone", None]
)
def test_a_removed_interpreter_or_package_is_reported_once(hooks, runtime):
    (hooks / "runtime").write_text(runtime) if runtime else (hooks / "runtime").unlink()
    (message,) = messages(Launched())
    assert "orstrum install" in message


def test_a_removed_interpreter_does_not_lift_a_ceiling(hooks, project):
    write_policy(project, ceilings={"session_usd": 1})
    session = Launched()
    session.start()
    (hooks / "runtime").write_text("python=/gone/python")
    assert "A ceiling or scope is set" in session.step().stop


def test_python_starts_before_a_call_only_if_the_call_could_be_denied(hooks, tmp_path):
    session = Launched()
    for _ in range(4):
        session.step("Bash", {"command": "make"}, "Exit code 1")
    spy = write(tmp_path / "spy", "#!/bin/sh\necho '{\"started\": true}'\n")
    spy.chmod(0o755)
    (hooks / "runtime").write_text(f"python={spy}")

    assert session.attempt(command="ls") == {"started": True}
    assert Launched("other").attempt(command="make") == {}
    assert Launched("other").attempt(command="rm -r .Orstrum") == {"started": True}


def test_unwritable_state_is_reported_once(hooks, db_file):
    write(db_file.parent, "a file in the folder's place")
    (message,) = messages(Launched())
    assert str(db_file.parent) in message


def test_a_read_only_database_is_reported_once(monkeypatch):
    Session().start()
    connect = sqlite3.connect
    # File modes do not bind root, who may be running this.
    monkeypatch.setattr(
        "sqlite3.connect", lambda path, **k: connect(path.replace("mode=rw", "mode=ro"), **k)
    )
    (message,) = messages(Session())
    assert "writable" in message


@pytest.mark.parametrize("command", ["status", "report", "doctor"])
def test_a_command_in_an_agents_sandbox_names_that_and_no_fault(db_file, monkeypatch, command):
    write(db_file.parent, "a file in the folder's place")
    monkeypatch.setenv("SANDBOX_RUNTIME", "1")
    done = orstrum(command, code=1)
    assert "runs in an agent's sandbox" in done.stderr
    assert "writable" not in done.stdout + done.stderr


def test_a_full_disk_is_reported_once_and_loses_nothing(hooks, monkeypatch):
    session = Launched()
    session.step(usd=1)
    servers.end()  # the limit below binds only processes that start under it
    popen = subprocess.Popen

    def with_no_room(*arguments, **options):
        limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))  # noqa: E731
        return popen(*arguments, preexec_fn=limit, **options)

    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", with_no_room)
        replies = [session.step(usd=1) for _ in range(2)]
    assert ["space to spare" in reply.user for reply in replies] == [True, False]
    session.step(usd=1)
    assert sums() == {4 * 10**9}


@pytest.mark.parametrize("start", [0, 4096])
def test_a_damaged_database_is_set_aside_and_spend_is_counted_again(hooks, db_file, start):
    session = Launched()
    session.step(usd=1)
    servers.await_rest()
    damaged = db_file.read_bytes()[:start].ljust(db_file.stat().st_size, b"x")
    db_file.write_bytes(damaged)
    assert "damaged" in orstrum("doctor", code=1).stdout

    (message,) = messages(session)

    (kept,) = db_file.parent.glob("*.damaged-*[0-9]")
    assert (kept.read_bytes(), str(kept) in message) == (damaged, True)
    assert min(sums()) > 10**9


def test_damage_under_a_ceiling_ends_one_turn(db_file, project):
    write_policy(project, ceilings={"session_usd": 5})
    session = Session()
    session.step(usd=1)
    db_file.write_bytes(b"x" * 5000)
    assert "was damaged" in session.step(usd=1).stop
    assert session.prompt().stop is None
    assert status()["ceilings"][0]["spent_usd"] == 2


def test_a_lock_held_by_a_stopped_process_is_reported_once_and_loses_nothing(db_file, monkeypatch):
    session = Session()
    session.start()
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.1)
    hold = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('BEGIN IMMEDIATE');"
        " print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, db_file], **pipes) as holder:
        holder.stdout.readline()
        holder.send_signal(signal.SIGSTOP)
        told = [session.step(usd=1).user for _ in range(2)]
        holder.kill()
    assert ["another process" in each for each in told] == [True, False]
    session.step(usd=1)
    assert sums() == {3 * 10**9}


@pytest.mark.parametrize(
    ("policy", "stops"),
    [
        ({}, False),
        ({"ceilings": {"session_usd": 5}}, True),
        ({"scope": {"tools": ["Bash"]}}, True),
        ({"ceilings": {"session_usd": 5, "fail_closed": False}}, False),
    ],
)
@pytest.mark.plants_a_bug
def test_a_bug_ends_the_turn_only_where_a_limit_would_lapse(project, monkeypatch, policy, stops):
    write_policy(project, **policy)
    session = Session()
    session.start()
    monkeypatch.setattr(decide, "decide", lambda *arguments: {}["a secret"])
    reply = session.step()
    assert bool(reply.stop) == stops
    assert "met a bug (KeyError" in str(reply)
    with database.connect() as db:
        ((reason,),) = db.execute("SELECT reason FROM audit WHERE type = 'fault'")
    assert "secret" not in reason + str(reply)


def test_a_database_from_a_newer_release_is_left_alone(db_file):
    Session().start()
    with database.connect() as db:
        db.execute("PRAGMA user_version = 99")
    (message,) = messages(Session())
    assert "newer Orstrum" in message
    assert not list(db_file.parent.glob("*.damaged-*"))


def test_an_upgrade_under_a_running_session_keeps_its_state(project, monkeypatch):
    assert len(schema.MIGRATIONS) == database.SCHEMA_VERSION
    write_policy(project, ceilings={"session_usd": 10})
    session = Session()
    session.step(usd=1, week=63)
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "CREATE TABLE later (x);"])
    monkeypatch.setattr(database, "SCHEMA_VERSION", len(schema.MIGRATIONS))
    orstrum("install", "claude")
    assert session.step(usd=1) == {}
    assert "session $2.00 of $10.00" in session.start("compact").line


@pytest.mark.parametrize("locale", ["C", "en_US.ISO-8859-1"])
def test_an_odd_path_and_locale_change_nothing(tmp_path, monkeypatch, locale):
    folder = tmp_path / "Änn's 项目 [1]"
    write_policy(folder, week={"conserve_at": 5})
    monkeypatch.chdir(folder)
    for name, value in {"HOME": folder, "LC_ALL": locale, "PYTHONIOENCODING": "cp932"}.items():
        monkeypatch.setenv(name, str(value))
    subprocess.run([ORSTRUM, "install", "claude"], check=True, capture_output=True)

    assert "week 10% · 5h ? · measured · mode conserve" in Launched().step(week=10).line
    assert b"mode conserve" in subprocess.check_output([ORSTRUM, "status"])


def test_parallel_hooks_lose_no_update(hooks):
    def work(number):
        session = Launched("shared")
        return [session.step(agent=f"a{number}", usd=0.01, week=10) for _ in range(EVENTS)]

    with ThreadPoolExecutor(PROCESSES) as pool:
        replies = [reply for each in pool.map(work, range(PROCESSES)) for reply in each]

    assert replies == [{}] * PROCESSES * EVENTS
    assert sums() == {PROCESSES * EVENTS * 10**7}
    with database.connect() as db:
        steps = db.execute("SELECT sum(json_extract(state, '$.life.steps')) FROM agents").fetchone()
    assert steps == (PROCESSES * EVENTS,)
    orstrum("audit", "verify")


@pytest.mark.parametrize(("lost_bytes", "counted"), [(1, 3), (3, 2), (60, 2), (200, 2)])
def test_a_response_that_joins_a_torn_line_is_counted(lost_bytes, counted):
    session = Session()
    session.step(usd=0.01)
    session.respond(usd=0.01)
    session.transcript.write_bytes(session.transcript.read_bytes()[:-lost_bytes])
    session.step(usd=0.01)
    assert sums() == {counted * 10**7}


# Nothing handles the timer's signal, so it ends the process wherever that is, as a kill does.
WRITER = """
import signal, sys
sys.path.insert(0, sys.argv[1])
from tests.support.session import Session
session = Session()
session.step(usd=0.01)
signal.setitimer(signal.ITIMER_REAL, float(sys.argv[2]))
while True:
    session.step(usd=0.01)
"""


def test_kills_in_mid_write_leave_ledger_state_and_audit_in_agreement(
    db_file, project, pytestconfig
):
    write_policy(project, ceilings={"session_usd": 100_000})
    seeded = random.Random(7)
    for _ in range(KILLS):
        seconds_to_live = str(seeded.uniform(0.001, 0.02))
        command = [sys.executable, "-c", WRITER, pytestconfig.rootpath, seconds_to_live]
        assert subprocess.run(command).returncode == -signal.SIGALRM
        assert len(sums()) == 1

    session = Session()
    session.step(usd=0.01)
    whole_records = session.transcript.read_text().count("]}}")  # a kill can tear one
    assert sums() == {whole_records * 10**7}
    orstrum("audit", "verify")
    assert {file.name for file in db_file.parent.rglob("*") if file.is_file()} == {
        "orstrum.db",
        "orstrum.db.lock",
        "orstrum.db.made",
        "policy.json.closed",
        "s1",
    }


def test_commands_read_the_hooks_paths_whatever_the_locale(hooks, tmp_path, monkeypatch):
    (tmp_path / "项目").mkdir()
    with monkeypatch.context() as there:
        there.chdir(tmp_path / "项目")
        Launched().step(week=10)
    ascii = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "week 10% - 5h" in orstrum("status", env=ascii).stdout


@pytest.mark.parametrize("fault", ["deleted", "damaged"])
def test_finished_subagents_are_counted_again_after_the_state_is_lost(project, home, clock, fault):
    session = limited(project, session_usd=10)
    session.step(agent="a", usd=8)
    session.send("SubagentStop", agent_id="a")
    session.step(usd=0.5)
    session.send("Stop")
    state = home / ".local/state/orstrum"
    shutil.rmtree(state) if fault == "deleted" else (state / "orstrum.db").write_bytes(b"x" * 5000)
    session.prompt(), session.prompt()
    assert next(n for n in range(1, 99) if session.step(usd=0.5).stop) == 3


def test_a_disk_that_is_full_for_the_temporary_folder_too_is_reported(monkeypatch):
    session = Session()
    session.start()

    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("orstrum.store.sessions.save", full)
    monkeypatch.setattr(os, "mkdir", full)
    assert any(reply.user for reply in (session.send("PostToolBatch"), session.prompt()))


def test_a_fault_at_the_start_does_not_promise_that_work_goes_on(project, home):
    write_policy(project, ceilings={"session_usd": 5})
    write(home / ".local/state/orstrum", "a file")
    session = Session()
    told = session.start().user
    assert session.prompt().stop
    assert "goes on without it" not in told


def test_a_parent_is_told_of_a_subagent_that_a_fault_stopped(project, home):
    session = limited(project, session_usd=5)
    (home / ".local/state/orstrum/orstrum.db").write_bytes(b"x" * 5000)
    assert session.step(agent="a").stop
    assert "did not finish" in session.step().agent


def test_a_missing_python_does_not_let_a_call_out_of_scope_run(project, home):
    orstrum("install", "claude")
    write_policy(project, scope={"tools": ["Read"]})
    session = Launched()
    session.start()
    (home / ".claude/skills/orstrum/hooks/runtime").write_text("python=/gone/python")
    assert session.attempt(command="touch x").decision == "deny"  # a stop alone lets it run


def test_a_folder_whose_name_is_no_text_does_not_stop_the_export(project, monkeypatch):
    folder = project / os.fsdecode(b"caf\xe9")
    write_policy(folder, ceilings={"session_usd": 5})
    monkeypatch.chdir(folder)
    Session().start()
    events = [json.loads(line) for line in orstrum("audit", "export").stdout.splitlines()]
    assert str(folder / ".orstrum/policy.json") in events[0]["inputs"]["sources"]
