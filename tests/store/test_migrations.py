"""What an earlier release stored opens whole, even under a running session."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from orstrum.store import database, schema
from tests.support.cli import orstrum, write
from tests.support.messages_api import MODEL
from tests.support.session import Session
from tests.support.spend import usd


@pytest.fixture(autouse=True)
def version_1(clock):
    """The rows hold a week that has yet to reset by the test's clock."""
    Path(database.location()).parent.mkdir(parents=True)
    rows = Path(__file__).with_name("version_1.sql").read_text()
    with closing(sqlite3.connect(database.location())) as db:
        db.executescript(f"{schema.MIGRATIONS[0]} {rows} PRAGMA user_version = 1")


def test_its_session_goes_on_under_its_ceiling_and_its_trail_verifies():
    session = Session()
    assert session.step("Bash", {"command": "make"}, "Exit code 2\nError: x", usd=1) == {}
    assert "session $3.00 of $10.00" in session.start("compact").line
    assert "is sound" in orstrum("audit", "verify").stdout


def test_its_spend_is_kept_and_can_be_repriced(home):
    assert usd("agent") == {"main": 1.5, "a": 0.5}
    prices = {"models": {MODEL: {"input": 0, "output": 2}}}
    write(home / ".config/orstrum/policy.json", {"prices": prices})
    Session().start("resume")
    assert usd("agent") == {"main": 0.15, "a": 0.05}
