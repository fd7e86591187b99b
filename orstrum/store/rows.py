"""The ledger's rows, and writing them together with their running sums."""

from collections import defaultdict
from collections.abc import Sequence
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
INSERT = f"INSERT OR REPLACE INTO requests ({COLUMNS}) VALUES (?{',?' * COLUMNS.count(',')})"
SELECT = f"SELECT {COLUMNS}, session, name FROM requests JOIN agents ON agents.id = agent"


class Row(Struct, gc=False):
    request: Request  # its id is the row's key
    outdated: bool = False  # an earlier release recorded it, and no transcript has confirmed it
    assumed: bool = False  # its model has no known price. The writer sets this.


class _Sum(Struct, gc=False):
    nanos: int = 0
    requests: int = 0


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

    def add(self, row: Row, sign: int) -> None:
        request = row.request
        nanos = sign * request.nanos
        self.nanos += nanos
        if request.plan:
            self.plan_nanos += nanos
        if row.assumed:
            self.assumed_nanos += nanos
        self.input += sign * request.input
        self.output += sign * request.output
        self.cache_read += sign * request.cache_read
        self.cache_write += sign * request.cache_write
        if not request.side:
            self.requests += sign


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
    written: _Sum = field(default_factory=_Sum)
    # These hold what has changed since the last flush.
    by_tool: dict[str, _Sum] = field(default_factory=lambda: defaultdict(_Sum))
    by_hour: dict[int, _HourSum] = field(default_factory=lambda: defaultdict(_HourSum))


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
    return Row(request, bool(outdated), bool(assumed))


class Writer:
    """Gathers changes to rows, and then prices and writes them."""

    def __init__(self, db: Database, rates: Prices, host: str = "", account: str = "") -> None:
        self._db = db
        self._rates = rates
        self._host = host  # this and the account are given to sessions that are new
        self._account = account
        self._changes: dict[str, tuple[Row | None, Row | None]] = {}  # as stored, and as it will be
        self._spenders: dict[tuple[str, str], _Spender] = {}
        self._price_sources = {"": ""}

    def change(self, key: str, old: Row | None, new: Row | None) -> None:
        """Add, replace or remove a row."""
        stored = self._changes[key][0] if key in self._changes else old
        self._changes[key] = (stored, new)

    def flush(self) -> None:
        if not self._changes:
            return
        written = []
        priced = set()
        for key, (old, new) in self._changes.items():
            if old:
                self._count(old, -1)
            if new is None:
                self._db.execute("DELETE FROM requests WHERE key = ?", (key,))
                continue
            request = new.request
            source = self._price(request)
            new.assumed = source == "assumed"
            agent = self._count(new, 1)
            rest = (request.nanos, +new.assumed, +new.outdated, request.branch)
            written.append((key, agent, *facts(request), *rest))
            if request.model:
                priced.add((request.model, source, agent))
        self._changes.clear()
        self._db.executemany(INSERT, written)
        self._db.executemany("INSERT OR IGNORE INTO pricings VALUES (?, ?, ?)", priced)
        self._write_sums()

    def notes(self, decision: str) -> list[AuditEvent]:
        """An audit note for each spender whose rows have changed."""
        totals = {session: self._total(session) for session in {key[0] for key in self._spenders}}
        notes = []
        for (session, agent), spender in reversed(self._spenders.items()):
            note = AuditEvent(AuditType.SPEND, decision, "", {"requests": spender.written.requests})
            note.session = storable(session)
            note.agent = storable(agent)
            note.cost = spender.written.nanos
            note.total = totals[session]
            totals[session] -= spender.written.nanos
            notes.append(note)
        return notes[::-1]

    def _price(self, request: Request) -> str:
        """Set a request's cost, and return where its price comes from."""
        if request.model:  # a tool's fee comes priced
            request.nanos = prices.cost(request, self._rates)
        if request.fast:  # fast mode is paid from credits
            request.plan = False
        if request.model not in self._price_sources:
            self._price_sources[request.model] = prices.source(request.model, self._rates)
        return self._price_sources[request.model]

    def _count(self, row: Row, sign: int) -> int:
        """Add a row to the running sums, or take it out, and return the id of its agent."""
        request = row.request
        spender = self._spenders.get((request.session, request.agent)) or self._add(request)
        turns = 0 if request.side else sign
        for tool, share in shares(request.nanos, [*request.calls.values()]):
            of_tool = spender.by_tool[tool]
            of_tool.nanos += sign * share
            of_tool.requests += turns
            turns = 0  # a response is one turn, however many calls it makes
        spender.by_hour[int(request.at // HOUR)].add(row, sign)
        spender.written.nanos += sign * request.nanos
        spender.written.requests += sign > 0
        return spender.id

    def _write_sums(self) -> None:
        changed = [each for each in self._spenders.values() if each.by_hour]
        tools = [(each, *item) for each in changed for item in each.by_tool.items()]
        hours = [(each, *item) for each in changed for item in each.by_hour.items()]
        self._db.executemany(
            "INSERT INTO tool_spend VALUES (?, ?, ?, ?) ON CONFLICT (agent, tool) DO UPDATE SET"
            " nanos = nanos + excluded.nanos, requests = requests + excluded.requests",
            [(spender.id, tool, sums.nanos, sums.requests) for spender, tool, sums in tools],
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
            spender.by_tool.clear()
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
