import json
import os
import signal
import subprocess
import time
from functools import partial
from unittest import mock

import pytest
from filelock import FileLock

from benchmarks.history import History
from orstrum.core.model.policy import Prices
from orstrum.engine import backlogs, history
from orstrum.errors import OrstrumError
from orstrum.hosts.claude import transcripts
from orstrum.invocation import Invocation
from orstrum.posix import workers
from orstrum.store import database, reviews, throttle
from tests.support.cli import ORSTRUM
from tests.support.session import DAY, Session
from tests.support.spend import MILLION, append, encoded, response, rows, usd


@pytest.fixture
def large(monkeypatch):
    """Treat any history as one that needs workers, and read each file in many pieces."""
    monkeypatch.setattr(history, "LARGE_BYTES", 1)
    monkeypatch.setattr(history, "PIECE_BYTES", 50_000)


def assert_exact(made):
    found = {session: [*sums[:4], sums.nanos / 1e9] for session, sums in rows().items()}
    assert found == {session: [*made.total(session).values()] for session in made.sessions}


@pytest.mark.parametrize("seed", range(3))
def test_each_session_of_a_history_gets_its_true_totals(seed, home):
    assert_exact(History(home / ".claude", seed).many(4))


@pytest.mark.parametrize("seed", range(3, 6))
def test_workers_give_the_same_totals(seed, home, large):
    assert_exact(History(home / ".claude", seed).many(4))


def test_a_large_import_reviews_as_it_goes_and_each_agent_once(home, large, monkeypatch):
    made = History(home / ".claude", seed=8)
    made.single(2)
    made.single(2)
    monkeypatch.setattr(history, "ROWS_PER_FILE", 1000)  # a session takes several transactions
    turns = mock.Mock(wraps=reviews.turns)
    monkeypatch.setattr(reviews, "turns", turns)
    with database.connect() as db:
        history.update_all(db)
        assert turns.called
        history.reviews.update(db, Prices())
        assert turns.call_count == 2
        found = db.execute("SELECT * FROM avoidable").fetchall()
        db.execute("UPDATE reviews SET changes_seen = 0")
        history.reviews.update(db, Prices())
        assert found
        assert db.execute("SELECT * FROM avoidable").fetchall() == found


