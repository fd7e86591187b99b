"""Python programs under a team's budget."""

import asyncio
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from orstrum.guard import CeilingReached, Guard, adapter
from tests.support import guards
from tests.support.claude import PROGRAM, Claude
from tests.support.cli import eventually, orstrum
from tests.support.messages_api import MODEL, THIRTY_CENTS, bash, steps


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
