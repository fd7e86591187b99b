"""The ledger's rows, and writing them together with their running sums."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from msgspec import Struct, field
from msgspec.structs import astuple

from orstrum.core.model.audit import AuditEvent, AuditType
from orstrum.core.model.policy import Prices
from orstrum.core.model.request import Request, Tier, shares
from orstrum.core.model.units import HOUR
from orstrum.core.pricing import prices
from orstrum.store import reviews
from orstrum.store.database import Database, storable

SEPARATOR = "\x1f"  # between the ids, and between the tools, of a response's calls
COLUMNS = (
    "key, agent, at, model, input, output, cache_read, cache_write, cache_write_1h, web_searches,"
    " context, fast, us_only, side, plan, call_ids, tools, copied, tier, nanos, assumed, outdated,"
    " branch"
)
WIDTH = COLUMNS.count(",") + 1
VALUES_PER_INSERT = 40 * WIDTH  # an old SQLite binds at most 999
SELECT = f"SELECT {COLUMNS}, session, name FROM requests JOIN agents ON agents.id = agent"


class Row(Struct, gc=False):
    request: Request  # its id is the row's key
    outdated: bool = False  # an earlier release recorded it, and no transcript has confirmed it
    priced: bool = False  # its cost is set already, at the writer's rates
    assumed: bool = False  # its model has no known price. The writer sets this.


class _HourSum(Struct, gc=False):
    """The figures of `hourly_spend`, in its order."""

    nanos: int = 0
    plan_nanos: int = 0
    assumed_nanos: int = 0
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    requests: int = 0

    def add(self, rows: Collection[Row], sign: int) -> None:
        requests = [row.request for row in rows]
        self.nanos += sign * sum([each.nanos for each in requests])
        self.plan_nanos += sign * sum([each.nanos for each in requests if each.plan])
        self.assumed_nanos += sign * sum([row.request.nanos for row in rows if row.assumed])
        self.input += sign * sum([each.input for each in requests])
        self.output += sign * sum([each.output for each in requests])
        self.cache_read += sign * sum([each.cache_read for each in requests])
        self.cache_write += sign * sum([each.cache_write for each in requests])
        self.requests += sign * len([each for each in requests if not each.side])


_HOUR_COLUMNS = _HourSum.__struct_fields__
_ADD_TO_HOUR = (
    f"INSERT INTO hourly_spend VALUES (?, ?{', ?' * len(_HOUR_COLUMNS)})"
    " ON CONFLICT (hour, account) DO UPDATE SET "
    + ", ".join(f"{name} = {name} + excluded.{name}" for name in _HOUR_COLUMNS)
)


class _Spender(Struct):
    id: int  # of its row in `agents`
    account: str
    project: str
    nanos: int = 0  # by which this writer has changed its spend
    written: int = 0  # rows
    # These hold what has changed since the last flush.
    tool_nanos: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    tool_turns: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    by_hour: dict[int, _HourSum] = field(default_factory=lambda: defaultdict(_HourSum))

    def count(self, hour: int, rows: Collection[Row], sign: int) -> None:
        """Add an hour's rows to the running sums, or take them out."""
        self.by_hour[hour].add(rows, sign)
        self.nanos += sign * sum([row.request.nanos for row in rows])
        for row in rows:
            request = row.request
            split = shares(request.nanos, [*request.calls.values()])
            for tool, share in split:
                self.tool_nanos[tool] += sign * share
            if not request.side:  # a response is one turn, however many calls it makes
                self.tool_turns[split[0][0]] += sign


class _Run(Struct):
    """Rows that are alike enough to be priced and added up together, which is quicker."""

    spender: _Spender
    hour: int
    model: str
    rows: dict[str, Row]  # by key


def select(db: Database, condition: str, values: Sequence[object] = ()) -> list[Row]:
    return [_from_columns(each) for each in db.execute(f"{SELECT} WHERE {condition}", values)]


