"""The ledger's sums for a report."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from orstrum.core.avoidable import Kind
from orstrum.core.model.request import shares
from orstrum.core.model.units import HOUR
from orstrum.store import ledger
from orstrum.store.database import Database
from orstrum.store.selection import Selection

Key = TypeVar("Key", str, date)

SUMS = (
    "sum(input), sum(output), sum(cache_read), sum(cache_write), sum(nanos),"
    " sum(nanos * assumed), sum(NOT side)"
)
HOURLY_SUMS = (
    "sum(input), sum(output), sum(cache_read), sum(cache_write), sum(nanos),"
    " sum(assumed_nanos), sum(requests)"
)
SESSIONS = "SELECT id FROM sessions WHERE :host IN ('', host) AND :project IN ('', project)"


class Totals(NamedTuple):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    nanos: int = 0
    assumed_nanos: int = 0  # the part that is at assumed prices
    requests: int = 0


class Spender(Struct, frozen=True):
    """One agent, with its part of a selection."""

    session: str
    agent: str  # empty for the main agent
    host: str
    project: str
    first_at: float
    totals: Totals


class HostFigure(Struct, frozen=True):
    session: str
    host_nanos: int
    ledger_nanos: int


def add(parts: Iterable[Sequence[int]]) -> Totals:
    return Totals(*map(sum, zip(*parts, strict=True)))


def gather(pairs: Iterable[tuple[Key, Sequence[int]]]) -> dict[Key, Totals]:
    """The sum for each key, the dearest first."""
    parts = defaultdict(list)
    for key, part in pairs:
        parts[key].append(part)
    sums = {key: add(each) for key, each in parts.items()}
    return dict(sorted(sums.items(), key=lambda item: (-item[1].nanos, item[0])))


def by_day(db: Database, selection: Selection) -> dict[date, Totals]:
    """Local days, which are not all 24 hours long and need not start on an hour of UTC."""
    first_query = f"SELECT at {_in_period(selection)} ORDER BY at LIMIT 1"
    days: dict[date, Totals] = {}
    rest = selection
    while first := db.execute(first_query, rest.values()).fetchone():
        day = date.fromtimestamp(first[0])
        midnight = _midnight_after(first[0])
        start = max(rest.since, first[0] // HOUR * HOUR)
        of_day = replace(rest, since=start, until=min(midnight, selection.until))
        days[day] = add([days.get(day, Totals()), *_parts(db, of_day)])
        rest = replace(rest, since=midnight)
    return days


def last_before(db: Database, selection: Selection) -> float | None:
    """The time of the last request that only the start of the period leaves out."""
    row = db.execute(
        f"SELECT at FROM requests WHERE at < :since {_of_agents(selection)}"
        " ORDER BY at DESC LIMIT 1",
        selection.values(),
    ).fetchone()
    return row[0] if row else None


def by_model(db: Database, selection: Selection) -> dict[str, Totals]:
    """The fixed prices of tools are under the model ""."""
    return gather(_by_column(db, selection, "model"))


def by_branch(db: Database, selection: Selection) -> dict[str, Totals]:
    return gather(_by_column(db, selection, "branch"))


def by_tool(db: Database, selection: Selection) -> dict[str, Totals]:
    """Each response is split evenly among its calls, and one with none is under the tool ""."""

    def split() -> Iterator[tuple[str, Sequence[int]]]:
        for names, sums in _by_column(db, selection, "tools"):
            tools = names.split(ledger.SEPARATOR)
            columns = [[share for _, share in shares(each, tools)] for each in sums]
            yield from zip(tools, zip(*columns, strict=True), strict=True)

    return gather(split())


def spenders(db: Database, selection: Selection) -> list[Spender]:
    grouped = _grouped(selection, "agent", f"min(at), {SUMS}")
    rows = db.execute(
        f"SELECT session, name, host, project, sums.* FROM ({grouped}) AS sums"
        " JOIN agents ON agents.id = agent JOIN sessions ON sessions.id = session",
        selection.values(),
    )
    return [
        Spender(session, name, host, project, first_at, Totals(*sums))
        for session, name, host, project, _agent, first_at, *sums in rows
    ]


def last_branch(db: Database, selection: Selection, session: str) -> str:
    """The branch that a session's main agent was last on."""
    row = db.execute(
        "SELECT branch FROM requests INDEXED BY requests_by_agent"
        " WHERE agent = (SELECT id FROM agents WHERE session = :session ORDER BY name LIMIT 1)"
        " AND at < :until AND branch != '' ORDER BY at DESC LIMIT 1",
        {"session": session, "until": selection.until},
    ).fetchone()
    return row[0] if row else ""


