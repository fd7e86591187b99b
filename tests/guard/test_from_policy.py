"""A guard as one more session on the machine."""

import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from orstrum.engine import live
from orstrum.errors import OrstrumError
from orstrum.guard import CeilingReached, Guard, adapter
from orstrum.store import database
from orstrum.store.book import StoredBook
from tests.support import guards
from tests.support.cli import orstrum, status, write, write_policy
from tests.support.messages_api import MODEL, THIRTY_CENTS
from tests.support.session import Session


@pytest.fixture(autouse=True)
def noon(home, monkeypatch):
    monkeypatch.setenv("TZ", guards.zone_at_noon())


@pytest.fixture
def from_policy(project):
    made = []

    def make(**sections):
        if sections:
            write_policy(project, **sections)
        made.append(Guard.from_policy())
        return made[-1]

    yield make
    for guard in made:
        guard.close()


def spend_all(guard, agent="a", tool="search"):
    """Make $0.30 calls until one is refused, and return that refusal."""
    with pytest.raises(CeilingReached) as raised:
        for _ in range(20):
            guard.check(agent, tool, 0.3)
            guard.record(agent, tool, MODEL, THIRTY_CENTS)
    return raised.value


def report(by):
    rows = json.loads(orstrum("report", "--json", "--by", by).stdout)["rows"]
    return {row["key"]: row["usd"] for row in rows}


def test_four_processes_share_one_day(project):
    write_policy(project, ceilings={"day_usd": 10})
    with guards.spenders(4) as spenders:
        spenders.start()
        assert spenders.finish() == ({"day_usd"}, 9.9)
    assert report("host") == {"python": 9.9}
    orstrum("audit", "verify")


@pytest.mark.parametrize(
    ("ceilings", "key"),
    [
        ({"session_usd": 1}, "session_usd"),
        ({"subagent_usd": 1}, "subagent_usd"),
        ({"tool_usd": {"sea*": 1}}, "tool_usd"),
        ({"project": {"week_usd": 1}}, "project.week_usd"),
    ],
)
def test_each_ceiling_holds_is_on_record_and_can_be_raised(from_policy, ceilings, key):
    guard = from_policy(ceilings=ceilings)
    refusal = spend_all(guard)
    assert (refusal.blocked.key, guard.spent_usd("a", "search")) == (key, 0.9)
    assert "orstrum allow 5" in str(refusal)
    assert not guard.can_call("a", "search")
    assert f"ceilings.{key}" in orstrum("why").stdout
    orstrum("allow", "0.5")
    spend_all(guard)
    assert guard.spent_usd() == 1.5
    assert report("tool") == {"search": 1.5}
    orstrum("audit", "verify")


def shown(*words, **options):
    done = orstrum(*words, **options)
    return " ".join((done.stdout + done.stderr).split())


def test_nobody_is_told_to_send_a_program_a_prompt(from_policy):
    spend_all(from_policy(ceilings={"session_usd": 1}))
    assert "Refused a call at the session ceiling" in shown("why")
    assert "prompt" not in shown("why") + shown("allow", "1")


def test_allow_adds_nothing_to_a_program_that_has_ended(from_policy):
    guard = from_policy(ceilings={"session_usd": 1})
    spend_all(guard)
    guard.close()
    assert "The program has ended" in shown("why")
    assert "raise ceilings.session_usd in the policy" in shown("allow", "5", code=1)

    session = Session()
    session.start()
    assert f"Session {session.id}: Added $5.00" in shown("allow", "5")


def test_allow_still_raises_a_day_at_which_a_program_has_ended(from_policy):
    guard = from_policy(ceilings={"day_usd": 1})
    spend_all(guard)
    guard.close()
    orstrum("allow", "1")
    assert from_policy().can_call("a", "search", 1)


