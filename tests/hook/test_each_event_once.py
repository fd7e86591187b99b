"""A crash or a lost reply loses no event, and counts none twice."""

import itertools
import os
import shutil
import signal
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from orstrum import paths
from orstrum.core.model.verdict import Verdict
from orstrum.hook import fallback
from orstrum.store import database, receipts
from orstrum.store.pool import Pool
from tests.support import entry, servers
from tests.support.cli import write_policy
from tests.support.session import Session

EVIDENCE = "make secret-target"
FAILURE = ("Bash", {"command": EVIDENCE}, "Exit code 2\nError: no such table: users")
# Between two of these calls, a server changes nothing that another process can see.
EFFECTS = ("recv", "execute", "executemany", "commit", "replace", "sendall", "close")


def fail(session):
    """What the agent hears after a failing step, apart from the line."""
    heard = session.step(*FAILURE, usd=1).agent
    return [line for line in heard.splitlines() if not line.startswith("Orstrum budget")]


def dump():
    with closing(sqlite3.connect(database.location())) as db:
        return list(db.iterdump())


def die_at(point):
    effects = itertools.count()

    def watch(frame, event, function):
        if event == "c_call" and function.__name__ in EFFECTS and next(effects) == point:
            os.kill(os.getpid(), signal.SIGKILL)

    threading.setprofile(watch)


def test_a_server_that_is_killed_at_any_point_counts_the_event_once(through_server, monkeypatch):
    def fail_here(session):
        with monkeypatch.context() as here:
            here.setattr(entry, "deliver", fallback.run)
            return fail(session)

    control = Session("control")
    expected = [fail_here(control) for _ in range(4)]
    assert [bool(each) for each in expected[:3]] == [False, False, True]
    assert EVIDENCE in expected[2][0]

    for point in itertools.count():
        session = Session(f"s{point}")
        heard = [fail_here(session), fail_here(session)]
        through_server.prepare = lambda point=point: die_at(point)
        through_server.handed_back.clear()
        heard.append(fail(session))
        survived = not through_server.handed_back
        servers.end()
        heard.append(fail_here(session))
        assert heard == expected, point
        assert servers.recorded_usd() == 4 * (point + 2)
        if survived:
            break
    assert point > 10


@pytest.mark.parametrize("ceiling", [100, 2.5], ids=["warning", "stop"])
def test_a_repeat_changes_nothing_and_gets_the_same_reply(project, monkeypatch, ceiling):
    def twice(host, role, event_id, data):
        first = fallback.run(host, role, event_id, data)
        before = dump()
        assert fallback.run(host, role, event_id, data) == first
        assert dump() == before
        return first

    monkeypatch.setattr(entry, "deliver", twice)
    write_policy(project, ceilings={"session_usd": ceiling})
    session = Session(bridge=False)
    session.start()
    replies = [session.step(*FAILURE, usd=1) for _ in range(3)]
    assert replies[-1].stop if ceiling < 3 else EVIDENCE in replies[-1].agent


def test_a_receipt_holds_no_evidence_and_only_the_latest_are_kept(monkeypatch):
    monkeypatch.setattr(receipts, "KEPT", 2)
    session = Session()
    assert EVIDENCE in [fail(session) for _ in range(3)][-1][0]
    assert not any(b"secret" in file.read_bytes() for file in Path(paths.state_dir()).glob("*.db*"))
    assert sum('INTO "receipts"' in line for line in dump()) == 2


@pytest.mark.parametrize("harm", ["deleted", "overwritten", "replaced"])
def test_a_kept_connection_hides_no_harm_to_the_database(through_server, harm):
    session = Session()
    session.step(usd=1)
    session.step(usd=1)
    file = Path(database.location())
    if harm == "overwritten":
        file.write_bytes(b"no database" * 10_000)
    else:
        for part in file.parent.glob("orstrum.db*" if harm == "replaced" else "orstrum.db"):
            part.unlink()
    if harm == "replaced":
        database.connect().close()
    session.step(usd=1)
    session.step(usd=1)
    assert servers.recorded_usd() == 4


def test_connections_are_kept_again_after_a_checkpoint():
    def lend():
        with pool.connect() as db, db.writing():
            receipts.save(db, os.urandom(8).hex(), Verdict())
        return db

    pool = Pool()
    first = lend()
    assert lend() is first
    first.execute("PRAGMA wal_checkpoint")
    os.utime(database.location())
    second = lend()
    assert lend() is second
    pool.close()


def test_between_turns_the_database_is_one_whole_file(through_server, tmp_path):
    Session().step(usd=1)
    servers.await_rest()
    with closing(sqlite3.connect(shutil.copy(database.location(), tmp_path))) as copy:
        assert copy.execute("SELECT count(*) FROM requests").fetchone()[0] == 1
