"""Python programs under a team's budget."""

import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from unittest.mock import Mock

import pytest

from orstrum.engine.team import FIRST_PAUSE_SECONDS
from orstrum.engine.team.patience import Patience
from orstrum.guard import CeilingReached, Guard, adapter
from orstrum.team import connection
from tests.support import guards
from tests.support.claude import PROGRAM, Claude
from tests.support.cli import PATIENCE_SECONDS, eventually, orstrum, write
from tests.support.messages_api import MODEL, THIRTY_CENTS, bash, steps
from tests.support.session import Session
from tests.team.test_rights import granted, report

ONE_CENT = {"input_tokens": 2000, "output_tokens": 100}


@pytest.mark.skipif(PROGRAM is None, reason="Claude Code is not installed")
def test_four_guards_on_two_machines_and_a_session_share_one_budget(team, tmp_path):
    team.set(day=6)
    url = team.add("ci")
    guards_at_work = threading.Event()
    with ExitStack() as stack:
        claude = Claude(tmp_path / "first")
        stack.callback(claude.close)
        claude.orstrum("install", "claude")
        claude.api.usage = THIRTY_CENTS
        claude.env["ORSTRUM_TEAM_URL"] = url
        machines = [claude.env, {**os.environ, "ORSTRUM_TEAM_URL": url}]
        pairs = [stack.enter_context(guards.spenders(2, env=env)) for env in machines]
        pool = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(guards_at_work.set)

        turns = [*steps(1), bash("true", until=guards_at_work.is_set), *steps(30)]
        session = pool.submit(claude.run, turns)
        eventually(lambda: len(claude.api.requests) == 2, seconds=120)
        for pair in pairs:
            pair.start()  # while the session's second request is under way
        eventually(lambda: team.spent > 1, seconds=120)
        guards_at_work.set()
        endings = [pair.finish() for pair in pairs]
        assert "stopped this session at team.day_usd" in session.result().shown

    assert [keys for keys, _ in endings] == [{"team.day_usd"}] * 2
    spent = round(sum(usd for _, usd in endings) + 0.3 * len(claude.api.requests), 2)
    assert 5 <= spent <= 6
    assert (team.spent, team.held) == (spent, 0)


def test_a_guard_that_is_closed_has_reported_its_spend_and_holds_nothing(team, monkeypatch):
    team.set(day=100)
    monkeypatch.setenv("ORSTRUM_TEAM_URL", team.add("ci"))
    guard = Guard.from_policy()
    for _ in range(3):
        guard.check("a", "search")
        guard.record("a", "search", MODEL, THIRTY_CENTS)
    guard.close()
    assert (team.spent, team.held) == (0.9, 0)
    rows = json.loads(orstrum("report", "--team", "--json", "--by", "host").stdout)["rows"]
    assert [(row["key"], row["usd"]) for row in rows] == [("python", 0.9)]


def burst(guard, count, usage):
    """Requests that are all under way before the first one ends."""
    holds = [adapter.begin_request(guard, "a") for _ in range(count)]
    for hold in holds:
        adapter.end_request(hold, MODEL, usage)


def test_a_guard_that_lives_on_gives_back_what_a_burst_has_held(team, monkeypatch):
    team.set(day=20)
    monkeypatch.setenv("ORSTRUM_TEAM_URL", team.add("ci"))
    with closing(Guard.from_policy()) as guard:
        burst(guard, 40, ONE_CENT)  # each is held at the first guess of $0.50
        assert team.held <= 20 / 16
        assert team.spent + team.held >= 0.4


@pytest.mark.parametrize("asks", [True, False])
def test_a_guard_that_lives_on_reports_its_spend_beyond_the_slice(team, monkeypatch, asks):
    team.set(day=10)
    monkeypatch.setenv("ORSTRUM_TEAM_URL", team.add("ci"))
    with closing(Guard.from_policy()) as guard:
        burst(guard, 1, ONE_CENT)
        if asks:
            burst(guard, 25, THIRTY_CENTS)
        else:
            for _ in range(25):
                guard.record("a", "search", MODEL, THIRTY_CENTS)
        assert team.spent + team.held >= 7.51
    assert (team.spent, team.held) == (7.51, 0)