@pytest.mark.parametrize("ceilings", [{"day_usd": 1}, {"tool_usd": {"*": 1}}])
def test_why_names_the_holds_that_kept_a_call_out(from_policy, ceilings):
    guard = from_policy(ceilings=ceilings)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(guard.check, "a", "search", 0.8).result()
    assert not guard.can_call("a", "search", 0.3)
    assert "$0.80 was held for" in shown("why")
    assert "start a subagent" not in shown("why")


def test_the_report_shows_an_agents_whole_name(from_policy):
    from_policy().record("research-lead", "search", MODEL, THIRTY_CENTS)
    assert "research-lead project" in shown("report", "--by", "agent")


def test_doctor_asks_for_no_host_where_only_programs_run(from_policy):
    assert "no host was found" in shown("doctor", code=1)
    from_policy()
    assert "All is well" in shown("doctor")


def test_a_refusal_lasts_only_until_a_call_fits(from_policy):
    guard = from_policy(ceilings={"day_usd": 1})
    spend_all(guard)
    assert status()["stopped"]
    assert guard.can_call("a", "search", 0.1)
    assert not status()["stopped"]


def test_spend_outlives_its_guard_and_tells_the_next_what_to_expect(from_policy):
    first = from_policy(ceilings={"day_usd": 1})
    first.record("a", "search", MODEL, THIRTY_CENTS)
    first.record("a", "search", MODEL, THIRTY_CENTS)
    first.check("a", "search", 0.4)
    first.close()
    second = from_policy()
    assert second.can_call("b", "fetch")  # the default of $0.50 would not fit
    assert not second.can_call("b", "fetch", 0.41)
    assert second.spent_usd() == 0


def test_the_policys_prices_apply_and_no_default_ceiling_does(from_policy, home):
    prices = {"models": {"mine": {"input": 400, "output": 0}}, "tools": {"search": 0.5}}
    write(home / ".config/orstrum/policy.json", {"prices": prices})
    guard = from_policy()
    assert guard.record("a", "search", "acme:mine", THIRTY_CENTS) == 20.5
    assert guard.can_call("a", "search")
    assert report("tool") == {"search": 20.5}
    with pytest.raises(ValueError, match=r"no price for the model 'other'.*in the policy"):
        guard.record("a", "search", "other", THIRTY_CENTS)


def test_a_broken_policy_never_passes_unnoticed(from_policy, project):
    write(project / ".orstrum/policy.json", {"ceilings": {"day_usd": "a lot"}})
    with pytest.raises(OrstrumError, match="day_usd"):
        from_policy()
    with pytest.warns(UserWarning, match="conserve_at"):
        assert from_policy(week={"conserve_at": 500}).can_call("a", "search")


@pytest.mark.parametrize("fail_closed", [True, False])
def test_while_the_ledger_fails_no_spend_is_lost(from_policy, monkeypatch, fail_closed):
    def fail(*arguments):
        raise sqlite3.OperationalError("disk I/O error")

    guard = from_policy(ceilings={"day_usd": 1, "fail_closed": fail_closed})
    with monkeypatch.context() as broken, pytest.warns(RuntimeWarning, match="disk I/O error"):
        broken.setattr(live, "handle", fail)
        guard.record("a", "search", MODEL, THIRTY_CENTS)
        assert guard.can_call("a", "search") != fail_closed
    spend_all(guard)
    assert report("host") == {"python": 0.9}
    events = [json.loads(line) for line in orstrum("audit", "export").stdout.splitlines()]
    assert any(event["type"] == "fault" for event in events) == fail_closed


