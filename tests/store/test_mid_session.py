"""Sessions that were running under release 0.2.0 go on from where they were."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from orstrum.store import database, salvage, schema
from tests.support.cli import orstrum, status
from tests.support.session import Session
from tests.support.spend import usd


@pytest.fixture(autouse=True, params=["whole", "without its header"])
def upgraded(request, home, clock):
    lines = Path(__file__).with_name("mid_session.sql").read_text().splitlines()
    moved = [  # the audit trail's hashes cover its text
        line if '"audit"' in line else line.replace("/tmp/old-home", str(home)) for line in lines
    ]
    Path(database.location()).parent.mkdir(parents=True)
    with closing(sqlite3.connect(database.location())) as db:
        db.executescript("\n".join([*schema.MIGRATIONS[:2], *moved, "PRAGMA user_version = 2"]))
    clock.advance(10)
    if request.param != "whole":
        with Path(database.location()).open("r+b") as file:
            file.write(bytes(512))
        assert "was damaged" in salvage.repair()


def test_spend_and_the_trail_are_whole():
    assert {session: usd()[session] for session in ("stopped", "limited", "off")} == {
        "stopped": 1.8,
        "limited": 1.8,
        "off": 1,
    }
    assert "is sound" in orstrum("audit", "verify").stdout
    assert "Stopped the session at its ceiling" in orstrum("why", "--session", "stopped").stdout


def test_a_stop_holds_at_the_ceiling_that_allow_had_raised():
    session = Session("stopped", bridge=False)
    orstrum("status", "--session", "stopped", "--check", code=4)
    assert "$1.80 of $2.00 is spent" in session.prompt().stop
    assert "now $3.00" in session.command("allow 1")
    assert session.prompt().stop is None
    assert "is sound" in orstrum("audit", "verify").stdout


def test_what_allow_let_in_stays_let_in():
    session = Session("limited", bridge=False)
    assert [session.attempt("Read", file_path=path).decision for path in ("/notes", "/other")] == [
        None,
        "deny",
    ]
    assert session.attempt("WebFetch").decision is None
    session.step("WebFetch", {"url": "next"}, usd=0.3)
    assert "$1.20 of $1.30 is spent" in str(session.attempt("WebFetch"))


def test_a_parent_still_hears_why_its_subagent_was_stopped():
    assert "Subagent a did not finish" in Session("limited", bridge=False).step().agent


def test_a_loop_denial_is_still_in_force():
    session = Session("looping")
    assert [session.attempt(command=each).decision for each in ("make", "ls")] == ["deny", None]


def test_a_pause_keeps_its_figures_and_its_count_of_steps(home):
    session = Session("paused", CLAUDE_CONFIG_DIR=str(home / "plan"))
    first, second = session.step(), session.step()
    assert first == {}
    assert "the 5-hour window is at 95%" in second.stop


def test_no_share_of_the_week_is_made_up_for_earlier_work():
    status("--session", "paused")
    rows = json.loads(orstrum("report", "--all", "--json", "--by", "session").stdout)["rows"]
    assert {row["week_percent"] for row in rows} == {None}


def test_off_and_the_hosts_own_total_are_kept():
    session = Session("off")
    assert session.step(usd=0.1, week=63) == {}
    session.command("on")
    assert "session $3.00 of $5.00" in session.prompt().line
