"""The sums and events of a period, as the report shows them."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from orstrum.core.model.request import shares
from orstrum.store import ledger
from orstrum.store.database import Database

SUMS = (
    "sum(input), sum(output), sum(cache_read), sum(cache_write), sum(nanos),"
    " sum(nanos * assumed), sum(NOT side)"
)
ACTIONS = ("stop", "denial", "fault", "warning")  # the gravest first


class Totals(NamedTuple):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    nanos: int = 0
    assumed_nanos: int = 0  # the part that is at assumed prices
    requests: int = 0


class Spender(NamedTuple):
    session: str
    agent: str  # empty for the main agent
    project: str


class Action(NamedTuple):
    """The latest of the times that one rule acted in one way on one agent."""

    at: float
    type: str
    session: str
    agent: str
    kind: str | None
    key: str | None
    reason: str
    times: int


class HostFigure(NamedTuple):
    session: str
    host_nanos: int
    ledger_nanos: int


def add(parts: Iterable[Sequence[int]]) -> Totals:
    return Totals(*map(sum, zip(*parts, strict=True)))


def gather(pairs: Iterable[tuple[str, Sequence[int]]]) -> dict[str, Totals]:
    """The sum for each key, the dearest first."""
    parts = defaultdict(list)
    for key, part in pairs:
        parts[key].append(part)
    sums = {key: add(each) for key, each in parts.items()}
    return dict(sorted(sums.items(), key=lambda item: (-item[1].nanos, item[0])))


def by_day(db: Database, since: float) -> dict[date, Totals]:
    """Local days, which are not all 24 hours long and need not start on an hour of UTC."""
    days: dict[date, Totals] = {}
    first = "SELECT min(at) FROM requests WHERE at >= ?"
    while (at := db.execute(first, (since,)).fetchone()[0]) is not None:
        day = date.fromtimestamp(at)
        midnight = datetime.combine(day + timedelta(days=1), time())
        since = midnight.timestamp()
        if since <= at:  # the clocks went back across midnight, so it comes twice
            since = midnight.replace(fold=1).timestamp()
        query = f"SELECT {SUMS} FROM requests WHERE at >= ? AND at < ?"
        days[day] = add([days.get(day, Totals()), db.execute(query, (at, since)).fetchone()])
    return days


def by_model(db: Database, since: float) -> dict[str, Totals]:
    """The fixed prices of tools are under the model ""."""
    return gather((model, sums) for model, *sums in db.execute(_grouped("model", since), (since,)))


def by_spender(db: Database, since: float) -> dict[Spender, Totals]:
    rows = db.execute(
        f"SELECT session, name, directory, sums.* FROM ({_grouped('agent', since)}) AS sums"
        " JOIN agents ON agents.id = agent JOIN sessions ON sessions.id = session",
        (since,),
    )
    return {Spender(*row[:3]): Totals(*row[4:]) for row in rows}


def by_tool(db: Database, since: float) -> dict[str, Totals]:
    """Each response is split evenly among its calls, and one with none is under the tool ""."""

    def split() -> Iterator[tuple[str, Sequence[int]]]:
        for names, *sums in db.execute(_grouped("tools", since), (since,)):
            tools = names.split(ledger.SEPARATOR)
            columns = [[share for _, share in shares(each, tools)] for each in sums]
            yield from zip(tools, zip(*columns, strict=True), strict=True)

    return gather(split())


def assumed_models(db: Database, since: float) -> list[str]:
    query = (
        "SELECT DISTINCT model FROM requests INDEXED BY requests_assumed WHERE assumed AND at >= ?"
    )
    return [model for (model,) in db.execute(query, (since,))]


def actions(db: Database, since: float) -> list[Action]:
    """What Orstrum warned of, denied or stopped, and its own faults, in the order of time."""
    rows = db.execute(
        "SELECT at_ms, type, session, agent, inputs, reason FROM audit INDEXED BY audit_decisions"
        f" WHERE type != 'spend' AND type IN {ACTIONS} AND at_ms >= ? ORDER BY seq",
        (since * 1000,),
    )
    latest: dict[tuple[object, ...], Action] = {}
    for at_ms, type, session, agent, text, reason in rows:
        inputs = json.loads(text)
        rule = (type, session, agent, inputs.get("kind"), inputs.get("key"))
        before = latest.pop(rule, None)
        latest[rule] = Action(at_ms / 1000, *rule, reason, before.times + 1 if before else 1)
    return list(latest.values())


def host_figures(db: Database, since: float) -> list[HostFigure]:
    """The host's own total for each session of the period, beside the ledger's for all of it."""
    rows = db.execute(
        "SELECT id, json_extract(state, '$.spend.host_nanos') AS figure,"
        " (SELECT coalesce(sum(nanos), 0) FROM agents JOIN tool_spend ON agent = agents.id"
        "  WHERE session = sessions.id)"
        " FROM sessions WHERE seen_at >= ? AND figure ORDER BY seen_at",
        (since,),
    )
    return [HostFigure(*row) for row in rows]


def unmeasured(db: Database, since: float) -> list[str]:
    """The sessions whose spend neither a transcript nor their host has shown."""
    query = (
        "SELECT id FROM sessions WHERE seen_at >= ? AND json_extract(state, '$.spend.unmetered')"
    )
    return [id for (id,) in db.execute(query, (since,))]


def accounts(db: Database) -> list[str]:
    return [id for (id,) in db.execute("SELECT id FROM accounts")]


def _grouped(column: str, since: float) -> str:
    # The plus signs choose the plan: the index on time for a period, a plain scan for everything.
    where, group = ("at", f"+{column}") if since else ("+at", column)
    return f"SELECT {column}, {SUMS} FROM requests WHERE {where} >= ? GROUP BY {group}"


def pruned_until(db: Database, since: float) -> float | None:
    """Where the audit trail now begins, if a prune has cut into the period."""
    first = db.execute("SELECT seq, at_ms / 1000.0 FROM audit ORDER BY seq LIMIT 1").fetchone()
    return first[1] if first and first[0] > 1 and first[1] > since else None