def test_a_guard_that_only_records_reports_again_after_an_outage(team, proxy, clock, monkeypatch):
    team.set(day=10)
    monkeypatch.setenv("ORSTRUM_TEAM_URL", proxy.url(team.add("ci")))
    with closing(Guard.from_policy()) as guard:
        proxy.is_down = True
        guard.record("a", "search", MODEL, THIRTY_CENTS)
        proxy.is_down = False
        clock.advance(31)
        guard.record("a", "search", MODEL, THIRTY_CENTS)
        assert team.spent == 0.6


@pytest.mark.parametrize("estimate", [0.01, 0.25])
def test_a_guards_ordinary_calls_draw_on_its_slice(team, monkeypatch, estimate):
    team.set(day=100)
    monkeypatch.setenv("ORSTRUM_TEAM_URL", team.add("ci"))
    with closing(Guard.from_policy()) as guard:
        calls = Mock(wraps=connection.call)
        monkeypatch.setattr(connection, "call", calls)
        for _ in range(15):
            guard.check("a", "search", estimate)
            guard.record("a", "search", MODEL, ONE_CENT)
        assert calls.call_count == 1


def test_a_guards_callers_share_a_call_that_has_just_failed(team, proxy, impatient, monkeypatch):
    """A server that hangs takes seconds to fail, and the guard is locked for each call."""
    monkeypatch.setattr("orstrum.core.decide.team.REST_SECONDS", 120)
    team.set(day=100)
    monkeypatch.setenv("ORSTRUM_TEAM_URL", proxy.url(team.add("ci")))
    with closing(Guard.from_policy()) as guard:
        proxy.is_down = True
        calls = Mock(wraps=connection.call)
        monkeypatch.setattr(connection, "call", calls)
        with ThreadPoolExecutor(8) as pool:
            assert not any(pool.map(guard.can_call, "abcdefgh", ["search"] * 8))
        assert calls.call_count == 1


def test_an_event_loop_goes_on_while_a_request_waits_for_the_server(team, proxy, monkeypatch):
    team.set(day=100)
    monkeypatch.setenv("ORSTRUM_TEAM_URL", proxy.url(team.add("ci")))
    guard = Guard.from_policy()

    async def main():
        loop = asyncio.get_running_loop()

        def wait_for_the_loop(sent):
            """Each call gets through only once the loop has taken a turn."""
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result()

        proxy.lose_reply_to = wait_for_the_loop
        async with adapter.arequest(guard, "a") as hold:
            await adapter.aend_request(hold, MODEL, THIRTY_CENTS, ["search"])
        await adapter.off_the_loop(guard, guard.close)
        proxy.lose_reply_to = lambda sent: False

    asyncio.run(main())
    assert (team.spent, team.held) == (0.3, 0)


def test_a_guard_that_cannot_reach_the_server_fails_closed(team, proxy, impatient, monkeypatch):
    team.set(day=100)
    monkeypatch.setenv("ORSTRUM_TEAM_URL", proxy.url(team.add("ci")))
    proxy.is_down = True
    guard = Guard.from_policy()
    with pytest.raises(CeilingReached, match="cannot reserve from the team's budget"):
        guard.check("a", "search")
    proxy.is_down = False
    assert guard.can_call("a", "search")
    guard.close()


@pytest.fixture
def guard(team, monkeypatch):
    """Under a budget of $1, of which a colleague's slice holds $0.40."""
    team.set(day=1)
    granted(team.add("ana"), 0.4)
    monkeypatch.setenv("ORSTRUM_TEAM_URL", team.add("ci"))
    with closing(Guard.from_policy()) as made:
        yield made


