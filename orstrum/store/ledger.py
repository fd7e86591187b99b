"""Recording spend, so that each response counts once however often it is read."""

from __future__ import annotations

from orstrum.core import prices
from orstrum.core.events import Note
from orstrum.core.requests import Request
from orstrum.store.database import storable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

    from orstrum.core.policy import Prices
    from orstrum.store.database import Database

HOUR = 3600
SEPARATOR = "\t"  # between the ids, and between the tools, of a response's calls
KEYS_PER_QUERY = 500
SELECT = (
    "SELECT key, at, model, input, output, cache_read, cache_write, cache_write_1h, web_searches,"
    " context, fast, us_only, side, plan, nanos, call_ids, tools, session, name"
    " FROM requests JOIN agents ON agents.id = agent"
)


def record(
    db: Database, requests: Sequence[Request], rates: Prices, host: str, account: str
) -> list[Note]:
    """Price and store what is new in `requests`, and return an audit note for each spender."""
    writer = _Writer(db, rates, host, account)
    writer.load({request.id for request in requests if not request.amends})
    for request in requests:
        if not request.amends:
            writer.merge(request)
    writer.flush()
    for request in requests:
        if request.amends:
            writer.amend(request)
    return writer.notes("recorded")


def reprice(db: Database, rates: Prices) -> list[Note]:
    """Correct the requests whose price was assumed, and is now listed or set by the user."""
    writer = _Writer(db, rates, "", "")
    for (model,) in db.execute("SELECT DISTINCT model FROM requests WHERE assumed").fetchall():
        if prices.basis(model, rates) != "assumed":
            for row in db.execute(f"{SELECT} WHERE assumed AND model = ?", (model,)):
                writer.change(row[0], from_row(row), from_row(row))
    writer.flush()
    return writer.notes("repriced")


def recent(db: Database, session: str, agent: str, count: int) -> list[Request]:
    query = f"{SELECT} WHERE session = ? AND name = ? AND NOT side ORDER BY at DESC LIMIT ?"
    return [from_row(row) for row in db.execute(query, (session, agent, count))][::-1]


def from_row(row: Sequence[Any]) -> Request:
    request = Request(*row[2:7])
    request.id, request.at = row[:2]
    request.cache_write_1h, request.web_searches, request.context = row[7:10]
    request.fast, request.us_only, request.side, request.plan, request.nanos = row[10:15]
    if row[15]:
        request.calls = dict(zip(row[15].split(SEPARATOR), row[16].split(SEPARATOR), strict=False))
    request.session, request.agent = row[17:]
    return request


def shares(amount: int, tools: Sequence[str]) -> list[tuple[str, int]]:
    """Split an amount evenly among a response's calls. With no call it goes to the tool ""."""
    if len(tools) <= 1:
        return [(tools[0] if tools else "", amount)]
    share, rest = divmod(amount, len(tools))
    return [(tool, share + (index < rest)) for index, tool in enumerate(tools)]


