import csv
import io
import os
import pty
import subprocess
import sys
import time
from contextlib import suppress
from datetime import datetime

import pytest
from rich.cells import cell_len

from benchmarks.history import History
from orstrum.cli.render.layout import compact
from orstrum.queries.groupings import Grouping
from orstrum.store import database, sessions
from tests.support.cli import ORSTRUM, orstrum, write_policy
from tests.support.report import data, flowed, report, usd
from tests.support.session import DAY, HOUR, Session
from tests.support.spend import MILLION, append, response

GROUPS = [*map(str, Grouping)]
FIVE = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "usd")


def line_with(text, word):
    return next(line for line in text.splitlines() if word in line)


def on_terminal(*words):
    """Everything that the program writes to a terminal, by either stream."""
    master, slave = pty.openpty()
    with subprocess.Popen([ORSTRUM, "report", *words], stdout=slave, stderr=slave):
        os.close(slave)
        shown = b""
        with suppress(OSError):  # Linux's way of saying that the other end has closed
            while chunk := os.read(master, 2**16):
                shown += chunk
    os.close(master)
    return shown.decode()


@pytest.mark.parametrize("by", GROUPS)
def test_every_grouping_adds_up_to_the_true_total(by, home):
    made = History(home / ".claude", seed=1).many(1)
    found = data("--all", "--by", by)
    assert {key: found["total"][key] for key in FIVE} == made.total()
    assert {key: sum(row[key] for row in found["rows"]) for key in FIVE} == pytest.approx(
        made.total()
    )
    assert line_with(report("--all", "--by", by), "Total").endswith(f"${made.total()['usd']:.2f}")


@pytest.mark.parametrize(
    ("words", "total"),
    [
        ([], 3),
        (["--since", "24h"], 1),
        (["--since", "2w"], 7),
        (["--since", "2026-12-28"], 3),
        (["--since", "2026-12-29"], 1),
        (["--all"], 15),
    ],
)
def test_the_period_is_the_last_seven_days_unless_another_is_given(words, total, clock):
    for amount, days in ((1, 0.9), (2, 6.5), (4, 7.1), (8, 400)):
        append("s1", response(f"m{amount}", amount * MILLION, at=clock.now - days * DAY))
    assert data(*words)["total"]["usd"] == total


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["--since", "01/02/2027"], "give a date"),
        (["--since", "7"], "24h or 7d"),
        (["--since", "7d", "--all"], "either --since or --all"),
        (["--json", "--csv"], "only one of --json, --csv"),
    ],
)
def test_unclear_options_are_refused_with_advice(words, advice):
    assert advice in flowed(report(*words, code=2))


@pytest.mark.parametrize(
    ("zone", "day", "first", "last"),
    [
        ("Asia/Kathmandu", "2026-11-01", "2026-10-31T18:15", "2026-11-01T18:15"),
        ("America/New_York", "2026-11-01", "2026-11-01T04:00", "2026-11-02T05:00"),
        ("America/New_York", "2026-03-08", "2026-03-08T05:00", "2026-03-09T04:00"),
        ("America/Santiago", "2026-09-06", "2026-09-06T04:00", "2026-09-07T03:00"),  # no midnight
    ],
)
def test_days_are_local_days(zone, day, first, last, monkeypatch):
    monkeypatch.setenv("TZ", zone)
    time.tzset()
    start, end = (datetime.fromisoformat(f"{each}+00:00").timestamp() for each in (first, last))
    for amount, at in ((1, start - 1), (2, start), (4, end - 1), (8, end)):
        append("s1", response(f"m{amount}", amount * MILLION, at=at))
    assert [*usd("--all").values()] == [1, 6, 8]
    assert next(iter(usd("--since", day).items())) == (day, 6)


def test_with_no_history_it_says_so():
    assert "No spend was found since" in report()
    assert "No spend was found in all history" in report("--all", "--by", "tool")
    assert (data()["total"]["usd"], data()["rows"]) == (0, [])