def with_keys(db: Database, keys: Sequence[str]) -> list[Row]:
    return select(db, f"key IN ({','.join('?' * len(keys))})", keys)


def facts(request: Request) -> tuple[object, ...]:
    """The columns from `at` to `tier`: what a transcript says of a request."""
    # sqlite3 binds an int several times faster than a bool, for which it seeks an adapter.
    return (
        request.at, request.model, request.input, request.output, request.cache_read,
        request.cache_write, request.cache_write_1h, request.web_searches, request.context,
        +request.fast, +request.us_only, +request.side, +request.plan,
        SEPARATOR.join(request.calls), SEPARATOR.join(request.calls.values()),
        +request.copied, request.tier.value if request.tier else "",
    )  # fmt: skip


def _from_columns(columns: Sequence[Any]) -> Row:
    key, _agent, at, model, *rest = columns
    input, output, cache_read, cache_write, cache_write_1h, web_searches, context, *rest = rest
    fast, us_only, side, plan, call_ids, tools, copied, tier, nanos, *rest = rest
    assumed, outdated, branch, session, agent = rest
    request = Request(
        model, input, output, cache_read, cache_write, cache_write_1h, id=key, at=at,
        session=session, agent=agent, web_searches=web_searches, context=context, fast=bool(fast),
        us_only=bool(us_only), side=bool(side), plan=bool(plan), copied=bool(copied), nanos=nanos,
        tier=Tier(tier), branch=branch,
    )  # fmt: skip
    if call_ids or tools:
        request.calls = dict(zip(call_ids.split(SEPARATOR), tools.split(SEPARATOR), strict=False))
    return Row(request, bool(outdated), assumed=bool(assumed))