def in_each_pause(monkeypatch, work):
    """Do some work in another thread, in place of each sleep between two calls to the server."""
    sleep = time.sleep

    def pause(seconds):
        if seconds < FIRST_PAUSE_SECONDS / 2:  # as for a child process
            sleep(seconds)
            return
        other = threading.Thread(target=work)
        other.start()
        other.join(PATIENCE_SECONDS)
        assert not other.is_alive(), "the guard is locked"

    monkeypatch.setattr("orstrum.engine.team.WAIT_SECONDS", 120)
    monkeypatch.setattr(time, "sleep", pause)


def forbid_pauses_in_the_worker(monkeypatch):
    monkeypatch.setattr("orstrum.engine.team.WAIT_SECONDS", 120)
    monkeypatch.setattr(Patience, "pause", Mock(side_effect=AssertionError("the worker sleeps")))


def test_a_request_that_waits_for_a_slice_lets_other_tasks_record(guard, monkeypatch):
    async def main():
        first = await adapter.abegin_request(guard, "a")
        second = asyncio.create_task(adapter.abegin_request(guard, "a"))
        await asyncio.sleep(0)  # its question now stands before the record in the worker's queue
        await adapter.aend_request(first, MODEL, ONE_CENT)
        await adapter.aend_request(await second, MODEL, ONE_CENT)

    forbid_pauses_in_the_worker(monkeypatch)
    asyncio.run(main())
    assert guard.spent_usd() == 0.02


def test_a_tool_that_waits_for_a_slice_leaves_the_worker_free(team, home, monkeypatch):
    write(home / ".config/orstrum/policy.json", {"prices": {"tools": {"search": 0.7}}})
    team.set(day=1)
    granted(ana := team.add("ana"), 0.4)
    monkeypatch.setenv("ORSTRUM_TEAM_URL", team.add("ci"))
    forbid_pauses_in_the_worker(monkeypatch)

    async def main(guard):
        tool = asyncio.create_task(adapter.abegin_tool(guard, "a", "search"))
        await asyncio.sleep(0)
        await adapter.off_the_loop(guard, lambda: report(ana, 2))  # her slice goes back
        await tool

    with closing(Guard.from_policy()) as guard:
        asyncio.run(main(guard))
    assert (team.spent, team.held) == (0.7, 0)


@pytest.mark.parametrize("room_comes_from", ["a record", "the colleague"])
def test_a_call_waits_for_a_slice_without_locking_the_guard(
    team, guard, monkeypatch, room_comes_from
):
    def make_room():
        if room_comes_from == "a record":
            adapter.end_request(first, MODEL, ONE_CENT)
        else:
            guard.spent_usd()
            team.sql("SELECT orstrum.free_slice(id) FROM orstrum.slices WHERE member = 'ana'")

    first = adapter.begin_request(guard, "a")
    in_each_pause(monkeypatch, make_room)
    assert guard.can_call("b", "search", 0.5)


def test_a_call_waits_out_an_outage_without_locking_the_guard(team, proxy, monkeypatch):
    def end_outage():
        guard.spent_usd()
        proxy.is_down = False

    team.set(day=100)
    monkeypatch.setenv("ORSTRUM_TEAM_URL", proxy.url(team.add("ci")))
    with closing(Guard.from_policy()) as guard:
        proxy.is_down = True
        in_each_pause(monkeypatch, end_outage)
        assert guard.can_call("a", "search")


def test_a_call_is_refused_once_it_has_waited_for_a_slice_in_vain(guard, impatient):
    with pytest.raises(CeilingReached, match=r"team.day_usd: .* \$0.40 is reserved"):
        guard.check("a", "search", 0.7)


WORK = f"""
import multiprocessing, os
from orstrum.guard import Guard

forks = multiprocessing.get_context("fork")

def work(guard):
    with guard.check("a", "search"):
        guard.record("a", "search", {MODEL!r}, {THIRTY_CENTS})
"""
# Each of three workers takes one job, and lives until `multiprocessing` terminates it.
WORKERS = """
guard = Guard.from_policy()
done = forks.Barrier(4)

def job(_=None):
    work(guard)
    done.wait()
"""
IN_A_POOL = """
with forks.Pool(3) as pool:
    jobs = pool.map_async(job, range(3), 1)
    done.wait()
    jobs.get()
"""
AS_DAEMONS = """
for _ in range(3):
    forks.Process(target=lambda: (job(), forks.Event().wait()), daemon=True).start()
done.wait()
"""


