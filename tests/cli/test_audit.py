import json
import os
import re
import subprocess
import time
import uuid
from datetime import datetime
from pathlib import Path

import pytest

from orstrum.core.model.audit import AuditEvent
from orstrum.queries.verify import verify
from orstrum.store import audit, database, pruning, trail
from tests.support.cli import ORSTRUM, orstrum, status, write_policy
from tests.support.session import DAY, Session

STOP = "type = 'stop' AND inputs NOT LIKE '%held%'"
CONSERVE = "type = 'mode' AND decision = 'conserve'"


def export(*words):
    return [json.loads(line) for line in orstrum("audit", "export", *words).stdout.splitlines()]


def sql(statement, *values):
    with database.connect() as db:
        return db.execute(statement, values).fetchall()


def first(condition):
    return sql(f"SELECT min(seq) FROM audit WHERE {condition}")[0][0]


def rehash():
    """As someone would who knows how the chain is made."""
    previous = b""
    for row in sql("SELECT * FROM audit ORDER BY seq"):
        previous = audit.link(previous, row[:-1])
        sql("UPDATE audit SET hash = ? WHERE seq = ?", previous, row[0])


def complaint():
    return orstrum("audit", "verify", code=1).stderr


def add_events(count, days_ago):
    notes = [AuditEvent("spend", "recorded", "", {"requests": 1}) for _ in range(count)]
    with database.connect() as db, db.writing():
        audit.append(db, notes, policy="", now=time.time() - days_ago * DAY, duration=0)


@pytest.fixture
def session(project):
    """One that changes mode, meets each ceiling, is held, is allowed more and is stopped again."""
    write_policy(
        project, ceilings={"session_usd": 3, "subagent_usd": 1, "tool_usd": {"Web": "10%"}}
    )
    session = Session()
    session.start()
    session.step("Web", {}, usd=0.2, week=63)
    session.attempt("Web")
    for agent in ["a1"] * 3 + [None] * 6:
        session.step(agent=agent, usd=0.3)
    session.prompt()
    session.command("allow 0.5")
    session.prompt()
    session.step(usd=0.4)
    return session


def test_an_untouched_trail_verifies(session):
    events = export()
    shown = orstrum("audit", "verify").stdout
    assert f"sound: {len(events)} events" in shown
    assert f"{sum(event['type'] == 'mode' for event in events)} modes and 6 ceiling" in shown
    assert events[-1]["hash"] in shown


def test_an_empty_trail_verifies_exports_nothing_and_prunes_nothing():
    assert "empty" in orstrum("audit", "verify").stdout
    assert export() == []
    assert "nothing to prune" in orstrum("audit", "prune").stdout


def test_a_change_to_any_column_is_named(session):
    seq = first(CONSERVE)
    for column in trail.Row._fields[1:]:
        [(value,)] = sql(f"SELECT {column} FROM audit WHERE seq = ?", seq)
        sql(f"UPDATE audit SET {column} = 7 WHERE seq = ?", seq)
        assert f"Event {seq} (" in complaint(), column
        sql(f"UPDATE audit SET {column} = ? WHERE seq = ?", value, seq)
    orstrum("audit", "verify")


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        ("DELETE FROM audit WHERE seq = 5", "Event 5 is missing."),
        ("DELETE FROM audit WHERE seq < 4", "Event 1 is missing, and so is each up to 3."),
        ("DELETE FROM audit WHERE seq > 9", "Event 10 is missing"),
        ("DELETE FROM audit", "Event 1 is missing"),
        ("UPDATE audit SET reason = x'ff' WHERE seq = 5", "Event 5 ("),
        ("UPDATE audit SET reason = CAST(x'ff' AS TEXT) WHERE seq = 5", "Event 5 ("),
        ("UPDATE policies SET policy = replace(policy, '50', '70')", "Event 1 (policy"),
        ("DELETE FROM policies", "Event 1 (policy"),
        ("INSERT INTO policies VALUES ('abc', '{}')", "policy abc does not match its hash"),
    ],
)
def test_damage_is_named(session, damage, expected):
    sql(damage)
    assert expected in complaint()


def test_two_events_that_change_places_are_named(session):
    for old, new in ((5, -1), (6, 5), (-1, 6)):
        sql("UPDATE audit SET seq = ? WHERE seq = ?", new, old)
    assert "Event 5 (" in complaint()


def test_a_removed_tail_stays_visible_after_new_events(session):
    sql("DELETE FROM audit WHERE seq > 9")
    session.prompt()
    assert "Event 10 is missing" in complaint()


