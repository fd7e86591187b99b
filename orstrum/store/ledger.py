"""Recording spend, so that each response counts once however often it is read."""

from __future__ import annotations

from collections import defaultdict

from orstrum.core import prices
from orstrum.core.events import Note
from orstrum.core.requests import Request
from orstrum.core.samples import HOUR
from orstrum.store.database import storable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

    from orstrum.core.model.policy import Prices
    from orstrum.store.database import Database

    Sums = dict[tuple[int, str], list[int]]

SEPARATOR = "\x1f"  # between the ids, and between the tools, of a response's calls
KEYS_PER_QUERY = 500
SELECT = (
    "SELECT key, at, model, input, output, cache_read, cache_write, cache_write_1h, web_searches,"
    " context, fast, us_only, side, plan, nanos, call_ids, tools, copied, session, name"
    " FROM requests JOIN agents ON agents.id = agent"
)


def record(
    db: Database, requests: Sequence[Request], rates: Prices, host: str, account: str
) -> list[Note]:
    """Price and store what is new in `requests`, and return an audit note for each spender."""
    writer = Writer(db, rates, host, account)
    writer.load({request.id for request in requests if not request.amends})
    for request in requests:
        if request.amends:
            db.execute(
                "INSERT OR IGNORE INTO amendments VALUES (?, ?, ?, ?, ?, ?, 0)",
                (*_spender(request), *_prompt(request), request.output),
            )
        else:
            writer.merge(request)
    writer.flush()
    for session, agent in {(each.session, each.agent) for each in requests if each.agent}:
        writer.amend(storable(session), storable(agent))
    return writer.notes("recorded")


def recent(db: Database, session: str, agent: str, count: int) -> list[Request]:
    query = f"{SELECT} WHERE session = ? AND name = ? AND NOT side ORDER BY at DESC LIMIT ?"
    return [from_row(row) for row in db.execute(query, (session, agent, count))][::-1]


def from_row(row: Sequence[Any]) -> Request:
    request = Request(*row[2:7])
    request.id, request.at = row[:2]
    request.cache_write_1h, request.web_searches, request.context = row[7:10]
    request.fast, request.us_only, request.side, request.plan, request.nanos = row[10:15]
    if row[15] or row[16]:
        request.calls = dict(zip(row[15].split(SEPARATOR), row[16].split(SEPARATOR), strict=False))
    request.copied, request.session, request.agent = row[17:]
    return request


def shares(amount: int, tools: Sequence[str]) -> list[tuple[str, int]]:
    """Split an amount evenly among a response's calls. With no call it goes to the tool ""."""
    if len(tools) <= 1:
        return [(tools[0] if tools else "", amount)]
    share, rest = divmod(amount, len(tools))
    return [(tool, share + (index < rest)) for index, tool in enumerate(tools)]