def test_the_workers_of_a_forked_pool_can_use_their_parents_guard(project):
    write_policy(project, ceilings={"day_usd": 2})
    program = f"""
import multiprocessing
from orstrum.guard import Guard

guard = Guard.from_policy()
guard.record("a", "search", {MODEL!r}, {THIRTY_CENTS})

def work(_):
    if guard.can_call("a", "search"):
        guard.record("a", "search", {MODEL!r}, {THIRTY_CENTS})

with multiprocessing.get_context("fork").Pool(3) as pool:
    pool.map(work, range(12), chunksize=1)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
    assert report("host") == {"python": 1.8}
    orstrum("audit", "verify")


def test_a_guard_that_starts_without_usable_state_fails_closed(from_policy, home):
    write(home / ".local/state", "a file, where a folder should be")
    with pytest.warns(RuntimeWarning, match="cannot use its state"):
        unlimited = from_policy()
        assert unlimited.can_call("a", "search")
        limited = from_policy(ceilings={"day_usd": 1})
        with pytest.raises(CeilingReached, match="fail_closed"):
            limited.check("a", "search")
        with pytest.raises(OrstrumError, match="cannot use its state"):
            limited.spent_usd()
        unlimited.close()
        limited.close()


def test_a_killed_programs_hold_still_counts_and_makes_nobody_wait(from_policy):
    guard = from_policy(ceilings={"day_usd": 1})
    program = (
        "import os; from orstrum.guard import Guard;"
        "Guard.from_policy().check('a', 'search', 0.8); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", program], timeout=120).returncode == 9
    assert not guard.can_call("b", "search", 0.3)
    assert status("--session", guard_session())["stopped"]  # a wait would have been no stop
    assert guard.can_call("b", "search", 0.2)


def guard_session():
    """The session of the last decision on record."""
    return json.loads(orstrum("audit", "export").stdout.splitlines()[-1])["session"]


def test_a_program_answers_to_the_run_that_started_it():
    command = [sys.executable, "-c", guards.PROGRAM]
    done = orstrum("run", "--usd", 1, "--", *command, code=4, stdin=subprocess.DEVNULL)
    assert done.stdout.split()[-1] == "0.9"
    assert "$0.90" in done.stderr


@pytest.mark.parametrize("name", ["caf\udce9.txt", 7, ""])
def test_any_name_is_counted_and_keeps_no_later_spend_from_the_ledger(from_policy, name):
    guard = from_policy(ceilings={"subagent_usd": 0.7, "tool_usd": {"*": 5}})
    guard.record(name, name, MODEL, THIRTY_CENTS)
    with adapter.begin_request(guard, name) as hold:
        adapter.end_request(hold, MODEL, THIRTY_CENTS, [name])
    assert guard.spent_usd(name, name) == 0.6
    with pytest.raises(CeilingReached, match="subagent_usd"):
        adapter.begin_request(guard, name)
    assert guard.can_call("another", "search")


def test_one_called_tool_needs_no_list(from_policy):
    guard = from_policy()
    adapter.end_request(adapter.begin_request(guard, "a"), MODEL, THIRTY_CENTS, "search")
    assert guard.spent_usd("a", "search") == 0.3


def test_a_directory_is_found_as_people_write_it_and_a_missing_one_is_an_error(home):
    write_policy(home / "shop", ceilings={"session_usd": 1})
    with closing(Guard.from_policy("~/shop")) as guard:
        assert not guard.can_call("a", "search", 2)
    with pytest.raises(OrstrumError, match=r"no directory .*shpo"):
        Guard.from_policy("~/shpo")


def test_a_guard_works_on_a_python_that_has_no_name_for_the_boot_clock(from_policy, monkeypatch):
    monkeypatch.delattr("time.CLOCK_BOOTTIME", raising=False)
    assert from_policy(ceilings={"day_usd": 1}).can_call("a", "search")


def test_an_earlier_programs_first_request_is_priced_at_the_model_that_is_asked_for(project):
    earlier = Guard.from_policy()
    adapter.end_request(adapter.begin_request(earlier, "a"), "gpt-5-nano", THIRTY_CENTS)
    earlier.close()
    guard = Guard.from_policy()
    with adapter.begin_request(guard, "a", MODEL), database.connect() as db:
        assert [entry.nanos for entry in StoredBook(db).entries()] == [300_000_000]
    guard.close()