def avoidable(db: Database, selection: Selection) -> dict[Kind, dict[str, int]]:
    """The nanodollars of each kind, by session, as of the last review."""
    rows = db.execute(
        "SELECT kind, session, sum(nanos) FROM"
        " (SELECT agent, kind, sum(nanos) AS nanos FROM avoidable"
        f"  WHERE at >= :since AND at < :until {_of_agents(selection)} GROUP BY agent, kind)"
        " JOIN agents ON agents.id = agent GROUP BY kind, session ORDER BY 3 DESC, session",
        selection.values(),
    )
    found: dict[Kind, dict[str, int]] = defaultdict(dict)
    for kind, session, nanos in rows:
        found[Kind(kind)][session] = nanos
    return found


def assumed_models(db: Database, selection: Selection) -> list[str]:
    query = (
        "SELECT DISTINCT model FROM requests INDEXED BY requests_assumed"
        f" WHERE assumed AND at >= :since AND at < :until {_of_agents(selection)}"
    )
    return [model for (model,) in db.execute(query, selection.values())]


def host_figures(db: Database, selection: Selection) -> list[HostFigure]:
    """The host's own total for each session of the period, beside the ledger's for all of it."""
    rows = db.execute(
        "SELECT id, json_extract(state, '$.spend.host_nanos') AS figure,"
        " (SELECT coalesce(sum(nanos), 0) FROM agents JOIN tool_spend ON agent = agents.id"
        "  WHERE session = sessions.id)"
        f" FROM sessions WHERE {_was_live(selection)} AND figure ORDER BY seen_at",
        selection.values(),
    )
    return [HostFigure(*row) for row in rows]


def unmeasured(db: Database, selection: Selection) -> list[str]:
    """The sessions whose spend neither a transcript nor their host has shown."""
    query = (
        f"SELECT id FROM sessions WHERE {_was_live(selection)}"
        " AND json_extract(state, '$.spend.unmetered')"
    )
    return [id for (id,) in db.execute(query, selection.values())]


def projects(db: Database) -> list[str]:
    query = "SELECT DISTINCT project FROM sessions WHERE project != '' ORDER BY project"
    return [project for (project,) in db.execute(query)]


def week_peaks(db: Database) -> dict[str, dict[int, float]]:
    """Each account's highest weekly percentage, by hour since the epoch."""
    rows = db.execute(
        "SELECT accounts.id, peak.key, peak.value"
        " FROM accounts, json_each(state, '$.peaks') AS peak"
    )
    found: dict[str, dict[int, float]] = defaultdict(dict)
    for account, hour, percent in rows:
        found[account][int(hour)] = percent
    return found


def _parts(db: Database, selection: Selection) -> list[Sequence[int]]:
    """Sums that add up to a selection: of its whole hours, and of the requests around them."""
    first_hour = math.ceil(selection.since / HOUR)
    end_hour = int(selection.until // HOUR)
    edges = [selection]
    parts: list[Any] = []
    if first_hour < end_hour and not selection.is_filtered:
        query = f"SELECT {HOURLY_SUMS} FROM hourly_spend WHERE hour >= ? AND hour < ?"
        parts += db.execute(query, (first_hour, end_hour))
        edges = [
            replace(selection, until=first_hour * HOUR),
            replace(selection, since=end_hour * HOUR),
        ]
    for edge in edges:
        parts += db.execute(f"SELECT {SUMS} {_in_period(edge)}", edge.values())
    return [part for part in parts if None not in part]  # the sum of no rows


def _in_period(selection: Selection) -> str:
    return f"FROM requests WHERE at >= :since AND at < :until {_of_agents(selection)}"


def _midnight_after(at: float) -> float:
    midnight = datetime.combine(date.fromtimestamp(at) + timedelta(days=1), time())
    if midnight.timestamp() <= at:  # the clocks went back across midnight, so it comes twice
        midnight = midnight.replace(fold=1)
    return midnight.timestamp()


def _by_column(db: Database, selection: Selection, column: str) -> Iterator[tuple[str, list[int]]]:
    for key, *sums in db.execute(_grouped(selection, column, SUMS), selection.values()):
        yield key, sums


def _grouped(selection: Selection, column: str, figures: str) -> str:
    # A plus sign keeps an index from being used. A period is quickest through the index on time,
    # and all history without it.
    at = "at" if selection.since else "+at"
    group = f"+{column}" if selection.since else column
    return (
        f"SELECT {column}, {figures} FROM requests"
        f" WHERE {at} >= :since AND {at} < :until {_of_agents(selection)} GROUP BY {group}"
    )


def _of_agents(selection: Selection) -> str:
    if not selection.is_filtered:
        return ""
    return f"AND +agent IN (SELECT id FROM agents WHERE session IN ({SESSIONS}))"


def _was_live(selection: Selection) -> str:
    """The condition for a session that hooks saw during the period."""
    began = "json_extract(state, '$.life.started_at')"
    condition = f"seen_at AND seen_at >= :since AND coalesce({began}, 0) < :until"
    return f"{condition} AND id IN ({SESSIONS})" if selection.is_filtered else condition
