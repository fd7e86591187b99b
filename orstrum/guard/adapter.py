"""The functions that an adapter for a framework is made of.

An adapter checks each model request before it is sent. The request's cost is shared by the tools
that its response calls, and each tool is checked against its own ceiling before it runs.

A guard from `from_policy` can wait seconds for the database or for a team's server. The
asynchronous functions therefore leave its work to the guard's worker thread, and the event loop
goes on meanwhile.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from contextvars import copy_context
from typing import TypeVar

from orstrum.core.model.units import MINUTE, to_usd
from orstrum.guard.api import Guard
from orstrum.guard.keeper import Hold, Keeper
from orstrum.guard.pauses import Pauses, sleep_through

WAIT_SECONDS = 2 * MINUTE
NO_USAGE = (
    "The response of {model!r} reports no tokens, so the guard cannot count it."
    " When streaming from another base URL, ask for them with {option}."
)

T = TypeVar("T")


def begin_request(guard: Guard, agent: str, model: str = "") -> Hold:
    """Hold room for a model request. If only others' holds are in the way, wait for them."""
    hold = empty_hold(guard, agent, model)
    with hold.keeper.announcing():
        sleep_through(_fill(hold))
    return hold


async def abegin_request(guard: Guard, agent: str, model: str = "") -> Hold:
    return await arenew(empty_hold(guard, agent, model))


async def arenew(hold: Hold) -> Hold:
    """Hold room for another attempt at a request, once the last one's record has ended the hold."""
    try:
        with hold.keeper.announcing():
            await _asleep_through(hold.keeper, _fill(hold))
    except asyncio.CancelledError:
        soon(hold.keeper, hold.release)  # the worker may still grant it
        raise
    return hold


@asynccontextmanager
async def arequest(guard: Guard, agent: str, model: str = "") -> AsyncIterator[Hold]:
    """Hold room for a model request, and free it if the block ends without `end_request`."""
    hold = await abegin_request(guard, agent, model)
    try:
        yield hold
    finally:
        await off_the_loop(guard, hold.release)


def end_request(hold: Hold, model: str, usage: object, called: Sequence[str] = ()) -> float:
    """Record the response, which has called these tools, and return its cost in dollars."""
    return to_usd(hold.keeper.record_request(hold, model, usage, called))


async def aend_request(hold: Hold, model: str, usage: object, called: Sequence[str] = ()) -> float:
    return await _in_worker(hold.keeper, lambda: end_request(hold, model, usage, called))


def begin_tool(guard: Guard, agent: str, tool: str) -> None:
    """Let a tool run, and charge its fixed price, or raise `CeilingReached`."""
    with guard.keeper.announcing():
        sleep_through(guard.keeper.use_tool(agent, tool))


async def abegin_tool(guard: Guard, agent: str, tool: str) -> None:
    with guard.keeper.announcing():
        await _asleep_through(guard.keeper, guard.keeper.use_tool(agent, tool))


async def off_the_loop(guard: Guard, work: Callable[[], T]) -> T:
    """Do some of a guard's work without blocking the event loop. Cancelling does not stop it."""
    return await _in_worker(guard.keeper, work)


def soon(keeper: Keeper, work: Callable[[], None]) -> None:
    """Do some of a guard's work for code that runs on the event loop and cannot await."""
    if keeper.worker is None:
        work()
    else:
        keeper.worker.submit(work)


def empty_hold(guard: Guard, agent: str, model: str = "") -> Hold:
    """A hold for one model request that has reserved nothing so far."""
    return Hold(guard.keeper, guard.keeper.claim_request(agent), model)


async def _in_worker(keeper: Keeper, work: Callable[[], T]) -> T:
    worker = keeper.worker
    if worker is None:
        return work()
    job = worker.submit(copy_context().run, work)  # so that each task's work is a caller apart
    # To await the job itself would let a cancellation drop it from the queue, and lose a record.
    return await asyncio.get_running_loop().run_in_executor(worker, job.result)


async def _asleep_through(keeper: Keeper, work: Pauses) -> None:
    while seconds := await _in_worker(keeper, lambda: next(work, None)):
        await asyncio.sleep(seconds)


def _fill(hold: Hold) -> Pauses:
    return hold.keeper.admit_request(hold.claim, hold.model, WAIT_SECONDS)