def test_the_overview_shows_who_spent_and_what_was_stopped_and_why(project):
    write_policy(project, ceilings={"session_usd": 1})
    session = Session("night-run")
    session.start()
    session.step("WebSearch", agent="scout", usd=0.25)
    assert session.step(usd=0.6).stop
    shown, [stop] = report(), [each for each in data()["actions"] if each["type"] == "stop"]
    assert shown.startswith("$0.85 since")
    assert "$0.85  █" in line_with(shown, "night-ru project")
    assert "$0.25  █" in line_with(shown, "scout project")
    assert "$0.60  █" in line_with(shown, "Bash")
    assert stop["reason"] in flowed(shown)
    assert "session night-ru" in line_with(shown, "stop  ")


def test_repeats_of_one_warning_are_one_entry_that_names_its_key():
    for number in range(10):
        session = Session(f"s{number}")
        session.start()
        for command in ["pytest"] * 3 + ["make"] * 3:
            session.step(given={"command": command}, result=f"Exit code 1\nError: {command} broke")
    warnings = [each for each in data()["actions"] if each["type"] == "warning"]
    assert [each["times"] for each in warnings] == [2] * 10
    shown = flowed(report())
    assert "20 warnings" in shown
    assert (shown.count("2 times"), shown.count("(loop.repeated_errors)")) == (8, 8)
    assert "2 more" in shown


def test_the_week_is_charted_against_the_projects_thresholds(project, clock):
    write_policy(project, week={"conserve_at": 40, "wrap_up_at": 70})
    Session().start()
    with database.connect() as db:
        account = sessions.load_account(db, id := sessions.load(db, "s1").account)
        for hours, percent in ((49, 20), (48, 35), (24, 60), (0, 85)):
            account.peaks[int(clock.now // HOUR) - hours] = percent
        sessions.save_account(db, id, account)
    shown = report()
    assert line_with(shown, "85%").split() == [*"?????", "35%", "60%", "85%"]
    for label, threshold, columns in (("conserve", "40%", 2), ("wrap_up", "70%", 1)):
        line = line_with(shown, label)
        assert (line.split()[0], line.count("██████")) == (threshold, columns)


def test_a_budget_is_charted_in_dollars_so_far(project, clock):
    write_policy(project, budget={"week_usd": 50})
    for days in (9, 2, 0.1):
        append("s1", response(f"m{days}", 15 * MILLION, at=clock.now - days * DAY))
    shown = report("--all")
    assert "budget of $50.00" in shown
    assert line_with(shown, "$30").split() == [*["$0.00"] * 5, "$15", "$15", "$30"]
    assert line_with(shown, "conserve").count("██████") == 1


def test_an_assumed_price_is_marked():
    append("s1", response("m1", 0, MILLION, model="claude-opus-9"), response("m2", MILLION))
    shown = report("--by", "model")
    assert "$20.00* " in line_with(shown, "claude-opus-9")
    assert "$1.00  " in line_with(shown, "claude-haiku")
    assert "* The price of claude-opus-9 is assumed" in shown
    assert (data()["assumed_models"], data()["total"]["assumed_usd"]) == (["claude-opus-9"], 20)


def test_a_higher_figure_from_the_host_is_shown_beside_the_ledgers_and_never_added():
    session = Session()
    session.start()
    session.step(usd=9)
    session.redraw()
    with database.connect() as db:
        stored = sessions.load(db, "s1")
        stored.state.spend.host_nanos = 10 * 10**9
        sessions.save(db, stored)
    assert "$10.00 against $9.00 for session s1" in flowed(report())
    assert data()["total"]["usd"] == 9
    assert data()["higher_host_figures"] == [{"session": "s1", "host_usd": 10, "usd": 9}]


def test_a_session_with_no_transcript_is_not_shown_as_free(project):
    write_policy(project, ceilings={"session_usd": 5})
    session = Session(bridge=False)
    session.start()
    for number in range(5):
        call = {"tool_name": "Bash", "tool_input": {"command": f"echo {number}"}}
        session.send("PostToolBatch", tool_calls=[call])
    assert "not measured in session s1" in flowed(report())
    assert data()["unmeasured_sessions"] == ["s1"]


def test_what_was_skipped_is_said_every_time():
    append("s1", response("m1", MILLION), b"oops\n\xff\n", response("m2", MILLION), b'{"type":')
    for _ in range(2):
        assert "Skipped 2 unreadable lines and 1 unfinished last line." in report()
        assert data()["skipped"] == {"lines": 2, "cut_lines": 1, "files": []}
    assert data()["total"]["usd"] == 2
    assert "Skipped 2" in orstrum("report", "--csv").stderr


@pytest.mark.parametrize("by", [None, *GROUPS])
def test_foreign_names_stay_text_and_fit_80_columns(by):
    for name in ("\x1b[31m\x9b\x07\u202e", "[bold]x[/]", "漢字" * 60, "long" * 60):
        fields = dict.fromkeys(("model", "cwd", "sessionId", "agentId"), name)
        append("s1", response(name, 10**9, tools=[name], **fields))
    shown = report(*(["--by", by] if by else []))
    assert shown.replace("\n", "").isprintable()
    assert "[bold]x[/]" in shown
    assert max(map(cell_len, shown.splitlines())) <= 80


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("\t=1\r\x1b[2J", "?=1??[2J"),
        ("a;=1", "a;'=1"),
        ('a, "b"', 'a, "b"'),
    ],
)
def test_no_csv_cell_is_a_formula(name, cell):
    append("s1", response("m1", 3, tools=[name]))
    [row] = csv.DictReader(io.StringIO(report("--csv", "--by", "tool")))
    assert (row["key"], row["input_tokens"], row["usd"]) == (cell, "3", "0.000003000")