def _insert(db: Database, values: list[object]) -> None:
    """Add the rows whose columns follow one another in `values`.

    A statement for each row takes half as long again. Without FAIL, SQLite would lose that gain by
    preparing to undo each statement alone, though an error rolls back the whole transaction.
    """
    row = f"({','.join('?' * WIDTH)})"
    for start in range(0, len(values), VALUES_PER_INSERT):
        some = values[start : start + VALUES_PER_INSERT]
        rows = ",".join([row] * (len(some) // WIDTH))
        db.execute(f"INSERT OR FAIL INTO requests ({COLUMNS}) VALUES {rows}", some)


class Writer:
    """Gathers changes to rows, and then prices and writes them."""

    def __init__(self, db: Database, rates: Prices, host: str = "", account: str = "") -> None:
        self._db = db
        self._rates = rates
        self._host = host  # this and the account are given to sessions that are new
        self._account = account
        self._changes: dict[str, tuple[Row | None, Row | None]] = {}  # as stored, and as it will be
        self._spenders: dict[tuple[str, str], _Spender] = {}

    def change(self, key: str, old: Row | None, new: Row | None) -> None:
        """Add, replace or remove a row."""
        stored = self._changes[key][0] if key in self._changes else old
        self._changes[key] = (stored, new)

    def flush(self) -> None:
        if not self._changes:
            return
        old = {key: row for key, (row, _) in self._changes.items() if row}
        new = {key: row for key, (_, row) in self._changes.items() if row}
        self._changes.clear()
        self._db.executemany("DELETE FROM requests WHERE key = ?", zip(old))
        for run in self._runs(old):
            run.spender.count(run.hour, run.rows.values(), -1)
        values: list[object] = []
        for run in self._runs(new):
            self._price(run)
            run.spender.count(run.hour, run.rows.values(), 1)
            run.spender.written += len(run.rows)
            for key, row in run.rows.items():
                request = row.request
                values += (key, run.spender.id)
                values += facts(request)
                values += (request.nanos, +row.assumed, +row.outdated, request.branch)
        _insert(self._db, values)
        self._write_sums()

    def notes(self, decision: str) -> list[AuditEvent]:
        """An audit note for each spender whose rows have changed."""
        totals = {session: self._total(session) for session in {key[0] for key in self._spenders}}
        notes = []
        for (session, agent), spender in reversed(self._spenders.items()):
            note = AuditEvent(AuditType.SPEND, decision, "", {"requests": spender.written})
            note.session = storable(session)
            note.agent = storable(agent)
            note.cost = spender.nanos
            note.total = totals[session]
            totals[session] -= spender.nanos
            notes.append(note)
        return notes[::-1]

    def _price(self, run: _Run) -> None:
        """Set each request's cost, and note where the price comes from."""
        source = ""
        if run.model:  # a tool's fee comes priced
            source = prices.source(run.model, self._rates)
            pricing = (run.model, source, run.spender.id)
            self._db.execute("INSERT OR IGNORE INTO pricings VALUES (?, ?, ?)", pricing)
        for row in run.rows.values():
            request = row.request
            if run.model and not row.priced:
                request.nanos = prices.cost(request, self._rates)
            if request.fast:  # fast mode is paid from credits
                request.plan = False
            if source == "assumed":
                row.assumed = True

    def _runs(self, rows: dict[str, Row]) -> Iterator[_Run]:
        groups: dict[tuple[str, str, float, str], dict[str, Row]] = defaultdict(dict)
        for key, row in rows.items():
            request = row.request
            groups[request.session, request.agent, request.at // HOUR, request.model][key] = row
        for (session, agent, hour, model), alike in groups.items():
            first = next(iter(alike.values()))
            spender = self._spenders.get((session, agent)) or self._add(first.request)
            yield _Run(spender, int(hour), model, alike)

    def _write_sums(self) -> None:
        changed = [each for each in self._spenders.values() if each.by_hour]
        tools = [(each, *item) for each in changed for item in each.tool_nanos.items()]
        hours = [(each, *item) for each in changed for item in each.by_hour.items()]
        self._db.executemany(
            "INSERT INTO tool_spend VALUES (?, ?, ?, ?) ON CONFLICT (agent, tool) DO UPDATE SET"
            " nanos = nanos + excluded.nanos, requests = requests + excluded.requests",
            [(spender.id, tool, nanos, spender.tool_turns[tool]) for spender, tool, nanos in tools],
        )
        self._db.executemany(
            _ADD_TO_HOUR,
            [(hour, spender.account, *astuple(sums)) for spender, hour, sums in hours],
        )
        self._db.executemany(
            "INSERT INTO project_spend VALUES (?, ?, ?)"
            " ON CONFLICT (project, hour) DO UPDATE SET nanos = nanos + excluded.nanos",
            [(spender.project, hour, sums.nanos) for spender, hour, sums in hours],
        )
        reviews.note_changes(self._db, [spender.id for spender in changed])
        for spender in changed:
            spender.tool_nanos.clear()
            spender.tool_turns.clear()
            spender.by_hour.clear()

    def _total(self, session: str) -> int:
        query = "SELECT sum(nanos) FROM agents JOIN tool_spend ON agent = id WHERE session = ?"
        return int(self._db.execute(query, (storable(session),)).fetchone()[0])

    def _add(self, request: Request) -> _Spender:
        names = (storable(request.session), storable(request.agent))
        self._db.execute(
            "INSERT OR IGNORE INTO sessions (id, host, account, directory) VALUES (?, ?, ?, ?)",
            (names[0], self._host, self._account, storable(request.project)),
        )
        self._db.execute("INSERT OR IGNORE INTO agents (session, name) VALUES (?, ?)", names)
        id, account, project = self._db.execute(
            "SELECT agents.id, account, project FROM agents JOIN sessions ON sessions.id = session"
            " WHERE session = ? AND name = ?",
            names,
        ).fetchone()
        spender = _Spender(id, account, project)
        self._spenders[request.session, request.agent] = spender
        return spender