class Writer:
    """Gathers changes to requests, and writes them together with their running sums."""

    def __init__(self, db: Database, rates: Prices, host: str, account: str) -> None:
        self.db, self.rates, self.host, self.account = db, rates, host, account
        self.known: dict[str, Request] = {}
        self.changes: dict[str, tuple[Request | None, Request]] = {}  # as stored, and as it will be
        # For each spender: its row, its account, and the money and requests written for it.
        self.agents: dict[tuple[str, str], tuple[int, str, list[int]]] = {}
        self.sources = {"": ""}  # of each model's price

    def load(self, keys: Iterable[str]) -> None:
        wanted = sorted(keys)  # neighbours share the pages of the index
        for start in range(0, len(wanted), KEYS_PER_QUERY):
            some = wanted[start : start + KEYS_PER_QUERY]
            rows = self.db.execute(f"{SELECT} WHERE key IN ({','.join('?' * len(some))})", some)
            self.known.update((row[0], from_row(row)) for row in rows)

    def rewrite(self, keys: Sequence[str]) -> None:
        """Price these requests again, with few of them in memory at once."""
        for start in range(0, len(keys), KEYS_PER_QUERY):
            self.known = {}
            self.load(keys[start : start + KEYS_PER_QUERY])
            self.changes = {key: (old, old.copy()) for key, old in self.known.items()}
            self.flush()

    def merge(self, new: Request) -> None:
        key = new.id
        old = self.known.get(key)
        if old is None:
            self.known[key], self.changes[key] = new, (None, new)
            return
        if not new.certain and _prompt(old) != _prompt(new):
            key = f"{key} {_prompt(new)}"  # a gateway gave one id to two responses
            if key not in self.known:
                self.load([key])
            old = self.known.get(key)
        if old:
            # A later line of the same response, or a copy of it, or the original of a copy.
            owner = new if _remoteness(new) < _remoteness(old) else old
            if owner is old and new.output <= old.output and new.calls.keys() <= old.calls.keys():
                return
            calls = {**old.calls, **new.calls}
            new = (new if new.output > old.output else old).copy()
            new.calls, new.at, new.plan, new.copied = calls, owner.at, owner.plan, owner.copied
            new.session, new.agent, new.project = owner.session, owner.agent, owner.project
        self.change(key, old, new)

    def amend(self, session: str, agent: str) -> None:
        """Apply each of the parent's counts, once, as soon as its request has been recorded."""
        same_prompt = "input = ? AND cache_read = ? AND cache_write = ?"
        waiting = self.db.execute(
            "SELECT input, cache_read, cache_write, output FROM amendments"
            " WHERE session = ? AND agent = ? AND NOT applied",
            (session, agent),
        )
        for *prompt, output in waiting.fetchall():
            row = self.db.execute(
                f"{SELECT} WHERE session = ? AND name = ? AND {same_prompt} AND NOT side"
                " ORDER BY at DESC LIMIT 1",
                (session, agent, *prompt),
            ).fetchone()
            if row is None:
                continue
            self.db.execute(
                "UPDATE amendments SET applied = 1"
                f" WHERE session = ? AND agent = ? AND {same_prompt} AND output = ?",
                (session, agent, *prompt, output),
            )
            old, new = from_row(row), from_row(row)
            if output > old.output:
                new.output = output
                self.change(old.id, old, new)
                self.flush()

    def change(self, key: str, old: Request | None, new: Request) -> None:
        self.known[key] = new
        self.changes[key] = (self.changes[key][0] if key in self.changes else old, new)

    def flush(self) -> None:
        rows, models = [], set()
        tools: Sums = defaultdict(lambda: [0, 0])
        hours: Sums = defaultdict(lambda: [0, 0])

        def count(request: Request, sign: int) -> int:
            spender = self.agents.get((request.session, request.agent)) or self._add_agent(request)
            agent, account, spent = spender
            amount, turns = sign * request.nanos, 0 if request.side else sign
            for tool, share in shares(request.nanos, [*request.calls.values()]):
                sums = tools[agent, tool]
                sums[0] += sign * share
                sums[1] += turns
                turns = 0
            sums = hours[int(request.at // HOUR), account]
            sums[0] += amount
            sums[1] += amount * request.plan
            spent[0] += amount
            spent[1] += sign > 0
            return agent

        for key, (old, new) in self.changes.items():
            if old:
                count(old, -1)
            if new.model:  # a tool's fee comes priced
                new.nanos = prices.cost(new, self.rates)
            if new.fast:  # fast mode is paid from credits
                new.plan = False
            agent = count(new, 1)
            rows.append(self._row(key, agent, new))
            models.add((new.model, agent))
        self.changes = {}
        if not rows:
            return
        self.db.executemany(f"INSERT OR REPLACE INTO requests VALUES ({','.join('?' * 20)})", rows)
        self.db.executemany(
            "INSERT OR IGNORE INTO pricings VALUES (?, ?, ?)",
            [(model, self.sources[model], agent) for model, agent in models if model],
        )
        self.db.executemany(
            "INSERT INTO tool_spend VALUES (?, ?, ?, ?) ON CONFLICT (agent, tool) DO UPDATE SET"
            " nanos = nanos + excluded.nanos, requests = requests + excluded.requests",
            [(agent, tool, *sums) for (agent, tool), sums in tools.items()],
        )
        self.db.executemany(
            "INSERT INTO hourly_spend VALUES (?, ?, ?, ?) ON CONFLICT (hour, account) DO UPDATE SET"
            " nanos = nanos + excluded.nanos, plan_nanos = plan_nanos + excluded.plan_nanos",
            [(*key, *sums) for key, sums in hours.items()],
        )

    def notes(self, decision: str) -> list[Note]:
        totals = {session: self._total(session) for session in {key[0] for key in self.agents}}
        notes = []
        for (session, agent), (_, _, (cost, count)) in reversed(self.agents.items()):
            note = Note("spend", decision, "", {"requests": count})
            note.session, note.agent = storable(session), storable(agent)
            note.cost, note.total = cost, totals[session]
            totals[session] -= cost
            notes.append(note)
        return notes[::-1]

    def _total(self, session: str) -> int:
        query = "SELECT sum(nanos) FROM agents JOIN tool_spend ON agent = id WHERE session = ?"
        return int(self.db.execute(query, (storable(session),)).fetchone()[0])

    def _add_agent(self, request: Request) -> tuple[int, str, list[int]]:
        session, name = _spender(request)
        self.db.execute(
            "INSERT OR IGNORE INTO sessions (id, host, account, directory) VALUES (?, ?, ?, ?)",
            (session, self.host, self.account, storable(request.project)),
        )
        insert = "INSERT OR IGNORE INTO agents (session, name) VALUES (?, ?)"
        self.db.execute(insert, (session, name))
        id, account = self.db.execute(
            "SELECT agents.id, account FROM agents JOIN sessions ON sessions.id = session"
            " WHERE session = ? AND name = ?",
            (session, name),
        ).fetchone()
        spender = self.agents[request.session, request.agent] = (id, account, [0, 0])
        return spender

    def _row(self, key: str, agent: int, r: Request) -> tuple[object, ...]:
        if r.model not in self.sources:
            self.sources[r.model] = prices.source(r.model, self.rates)
        # sqlite3 binds an int several times faster than a bool, for which it seeks an adapter.
        return (
            key, agent, r.at, r.model, r.input, r.output, r.cache_read, r.cache_write,
            r.cache_write_1h, r.web_searches, r.context, +r.fast, +r.us_only, +r.side, +r.plan,
            r.nanos, SEPARATOR.join(r.calls), SEPARATOR.join(r.calls.values()),
            +r.copied, +(self.sources[r.model] == "assumed"),
        )  # fmt: skip


def _remoteness(request: Request) -> tuple[bool, bool]:
    """Forks and subagents copy history. Of two claims to one response, the lesser is the real."""
    return request.copied, request.agent != ""


def _spender(request: Request) -> tuple[str, str]:
    return storable(request.session), storable(request.agent)


def _prompt(request: Request) -> tuple[int, int, int]:
    return request.input, request.cache_read, request.cache_write