def test_sessions_that_start_alike_can_be_told_apart():
    ids = ["0199aaaa-1111-x", "0199aaaa-1122-x", "0199aaaa-2222-x", "0199bbbb-3333-x"]
    append("s1", *(response(id, MILLION, sessionId=id) for id in ids))
    shown = [line.split()[0] for line in report("--by", "session").splitlines() if "work" in line]
    assert shown == ["0199aaaa-111", "0199aaaa-112", "0199aaaa-2", "0199bbbb"]


def test_a_terminal_that_is_not_utf_8_gets_ascii(project, monkeypatch):
    write_policy(project, budget={"week_usd": 2})
    append("s1", response("m1", 1_234_567))
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    shown = orstrum("report").stdout
    assert shown.isascii()
    assert "####" in shown
    assert "?" not in shown


def test_progress_is_shown_only_on_a_terminal_and_only_for_real_work(home, monkeypatch):
    session = History(home / ".claude", seed=2).single(17)
    assert "Reading history █" in on_terminal()
    session.write()
    repeat = on_terminal()
    assert ("Reading history" in repeat, "\x1b[" in repeat) == (False, True)
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in on_terminal()
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "fresh"))
    assert orstrum("report").stderr == ""


@pytest.mark.parametrize(
    ("count", "shown"),
    [
        (0, "0"),
        (999, "999"),
        (1000, "1.0K"),
        (99_960, "100K"),
        (999_600, "1.0M"),
        (10**10, "10.0B"),
    ],
)
def test_counts_fit_five_characters(count, shown):
    assert compact(count) == shown


def test_a_damaged_row_of_state_costs_no_spend():
    Session().step(usd=1, week=20)
    with database.connect() as db:
        assert db.execute("UPDATE accounts SET state = '{\"peaks'").rowcount
    assert "$1.00 since" in report()


def test_a_report_loads_nothing_that_only_sessions_or_other_commands_need(monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    loaded = {line.split("|")[-1].strip() for line in orstrum("report").stderr.splitlines()}
    assert "orstrum.queries.report" in loaded
    assert not loaded & {"orstrum.core.detectors", "orstrum.core.state", "psycopg", "rich.console"}


def test_an_empty_period_says_when_the_last_spend_was():
    append("s1", response("m1", MILLION, at="2020-03-04T12:00:00Z"))
    assert "The last before that was on Wed 4 Mar 2020" in flowed(report())
    assert "The last before" not in flowed(report("--host", "codex"))


def test_subagents_without_ids_are_called_unnamed():
    append("s1", response("m1", MILLION, isSidechain=True))
    assert line_with(report("--by", "agent"), "work").startswith("(unnamed) work")


def test_no_reader_is_loaded_for_a_host_that_is_absent():
    append("s1", response("m1", MILLION))
    words = ("-v", "-m", "orstrum", "report")
    loaded = orstrum(*words, program=sys.executable).stderr
    assert "orstrum.hosts.claude.transcripts" in loaded
    assert "orstrum.hosts.codex.transcripts" not in loaded
