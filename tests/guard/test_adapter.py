"""The asynchronous functions of the adapters, while the ledger or a team's server is slow."""

import asyncio
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from orstrum.engine import live
from orstrum.guard import CeilingReached, Guard, adapter
from tests.support.cli import write_policy
from tests.support.messages_api import MODEL, THIRTY_CENTS

PATIENCE = 30  # seconds, after which a blocked event loop fails its test


class SlowEngine:
    """It decides nothing until `may_answer` is set."""

    def __init__(self, monkeypatch):
        self.asked = threading.Event()
        self.may_answer = threading.Event()
        self._handle = live.handle
        monkeypatch.setattr(live, "handle", self.handle)

    def handle(self, *arguments):
        self.asked.set()
        assert self.may_answer.wait(PATIENCE)
        return self._handle(*arguments)


@pytest.fixture
def guard(project):
    write_policy(project, ceilings={"session_usd": 1})
    guard = Guard.from_policy()
    yield guard
    guard.close()


async def cancel(task):
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task


def test_a_request_that_is_cancelled_during_a_slow_check_holds_nothing(guard, monkeypatch):
    engine = SlowEngine(monkeypatch)

    async def main():
        task = asyncio.create_task(adapter.abegin_request(guard, "a"))
        await asyncio.to_thread(engine.asked.wait, PATIENCE)
        assert not task.done()
        await cancel(task)
        engine.may_answer.set()
        assert await adapter.off_the_loop(guard, lambda: guard.can_call("b", "search", 1))

    asyncio.run(main())


def test_a_record_that_is_cancelled_while_it_waits_its_turn_is_not_lost(guard, monkeypatch):
    async def main():
        hold = await adapter.abegin_request(guard, "a")
        engine = SlowEngine(monkeypatch)
        ahead = asyncio.create_task(adapter.abegin_request(guard, "b"))
        task = asyncio.create_task(adapter.aend_request(hold, MODEL, THIRTY_CENTS))
        await asyncio.to_thread(engine.asked.wait, PATIENCE)
        await cancel(task)
        engine.may_answer.set()
        await ahead
        assert await adapter.off_the_loop(guard, guard.spent_usd) == 0.3

    asyncio.run(main())


def test_tasks_that_ask_through_the_worker_are_told_apart(guard):
    def ask():
        return guard.can_call("a", "search", 0.3)

    async def main():
        return await asyncio.gather(*(adapter.off_the_loop(guard, ask) for _ in range(8)))

    assert sum(asyncio.run(main())) == 3


def test_a_refusal_is_announced_once_in_the_thread_of_the_event_loop(guard):
    threads = []
    guard.on("blocked", lambda blocked: threads.append(threading.current_thread()))
    for _ in range(3):
        guard.record("a", "search", MODEL, THIRTY_CENTS)
    with pytest.raises(CeilingReached):
        asyncio.run(adapter.abegin_request(guard, "a"))
    assert threads == [threading.current_thread()]


def test_a_forked_child_gets_a_worker_of_its_own(project):
    program = """
import asyncio, multiprocessing
from orstrum.guard import Guard, adapter

def ask():
    asyncio.run(asyncio.wait_for(adapter.abegin_request(guard, "a"), 30))

guard = Guard.from_policy()
ask()
child = multiprocessing.get_context("fork").Process(target=ask)
child.start()
child.join()
raise SystemExit(child.exitcode)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_child_that_is_forked_during_another_threads_check_does_not_hang(project):
    program = """
import multiprocessing, os, threading
from orstrum.engine import live
from orstrum.guard import Guard

guard = Guard.from_policy()
checking = threading.Event()
forking = threading.Event()
handle = live.handle

def slow(*arguments):
    live.handle = handle
    checking.set()
    forking.wait()
    return handle(*arguments)

live.handle = slow
os.register_at_fork(before=forking.set)
threading.Thread(target=guard.check, args=("a", "search")).start()
checking.wait()
fork = multiprocessing.get_context("fork")
child = fork.Process(target=guard.check, args=("b", "search"), daemon=True)
child.start()
child.join(30)
raise SystemExit(child.exitcode != 0)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def exchange(guard, agent, asked, answered, usage):
    with adapter.begin_request(guard, agent, asked) as hold:
        adapter.end_request(hold, answered, usage)


def test_a_model_that_answers_under_another_name_keeps_its_warm_cache():
    guard = Guard(total_usd=1)
    warm = {"input_tokens": 0, "cache_read_input_tokens": 500_000, "output_tokens": 0}  # ten cents
    for _ in range(10):
        exchange(guard, "a", "claude-sonnet-4-6", MODEL, warm)
    assert guard.spent_usd() == 1


def test_a_long_prompt_on_a_cheap_model_does_not_lock_a_dear_one_out():
    guard = Guard(total_usd=0.5)
    exchange(
        guard,
        "reader",
        "gpt-4.1-mini",
        "gpt-4.1-mini",
        {"input_tokens": 300_000, "output_tokens": 0},
    )
    exchange(guard, "writer", MODEL, MODEL, {"input_tokens": 5000, "output_tokens": 0})
    assert guard.spent_usd() == 0.14


def test_an_agent_that_moves_to_a_dearer_model_takes_its_conversation_along():
    guard = Guard(total_usd=1)
    usage = {"input_tokens": 100_000, "output_tokens": 0}  # ten cents on Haiku, and 40 on Opus
    for _ in range(7):
        exchange(guard, "a", "claude-haiku-4-5", "claude-haiku-4-5", usage)
    with pytest.raises(CeilingReached, match=r"about \$0.40"):
        exchange(guard, "a", MODEL, MODEL, usage)