@pytest.mark.parametrize(
    ("where", "change", "expected"),
    [
        (CONSERVE, "decision = 'normal'", "mode normal, but its inputs and policy give conserve"),
        (CONSERVE, "inputs = json_set(inputs, '$.weeks[0].percent', 9)", "give normal"),
        (CONSERVE, "inputs = json_set(inputs, '$.key', 'week.pace')", "did not set it"),
        (CONSERVE, "inputs = json_set(inputs, '$.allowances[0].ceiling', 2e9)", "under its policy"),
        (CONSERVE, "inputs = '{}'", "does not hold what"),
        (CONSERVE, "policy = ''", "does not hold what"),
        (STOP, "inputs = json_set(inputs, '$.spent', 0)", "stop that its figures do not call"),
        (STOP, "inputs = json_set(inputs, '$.ceiling', 5e8)", "$0.50, under its policy's $1.00"),
        (STOP, "inputs = json_set(inputs, '$.key', 'other')", "its policy does not set"),
        ("type = 'denial'", "inputs = json_set(inputs, '$.spent', 0)", "do not call for"),
        ("type = 'denial'", "inputs = json_set(inputs, '$.ceiling', 1e8)", "policy's $0.30"),
        ("type = 'warning'", "inputs = json_set(inputs, '$.spent', 0)", "do not call for"),
        ("inputs LIKE '%held%'", "session = 'other'", "a stop that was never made"),
    ],
)
def test_a_decision_that_does_not_follow_is_named_though_the_chain_is_whole(
    session, where, change, expected
):
    seq = first(where)
    sql(f"UPDATE audit SET {change} WHERE seq = ?", seq)
    rehash()
    message = complaint()
    assert f"Event {seq} (" in message
    assert expected in message


def test_an_export_has_every_field_in_dollars_and_iso_times(session):
    events = export()
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    stop = next(e for e in events if e["type"] == "stop" and e["agent"] == "a1")
    assert list(stop) == [
        *("seq", "time", "session", "agent", "type", "decision", "reason", "inputs"),
        *("pin", "budget", "duration_ms", "hash"),
    ]
    assert list(stop["pin"]) == ["measured_at", "policy", "prices", "version"]
    assert stop["budget"] == {
        "cost_usd": None,
        "total_usd": 0.9,
        "ceiling_usd": 1,
        "remaining_usd": 0.1,
    }
    assert stop["inputs"]["key"] == "ceilings.subagent_usd"
    assert sum(event["budget"]["cost_usd"] or 0 for event in events) == pytest.approx(3.3)
    mode = next(event for event in events if event["decision"] == "conserve")
    for moment in (mode["time"], mode["pin"]["measured_at"]):
        assert datetime.fromisoformat(moment).timestamp() == pytest.approx(time.time(), abs=120)


def test_an_export_can_be_of_one_session_or_period(clock):
    for id in ("sunday", "monday", "tuesday"):
        Session(id).start()
        clock.advance(DAY)

    def sessions(*words):
        return list(dict.fromkeys(event["session"] for event in export(*words)))

    assert sessions("--session", "mon") == ["monday"]
    assert sessions("--since", "2027-01-04") == ["monday", "tuesday"]
    assert sessions("--until", "2027-01-04") == ["sunday", "monday"]
    assert sessions("--until", "2027-01-04T18:00Z") == ["sunday"]
    assert sessions("--since=2027-01-04T19:00+01:00", "--until=2027-01-04") == ["monday"]


def test_an_export_runs_at_the_prompt(session):
    assert json.loads(session.command("audit export").splitlines()[0])["seq"] == 1


def test_a_closed_pipe_is_quiet():
    add_events(5000, 0)
    done = subprocess.run(f"'{ORSTRUM}' audit export | head -1", shell=True, capture_output=True)
    assert (json.loads(done.stdout)["seq"], done.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("export --since yesterday", "give a date"),
        ("export --since 1d --until 2d", "later than"),
        ("export --session=", "needs the start"),
        ("prune --older-than 90", "such as 12h, 90d"),
        ("prune --before 2027-13-01", "give a date"),
        ("prune --before 2027-01-01 --older-than 1d", "not both"),
    ],
)
def test_bad_options_are_explained(words, expected):
    assert expected in orstrum("audit", *words.split(), code=2).stderr


