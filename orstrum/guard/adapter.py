"""What the adapters for frameworks share, and what one for another framework would use.

An adapter checks each model request before it is sent. Its cost is shared by the tools that its
response calls, and each of those is checked against its own ceiling before it runs.
"""

import asyncio
import time
from collections.abc import Sequence

from orstrum.core.model.reservation import NO_TOOL
from orstrum.core.model.units import MINUTE, to_usd
from orstrum.guard.accounts import Busy
from orstrum.guard.api import Guard
from orstrum.guard.keeper import Hold

DEFAULT_AGENT = "agent"  # for an agent that has no name
POLL_SECONDS = 0.05
WAIT_SECONDS = 2 * MINUTE
NO_USAGE = (
    "The response of {model!r} reports no tokens, so the guard cannot count it."
    " When streaming from another base URL, ask for them with {option}."
)


def begin_request(guard: Guard, agent: str) -> Hold:
    """Hold room for a model request. One that only others' holds keep out waits for them."""
    deadline = time.monotonic() + WAIT_SECONDS
    while (hold := _try_request(guard, agent, deadline)) is None:
        time.sleep(POLL_SECONDS)
    return hold


async def abegin_request(guard: Guard, agent: str) -> Hold:
    deadline = time.monotonic() + WAIT_SECONDS
    while (hold := _try_request(guard, agent, deadline)) is None:
        await asyncio.sleep(POLL_SECONDS)
    return hold


def end_request(hold: Hold, model: str, usage: object, called: Sequence[str] = ()) -> float:
    """Record the response, which has called these tools, and return its cost in dollars."""
    return to_usd(hold.keeper.record_request(hold.claim, model, usage, called))


def begin_tool(guard: Guard, agent: str, tool: str) -> None:
    """Let a tool run, and charge its fixed price, or raise `CeilingReached`."""
    guard.keeper.use_tool(guard.keeper.new_claim(agent, tool))


def _try_request(guard: Guard, agent: str, deadline: float) -> Hold | None:
    claim = guard.keeper.new_claim(agent, NO_TOOL)
    try:
        return guard.keeper.admit(claim, may_wait=time.monotonic() < deadline)
    except Busy:
        return None
