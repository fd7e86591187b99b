"""Keeping the book of reservations.

The ledger trails the truth: requests are under way, and a response reaches its transcript a
moment after it has come. So each request that is allowed has an entry in the book, which counts
against every ceiling until the ledger holds that request.
"""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from orstrum.core.ceilings.state import Spender
from orstrum.core.model.call import Call
from orstrum.core.model.ceiling import Scope
from orstrum.core.model.event import Event
from orstrum.core.model.request import Request
from orstrum.core.model.reservation import Reservation, Stage
from orstrum.core.model.units import MINUTE

# An agent that is interrupted or killed may never say so, and its entry must not stand for ever.
LIFETIMES = {
    Stage.PROMISED: MINUTE,
    Stage.IN_FLIGHT: 15 * MINUTE,
    Stage.ANSWERED: MINUTE,
    Stage.CLOSING: 15 * MINUTE,
    Stage.ABANDONED: 15 * MINUTE,
}
# A subagent can end without any hook, so no room is kept for the report of a silent one.
SILENT_SECONDS = MINUTE
# The entries of these stages end with their host's process.
UNDER_WAY = (Stage.PROMISED, Stage.IN_FLIGHT, Stage.CLOSING)
# A transcript that lacks a response for this long is not going to get it.
FLUSH_SECONDS = 2
NO_TRANSCRIPT_SECONDS = 10 * MINUTE


def within(spender: Spender, scope: Scope) -> list[Reservation]:
    """The entries of all sessions that still count in a scope."""
    entries = (entry for entry in spender.book.entries() if scope in entry.scopes)
    return [entry for entry in entries if not _is_over(spender, entry)]


def of_session(spender: Spender, *stages: Stage) -> list[Reservation]:
    entries = spender.book.entries()
    return [each for each in entries if each.session == spender.session_id and each.stage in stages]


def of_agent(spender: Spender, *stages: Stage) -> list[Reservation]:
    return [entry for entry in of_session(spender, *stages) if entry.agent == spender.agent_id]


def agents_on_first_request(spender: Spender) -> set[tuple[str, str]]:
    """The session and name of each agent whose first response the gate has yet to report."""
    awaited = (entry for entry in spender.book.entries() if _awaits_gate(entry))
    return {(entry.session, entry.agent) for entry in awaited if entry.ordinal == 1}


def settled_nanos(spender: Spender, scope: Scope) -> int:
    """The real spend in a scope that the ledger does not hold yet."""
    return sum(entry.nanos for entry in within(spender, scope) if entry.stage == Stage.SETTLED)


def settles_soon(entry: Reservation, now: float) -> bool:
    """Whether it is worth waiting for an entry."""
    if entry.stage in (Stage.ABANDONED, Stage.CLOSING):
        return False
    # Without a gate, an older entry may be that of an interrupted request, which never settles.
    return entry.gated or now - entry.at < MINUTE


def reserve(spender: Spender, event: Event, amount: int, *, guessed: bool) -> None:
    """Hold money for the request that this agent has just been allowed."""
    release(spender)
    entry = _next_entry(spender, Stage.IN_FLIGHT, amount)
    spender.book.put(replace(entry, guessed=guessed, gated=event.gated, host_pid=event.host_pid))


def release(spender: Spender) -> None:
    """Free this agent's request in flight, which was never sent or never answered."""
    _remove(spender, of_agent(spender, Stage.IN_FLIGHT))


def carry_over(before: Spender, after: Spender) -> None:
    """Move a subagent's request in flight across a clear, as its first in the new session.

    The host writes the response there, and the ledger may have it before the gate reports it.
    """
    for entry in of_agent(before, Stage.IN_FLIGHT):
        after.book.remove(entry)
        after.book.put(replace(entry, session=after.session_id, scopes=after.scopes, ordinal=1))


def settle(spender: Spender, response: Request) -> None:
    """Replace the estimate of this agent's request by its real cost."""
    spender.book.put(replace(_advanced(spender, Stage.SETTLED, response.nanos), response=response))
    # Subagents can start while the first response still streams. A guess that was made for them
    # must not outlast that, or their parent would wait for room that is not really taken.
    for entry in of_session(spender, Stage.IN_FLIGHT):
        if entry.guessed and 0 < response.nanos < entry.nanos:
            spender.book.put(replace(entry, nanos=response.nanos, guessed=False))


def answer_step(spender: Spender, calls: Collection[Call], estimate: int) -> None:
    """Without a request gate, the calls of a step are the first sign of their response."""
    if is_recorded(spender, calls):
        _remove(spender, of_agent(spender, Stage.IN_FLIGHT, Stage.ANSWERED))
        return
    forget_lost_responses(spender)
    # A response that starts subagents is seen at each of those calls, and again at its step.
    if of_agent(spender, Stage.IN_FLIGHT) or not of_agent(spender, Stage.ANSWERED):
        spender.book.put(_advanced(spender, Stage.ANSWERED, estimate))


def answer_last(spender: Spender) -> None:
    """Without a request gate, the end of an agent's turn is the sign of its last response."""
    for entry in of_agent(spender, Stage.IN_FLIGHT):
        spender.book.put(replace(entry, stage=Stage.ANSWERED, at=spender.now))