def test_what_live_hooks_have_seen_is_not_counted_again(home):
    made = History(home / ".claude", seed=6).many(3)
    for path in made.transcripts[::2]:
        whole = path.read_bytes()
        path.write_bytes(whole[: len(whole) // 2])
        session = Session(path.stem)
        session.transcript = path
        session.start("resume")
        path.write_bytes(whole)
    assert 0 < sum(usd(update=False).values()) < made.total()["usd"]
    assert_exact(made)


def test_only_what_is_new_is_read(monkeypatch):
    append("s1", response("m1", MILLION))
    size = append("s2", response("m2", MILLION, sessionId="s2")).stat().st_size
    rows()
    path, read, starts = append("s2", response("m3", MILLION, sessionId="s2")), transcripts.read, []
    monkeypatch.setattr(transcripts, "read", lambda e: (starts.append((e.path, e.start)), read(e)))
    assert usd() == {"s1": 1, "s2": 2}
    assert starts == [(str(path), size)]


def test_with_nothing_new_an_import_needs_no_lock(monkeypatch):
    append("s1", response("m1", MILLION), b'{"cut')
    history.main()
    with database.connect() as other, other.writing():
        statements = []
        open_file = database.open_file

        def traced(file):
            db = open_file(file)
            db.set_trace_callback(statements.append)
            return db

        monkeypatch.setattr(database, "open_file", traced)
        history.main()
    assert statements
    assert "BEGIN IMMEDIATE" not in statements


def test_totals_outlive_their_transcript():
    path = append("s1", response("m1", 4 * MILLION))
    rows()
    path.unlink()
    assert usd() == {"s1": 4}


@pytest.mark.parametrize(("original", "fork"), ["ab", "ba"])
def test_a_fork_that_does_not_say_when_it_began_is_known_as_the_longer(original, fork):
    at = time.time() - 600
    append(fork, response("m1", 2 * MILLION, at=at, sessionId=fork))
    append(fork, response("m2", MILLION, sessionId=fork))
    append(original, response("m1", 2 * MILLION, at=at, sessionId=original))
    assert usd() == {original: 2, fork: 1}


def test_a_sessions_project_is_where_it_started():
    at = time.time() - 600
    append("s1/subagents/agent-a", response("m3", MILLION, at=at, cwd="/worktree", agentId="a"))
    append(
        "s1", response("m1", MILLION, at=at, cwd="/app"), response("m2", MILLION, cwd="/app/src")
    )
    assert usd("project") == {"/app": 3}


def test_a_line_without_session_or_time_takes_those_of_its_file():
    path = append("named", response("m1", MILLION, sessionId=None, at="never"))
    os.utime(path, (1_790_000_000, 1_790_000_000))
    assert (usd(), usd("day")) == ({"named": 1}, {"2026-09-21": 1})


def test_the_job_for_budgets_and_periods_reads_only_the_last_month():
    at = time.time() - 33 * DAY
    os.utime(append("old", response("m1", MILLION, at=at, sessionId="old")), (at, at))
    append("s1", response("m2", MILLION))
    history.main()
    assert usd(update=False) == {"s1": 1}
    assert usd() == {"s1": 1, "old": 1}


def test_the_job_for_a_fork_leaves_out_what_came_before_it():
    forked = time.time() - 300
    path = append("s1", response("m1", 2 * MILLION, at=forked - 1), response("m2", MILLION))
    append("other", response("m3", MILLION, sessionId="other"))
    history.main("claude", str(forked), str(path))
    assert usd(update=False) == {"s1": 1}


def test_an_unreadable_file_is_named_and_tried_again(monkeypatch, large):
    append("s1", response("m1", MILLION))
    locked, read = str(append("s2", response("m2", MILLION, sessionId="s2"))), transcripts.read

    def refusing(extract):  # permissions would not stop a test that runs as root
        if extract.path == locked:
            raise PermissionError(13, "Permission denied")
        read(extract)

    with monkeypatch.context() as patch, database.connect() as db:
        patch.setattr(transcripts, "read", refusing)
        assert history.update_all(db).files == {locked: "Permission denied"}
    assert usd(update=False) == {"s1": 1}
    assert usd() == {"s1": 1, "s2": 1}


def test_an_interrupted_import_leaves_sound_books_and_carries_on(home, large, monkeypatch):
    made = History(home / ".claude", seed=7)
    made.single(1)
    monkeypatch.setattr(history, "ROWS_PER_FILE", 1000)  # two pieces to a transaction

    def interrupt(share):
        if share > 0.5:
            raise KeyboardInterrupt

    with database.connect() as db, pytest.raises(KeyboardInterrupt):
        history.update_all(db, progress=interrupt)
    assert 0 < sum(usd(update=False).values()) < made.total()["usd"]
    assert_exact(made)


def test_an_import_that_hangs_holds_another_up_only_for_a_while(large, monkeypatch):
    monkeypatch.setattr(history, "TURN_SECONDS", 0.1)
    database.connect().close()
    append("s1", response("m1", MILLION))
    with FileLock(database.location() + ".import"):
        assert usd() == {"s1": 1}


def test_an_import_gives_way_once_a_hook_has_written():
    with database.connect() as db:
        pace = history.Pace(db)
        alone = pace.rows
        with pace.writing():
            db.execute("INSERT INTO policies VALUES ('its own', '')")
        assert pace.rows == alone
        Session().start()
        with mock.patch("orstrum.store.throttle.time") as clock:
            clock.perf_counter.return_value = pace.rested_at
            with pace.writing():
                clock.perf_counter.return_value += 1
            with pace.writing():
                (rest_seconds,) = clock.sleep.call_args.args
        assert rest_seconds > 1
        assert pace.rows < alone / 5


def test_the_log_grows_with_an_import_until_a_hook_writes():
    def log_pages_after(pages):
        with pace.writing():
            db.execute("INSERT INTO receipts VALUES ('', zeroblob(?))", (pages * page_bytes,))
        return db.execute("PRAGMA wal_autocheckpoint").fetchone()[0]

    with database.connect() as db:
        (page_bytes,) = db.execute("PRAGMA page_size").fetchone()
        pace = history.Pace(db)
        assert log_pages_after(10) == throttle.ALONE.log_pages
        assert log_pages_after(throttle.ALONE.log_pages) > throttle.ALONE.log_pages
        Session().start()
        assert log_pages_after(10) == throttle.BESIDE_HOOKS.log_pages


def test_an_import_that_has_waited_for_another_reads_only_what_that_one_has_left():
    for name in ("s1", "s2"):
        append(name, response(f"{name} first", MILLION))
    with database.connect() as db:
        surveyed = backlogs.survey(db, Invocation.current()).backlogs
        assert backlogs.still_due(db, surveyed) == surveyed
        history.update_all(db)
        path = append("s2", more := encoded(response("s2 second", MILLION)))
        (rest,) = backlogs.still_due(db, surveyed)
    assert (rest.transcript.path, rest.unread) == (str(path), len(more))


def test_a_transcript_whose_archive_has_dated_it_before_1970_is_read():
    os.utime(append("s1", response("m1", MILLION)), (-3600, -3600))
    assert usd() == {"s1": 1}


def test_a_job_runs_meanwhile_in_another_process():
    with workers.meanwhile(os.getpid) as result:
        assert result() != os.getpid()


def test_a_report_works_where_its_supervisor_ignores_sigchld():
    append("s1", response("m1", MILLION))
    ignore = partial(signal.signal, signal.SIGCHLD, signal.SIG_IGN)
    printed = subprocess.check_output([ORSTRUM, "report", "--all", "--json"], preexec_fn=ignore)
    assert json.loads(printed)["total"]["usd"] == 1


def test_a_job_that_fails_meanwhile_raises_with_its_own_traceback():
    def divide():
        return 1 / 0

    with pytest.raises(ZeroDivisionError) as raised, workers.meanwhile(divide) as result:
        result()
    assert raised.traceback[-1].name == "divide"


def test_workers_keep_the_order_of_their_jobs():
    with workers.results(lambda job: iter(range(job)), [3, 0, 1, 2]) as results:
        assert list(results) == [0, 1, 2, 0, 0, 1]


def test_more_jobs_than_tickets_are_each_done_once():
    jobs = range(2 * workers.TICKETS + 1)
    with workers.results(lambda job: iter([job]), jobs) as results:
        assert list(results) == list(jobs)


@pytest.mark.parametrize(
    ("work", "error"),
    [
        (lambda job: 1 / 0, ZeroDivisionError),
        (lambda job: os.kill(os.getpid(), signal.SIGKILL), OrstrumError),
    ],
)
def test_a_workers_failure_is_never_taken_for_the_end(work, error):
    with pytest.raises(error), workers.results(work, [1]) as results:
        list(results)


def test_twenty_racing_hooks_count_one_new_line_once():
    session = Session()
    session.start()
    append("s1", response("m1", MILLION))
    event = {"hook_event_name": "PostToolBatch", "session_id": "s1", "tool_calls": []}
    event |= {"transcript_path": str(session.transcript), "cwd": os.getcwd()}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    hooks = [subprocess.Popen([ORSTRUM, "hook", "claude"], **pipes) for _ in range(20)]
    for hook in hooks:
        hook.stdin.write(json.dumps(event).encode())
    for hook in hooks:
        hook.stdin.close()
    assert [hook.wait(60) for hook in hooks] == [0] * 20
    assert usd(update=False) == {"s1": 1}
    with database.connect() as db:
        query = "SELECT type, count(*) FROM audit WHERE type IN ('spend', 'fault') GROUP BY 1"
        assert db.execute(query).fetchall() == [("spend", 1)]


@pytest.mark.parametrize("folder", [".claude/projects/locked", ".gemini/tmp"])
def test_a_folder_that_cannot_be_listed_is_named_and_loses_only_itself(home, folder, monkeypatch):
    append("s1", response("m1", MILLION))
    (home / folder).mkdir(parents=True)
    scandir = os.scandir

    def refusing(path):
        if path == str(home / folder):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    with monkeypatch.context() as patch, database.connect() as db:
        patch.setattr(os, "scandir", refusing)
        assert history.update_all(db).files == {str(home / folder): "Permission denied"}
    assert usd(update=False) == {"s1": 1}