class _Writer:
    """Gathers changes to requests, and writes them together with their running sums."""

    def __init__(self, db: Database, rates: Prices, host: str, account: str) -> None:
        self.db, self.rates, self.host, self.account = db, rates, host, account
        self.known: dict[str, Request] = {}
        self.changes: dict[str, tuple[Request | None, Request]] = {}  # as stored, and as it will be
        self.agents: dict[tuple[str, str], tuple[int, str]] = {}
        self.spent: dict[tuple[str, str], list[int]] = {}  # money, and requests touched

    def load(self, keys: Iterable[str]) -> None:
        wanted = [storable(key) for key in keys]
        for start in range(0, len(wanted), KEYS_PER_QUERY):
            some = wanted[start : start + KEYS_PER_QUERY]
            rows = self.db.execute(f"{SELECT} WHERE key IN ({','.join('?' * len(some))})", some)
            self.known.update((row[0], from_row(row)) for row in rows)

    def merge(self, new: Request) -> None:
        key = storable(new.id)
        old = self.known.get(key)
        if old and not new.certain and _prompt(old) != _prompt(new):
            key = f"{key} {_prompt(new)}"  # a gateway gave one id to two responses
            if key not in self.known:
                self.load([key])
            old = self.known.get(key)
        if old:
            if new.output <= old.output and new.calls.keys() <= old.calls.keys():
                return
            # A later line of the same response. A copy in another file stays with the original.
            calls = {**old.calls, **new.calls}
            new = (new if new.output > old.output else old).copy()
            new.calls, new.at, new.plan = calls, old.at, old.plan
            new.session, new.agent = old.session, old.agent
        self.change(key, old, new)

    def amend(self, fuller: Request) -> None:
        for last in recent(self.db, storable(fuller.session), storable(fuller.agent), 1):
            if _prompt(last) == _prompt(fuller) and fuller.output > last.output:
                new = last.copy()
                new.output = fuller.output
                self.change(last.id, last, new)
                self.flush()

    def change(self, key: str, old: Request | None, new: Request) -> None:
        self.known[key] = new
        self.changes[key] = (self.changes[key][0] if key in self.changes else old, new)

    def flush(self) -> None:
        rows = []
        tools: dict[tuple[int, str], list[int]] = {}
        hours: dict[tuple[int, str], list[int]] = {}
        for key, (old, new) in self.changes.items():
            if new.model:  # a tool's fee comes priced
                new.nanos = prices.cost(new, self.rates)
            new.plan = new.plan and not new.fast  # fast mode is paid from credits
            agent, account = self._agent(new)
            rows.append(self._row(key, agent, new))
            for request, sign in ((old, -1), (new, 1)) if old else ((new, 1),):
                turn = not request.side
                for tool, share in shares(request.nanos, [*request.calls.values()]):
                    _add(tools, (agent, storable(tool)), sign * share, sign * turn)
                    turn = False
                amount = sign * request.nanos
                _add(hours, (int(request.at // HOUR), account), amount, amount * request.plan)
            _add(self.spent, (new.session, new.agent), new.nanos - (old.nanos if old else 0), 1)
        self.changes = {}
        if not rows:
            return
        self.db.executemany(f"INSERT OR REPLACE INTO requests VALUES ({','.join('?' * 19)})", rows)
        self.db.executemany(
            "INSERT INTO tool_spend VALUES (?, ?, ?, ?) ON CONFLICT (agent, tool) DO UPDATE SET"
            " nanos = nanos + excluded.nanos, requests = requests + excluded.requests",
            [(*key, *sums) for key, sums in tools.items()],
        )
        self.db.executemany(
            "INSERT INTO hourly_spend VALUES (?, ?, ?, ?) ON CONFLICT (hour, account) DO UPDATE SET"
            " nanos = nanos + excluded.nanos, plan_nanos = plan_nanos + excluded.plan_nanos",
            [(*key, *sums) for key, sums in hours.items()],
        )

    def notes(self, decision: str) -> list[Note]:
        totals = {session: self._total(session) for session in {key[0] for key in self.spent}}
        notes = []
        for (session, agent), (cost, count) in reversed(self.spent.items()):
            note = Note("spend", decision, "", {"requests": count})
            note.session, note.agent = storable(session), storable(agent)
            note.cost, note.total = cost, totals[session]
            totals[session] -= cost
            notes.append(note)
        return notes[::-1]

    def _total(self, session: str) -> int:
        query = "SELECT sum(nanos) FROM agents JOIN tool_spend ON agent = id WHERE session = ?"
        return int(self.db.execute(query, (storable(session),)).fetchone()[0])

    def _agent(self, request: Request) -> tuple[int, str]:
        """The row of the request's agent, made if need be, and its account."""
        key = (request.session, request.agent)
        if key not in self.agents:
            session, name = storable(request.session), storable(request.agent)
            self.db.execute(
                "INSERT OR IGNORE INTO sessions (id, host, account, directory) VALUES (?, ?, ?, ?)",
                (session, self.host, self.account, storable(request.project)),
            )
            insert = "INSERT OR IGNORE INTO agents (session, name) VALUES (?, ?)"
            self.db.execute(insert, (session, name))
            self.agents[key] = self.db.execute(
                "SELECT agents.id, account FROM agents JOIN sessions ON sessions.id = session"
                " WHERE session = ? AND name = ?",
                (session, name),
            ).fetchone()
        return self.agents[key]

    def _row(self, key: str, agent: int, r: Request) -> tuple[object, ...]:
        assumed = bool(r.model) and prices.basis(r.model, self.rates) == "assumed"
        return (
            *(key, agent, r.at, storable(r.model), r.input, r.output, r.cache_read, r.cache_write),
            *(r.cache_write_1h, r.web_searches, r.context, r.fast, r.us_only, r.side, r.plan),
            r.nanos,
            storable(SEPARATOR.join(r.calls)),
            storable(SEPARATOR.join(r.calls.values())),
            assumed,
        )


def _prompt(request: Request) -> tuple[int, int, int]:
    return request.input, request.cache_read, request.cache_write


def _add(sums: dict[Any, list[int]], key: object, first: int, second: int) -> None:
    pair = sums.setdefault(key, [0, 0])
    pair[0] += first
    pair[1] += second