@pytest.mark.parametrize("workers", [IN_A_POOL, AS_DAEMONS], ids=["a pool", "daemons"])
def test_a_program_reports_for_its_workers_that_were_terminated(team, monkeypatch, workers):
    team.set(day=100)
    monkeypatch.setenv("ORSTRUM_TEAM_URL", team.add("ci"))
    subprocess.run([sys.executable, "-c", WORK + WORKERS + workers], check=True)
    assert (team.spent, team.held) == (0.9, 0)


def kill_three_guards():
    program = """
guards = [Guard.from_policy() for _ in range(3)]
for guard in guards:
    work(guard)
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", WORK + program], check=True)


@pytest.mark.parametrize("next_comes", ["a guard", "a session"])
@pytest.mark.parametrize(("seconds", "usd"), [(120, 0.9), (0, 0.3)])
def test_a_start_reports_for_as_many_killed_guards_as_it_has_time_for(
    team, monkeypatch, next_comes, seconds, usd
):
    monkeypatch.setattr("orstrum.engine.sweep.START_SECONDS", seconds)
    team.set(day=100)
    monkeypatch.setenv("ORSTRUM_TEAM_URL", url := team.add("ci"))
    kill_three_guards()
    with ExitStack() as stack:
        if next_comes == "a guard":
            stack.callback(Guard.from_policy().close)
        else:
            Session(ORSTRUM_TEAM_URL=url).start()
        assert team.spent == usd


@pytest.mark.parametrize(("has_spent", "usd"), [(True, 1.2), (False, 0.9)])
def test_a_guard_that_ends_in_an_outage_leaves_the_rest_for_later(
    team, proxy, monkeypatch, has_spent, usd
):
    team.set(day=100)
    monkeypatch.setenv("ORSTRUM_TEAM_URL", proxy.url(team.add("ci")))
    guard = Guard.from_policy()
    if has_spent:
        guard.check("a", "search", 0.3)
        guard.record("a", "search", MODEL, THIRTY_CENTS)
    kill_three_guards()
    proxy.is_down = True
    calls = Mock(wraps=connection.call)
    monkeypatch.setattr(connection, "call", calls)
    guard.close()
    assert calls.call_count == (2 if has_spent else 1)  # its own report is tried twice

    proxy.is_down = False
    Guard.from_policy().close()
    assert (team.spent, team.held) == (usd, 0)


@pytest.mark.parametrize("dies_in", ["exchange.run", "connection.call"])
def test_a_guard_that_is_killed_while_it_ends_is_reported_too(team, monkeypatch, dies_in):
    """A pool tells its workers to leave just before it terminates them."""
    program = f"""
from orstrum.engine.team import exchange
from orstrum.team import connection

work(Guard.from_policy())
exchange.CALL_SECONDS = 0  # so that nobody waits for its call
{dies_in} = lambda *arguments, **options: os._exit(0)
"""
    team.set(day=100)
    monkeypatch.setenv("ORSTRUM_TEAM_URL", team.add("ci"))
    with closing(Guard.from_policy()):
        subprocess.run([sys.executable, "-c", WORK + program], check=True)
    assert (team.spent, team.held) == (0.3, 0)


def test_a_killed_guard_that_has_only_recorded_is_reported_too(team, monkeypatch):
    program = f"""
from orstrum.engine.team import exchange

guard = Guard.from_policy()
exchange.run = lambda *arguments, **options: os._exit(0)
guard.record("a", "search", {MODEL!r}, {THIRTY_CENTS})
"""
    team.set(day=100)
    monkeypatch.setenv("ORSTRUM_TEAM_URL", team.add("ci"))
    with closing(Guard.from_policy()):
        subprocess.run([sys.executable, "-c", WORK + program], check=True)
    assert team.spent == 0.3