def test_prune_keeps_90_days_by_default_and_gives_the_space_back():
    add_events(5000, 91)
    add_events(3, 89)
    add_events(2, 100)  # written while the clock was wrong
    size = Path(database.location()).stat().st_size

    assert "Pruned 5,000 events" in orstrum("audit", "prune").stdout

    assert [event["type"] for event in export()] == ["spend"] * 5 + ["prune"]
    assert "6 events, after 5,000 that were pruned" in orstrum("audit", "verify").stdout
    assert Path(database.location()).stat().st_size < size / 2
    assert "nothing to prune" in orstrum("audit", "prune").stdout


def test_prune_leaves_totals_and_ceilings_as_they_were(session):
    def standing():
        report = orstrum("report", "--all", "--json").stdout
        return json.loads(report)["total"], status()["ceilings"]

    before = standing()
    for _ in range(2):
        orstrum("audit", "prune", "--older-than", "0d")
        assert [event["type"] for event in export()] == ["prune"]
        assert standing() == before
        assert "ceilings.session_usd" in session.prompt().stop
        orstrum("audit", "verify")
    assert "Kept the session stopped" in orstrum("why").stdout


def test_prune_refuses_a_trail_that_does_not_verify(session):
    sql("UPDATE audit SET cost = 1 WHERE seq = 3")
    before = export()
    assert "Nothing was pruned" in orstrum("audit", "prune", "--older-than=0d", code=1).stderr
    assert export() == before


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM audit WHERE seq = 11",
        "DELETE FROM audit WHERE type = 'prune'",
        "UPDATE audit SET inputs = json_set(inputs, '$.through', 11) WHERE type = 'prune'",
        "UPDATE audit SET inputs = json_set(inputs, '$.through', 14) WHERE type = 'prune'",
        "UPDATE audit SET inputs = '' WHERE type = 'prune'",
    ],
)
def test_a_prune_is_no_cover_for_other_removals(damage):
    add_events(10, 100)
    add_events(3, 0)
    orstrum("audit", "prune")
    sql(damage)
    assert "Event " in complaint()


def test_hooks_run_and_the_trail_verifies_between_the_deletions_of_a_prune(monkeypatch):
    add_events(3 * trail.PAGE_EVENTS + 1, 100)
    session, pauses = Session(), []

    def meanwhile(seconds):
        assert session.start().mode == "normal"
        with database.connect() as other:
            pauses.append(verify(other).pruned)

    monkeypatch.setattr(time, "sleep", meanwhile)
    with database.connect() as db:
        pruning.prune(db, time.time() - DAY, verify(db).seq, trail.ignore)
    assert pauses == [3 * trail.PAGE_EVENTS + 1] * 3


@pytest.mark.parametrize("policy", [{}, {"ceilings": {"session_usd": 500}}])
def test_the_state_grows_by_under_a_kilobyte_a_step(project, policy):
    def size():
        return sum(file.stat().st_size for file in Path(database.location()).parent.rglob("*"))

    write_policy(project, **policy)
    session, steps = Session(str(uuid.uuid4())), 400
    session.start()
    before = size()
    for step in range(steps):
        session.step(week=step / 5, five_hour=step / 5)
    assert 0 < (size() - before) / steps <= 1024


def test_a_session_known_only_from_its_transcript_can_be_exported():
    Session("before").respond(usd=1)
    orstrum("report")
    assert '"cost_usd":1.0' in orstrum("audit", "export", "--session", "bef").stdout
    assert "ran without Orstrum" in orstrum("why", "--session", "bef", code=1).stderr


def test_a_report_does_not_take_pruned_stops_for_none():
    Session().step(usd=1)
    orstrum("audit", "prune", "--before", "2099-01-01")
    assert "were pruned" in orstrum("report").stdout


def test_an_export_escapes_what_a_terminal_would_act_on():
    Session("s\u009b\u202e").start()
    text = orstrum("audit", "export").stdout
    assert text.isascii()
    assert json.loads(text.splitlines()[0])["session"] == "s\u009b\u202e"


@pytest.mark.parametrize(
    ("command", "label"), [("export", "Exporting"), ("verify", "Verifying"), ("prune", "Verifying")]
)
def test_a_command_that_reads_the_whole_trail_shows_progress_on_a_terminal(session, command, label):
    assert orstrum("audit", command).stderr == ""
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stderr:
        assert label.encode() not in subprocess.check_output(
            [ORSTRUM, "audit", command], stderr=stderr
        )
        os.set_blocking(screen, False)
        assert re.search(f"{label} .* 100%", shown.read(4096).decode())