def forget_lost_responses(spender: Spender) -> None:
    """Stop waiting for this agent's earlier responses, which were interrupted or not written."""
    patience = FLUSH_SECONDS if spender.host.transcript_lags else 0
    answered = of_agent(spender, Stage.ANSWERED)
    _remove(spender, (entry for entry in answered if spender.now - entry.at >= patience))


def is_recorded(spender: Spender, calls: Collection[Call]) -> bool:
    """Whether the ledger holds the response that made these calls."""
    if not spender.host.transcript_lags:
        return True
    recent = spender.ledger.recent(spender.agent_id)
    return any(call.id in request.calls for request in recent for call in calls)


def promise(spender: Spender, event: Event, call: Call, amount: int) -> None:
    """Without a request gate, hold money from the call that starts a subagent until its start."""
    entry = _next_entry(spender, Stage.PROMISED, amount)
    spender.book.put(replace(entry, ordinal=0, call=call.id, host_pid=event.host_pid))


def take_promise(spender: Spender) -> int:
    """Hand the oldest promise over to this new subagent, and return its amount or 0."""
    promises = of_session(spender, Stage.PROMISED)
    if not promises:
        return 0
    oldest = min(promises, key=lambda entry: entry.at)
    spender.book.remove(oldest)
    return oldest.nanos


def break_promises(spender: Spender, calls: Collection[Call]) -> None:
    """Free what was promised for calls that have started no subagent after all."""
    never_ran = {call.id for call in calls if call.failed or call.refused}
    promises = of_session(spender, Stage.PROMISED)
    _remove(spender, (entry for entry in promises if entry.call in never_ran))


def release_subagents(spender: Spender, gone: Collection[str]) -> None:
    """Free the requests of subagents that have ended without a word."""
    in_flight = of_session(spender, Stage.IN_FLIGHT)
    _remove(spender, (entry for entry in in_flight if entry.agent and entry.agent in gone))


def end_process(spender: Spender, host_pid: int, *, killed: bool, cleared: bool = False) -> None:
    """Close the entries of a host process that has left the session."""
    for entry in of_session(spender, *UNDER_WAY):
        if entry.host_pid != host_pid:
            continue
        if cleared and entry.gated and entry.agent:
            continue  # the gate will report this request's end in the next session
        if killed and entry.stage == Stage.IN_FLIGHT and not entry.guessed:
            spender.book.put(replace(entry, stage=Stage.ABANDONED))
        else:
            spender.book.remove(entry)


def begin_session(spender: Spender) -> None:
    """A session that starts again has nothing under way."""
    _remove(spender, of_session(spender, *LIFETIMES))


def tidy(spender: Spender) -> None:
    """Remove this session's entries that the ledger has taken over, or that have lapsed."""
    for entry in of_session(spender, *Stage):
        # A lapsed request may still be answered. Its entry holds no money any more,
        # but its ordinal tells whether the ledger has that response already.
        if _is_over(spender, entry) and not _awaits_gate(entry):
            spender.book.remove(entry)
        elif entry.stage in LIFETIMES and entry.at > spender.now:  # the clock has been set back
            spender.book.put(replace(entry, at=spender.now))


def give_up_on_transcript(spender: Spender) -> None:
    """Record as surplus what the transcripts, which have just been read, still do not show."""
    for entry in of_session(spender, Stage.SETTLED):
        if spender.now - entry.at > NO_TRANSCRIPT_SECONDS:
            spender.book.remove(entry)
            spender.ledger.add_surplus(entry.nanos, entry.at)


def has_lapsed(entry: Reservation, now: float) -> bool:
    if entry.stage == Stage.CLOSING and entry.agent:
        return now - entry.at > SILENT_SECONDS
    return entry.stage in LIFETIMES and now - entry.at > LIFETIMES[entry.stage]


def _is_over(spender: Spender, entry: Reservation) -> bool:
    if has_lapsed(entry, spender.now):
        return True
    if not entry.ordinal:
        return False  # its owner removes it
    if _awaits_gate(entry):
        return False  # a transcript can show a response that still streams, without its output
    return entry.ordinal <= spender.ledger.count(entry.session, entry.agent)


def _awaits_gate(entry: Reservation) -> bool:
    """Whether this is a host's request whose end the gate has yet to report."""
    return entry.gated and entry.stage == Stage.IN_FLIGHT and entry.ordinal > 0


def _advanced(spender: Spender, stage: Stage, amount: int) -> Reservation:
    """This agent's request in flight at a later stage, or a new entry if there is none."""
    in_flight = of_agent(spender, Stage.IN_FLIGHT)
    entry = in_flight[0] if in_flight else _next_entry(spender, stage, amount)
    guessed = entry.guessed and stage != Stage.SETTLED
    return replace(entry, stage=stage, nanos=amount, at=spender.now, guessed=guessed)


def _next_entry(spender: Spender, stage: Stage, amount: int) -> Reservation:
    recorded = spender.ledger.count(spender.session_id, spender.agent_id)
    awaited = [entry.ordinal for entry in of_agent(spender, Stage.ANSWERED, Stage.SETTLED)]
    return Reservation(
        session=spender.session_id,
        agent=spender.agent_id,
        scopes=spender.scopes,
        stage=stage,
        nanos=amount,
        at=spender.now,
        ordinal=max(recorded, *awaited, 0) + 1,
    )


def _remove(spender: Spender, entries: Iterable[Reservation]) -> None:
    for entry in list(entries):
        spender.book.remove(entry)
