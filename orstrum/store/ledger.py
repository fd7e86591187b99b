"""Recording spend, so that each response counts once however often it is read.

When a release reads transcripts better than the one before, its migration marks every row as
outdated and rewinds every cursor. Each read then names the spans of time that it covers. An
outdated row in such a span is corrected if the read yields it, and removed if not. A row whose
transcript is gone lies in no span, and stays as it is.
"""

import itertools
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

from orstrum.core.model.audit import AuditEvent
from orstrum.core.model.policy import Prices
from orstrum.core.model.request import Coverage, Request
from orstrum.store import duplicates, rows
from orstrum.store.database import Database, storable
from orstrum.store.rows import SEPARATOR, Row, Writer

__all__ = ["SEPARATOR", "first_requests", "recent", "record", "withdraw"]

KEYS_PER_QUERY = 500
CLOCK_SLACK_SECONDS = 300
OF_AGENT = "session = ? AND name = ?"
IN_SPAN = f"{OF_AGENT} AND at BETWEEN ? AND ?"
SAME_PROMPT = "input = ? AND cache_read = ? AND cache_write = ?"


def record(
    db: Database,
    requests: Sequence[Request],
    rates: Prices,
    host: str,
    account: str,
    covered: Iterable[Coverage] = (),
    *,
    priced: bool = False,
) -> list[AuditEvent]:
    """Price and store what is new in `requests`, and return an audit note for each spender.

    With `priced`, each request has its cost at `rates`, which stands unless it joins another row.
    """
    writer = Writer(db, rates, host, account)
    merger = _Merger(db, writer, covered, priced)
    merger.load({request.id for request in requests if not request.amends})
    for request in requests:
        if request.amends:
            _keep_amendment(db, request)
        else:
            merger.merge(request)
    merger.remove_unconfirmed()
    writer.flush()
    for session, agent in {(each.session, each.agent) for each in requests if each.agent}:
        _apply_amendments(db, writer, storable(session), storable(agent))
    return writer.notes("corrected" if merger.has_corrected else "recorded")


def recent(db: Database, session: str, agent: str, count: int) -> list[Request]:
    """An agent's latest responses. Once the clock has been set back, older ones lie ahead."""
    condition = f"{OF_AGENT} AND NOT side AND at < ? ORDER BY at DESC LIMIT ?"
    latest = rows.select(db, condition, (session, agent, time.time() + CLOCK_SLACK_SECONDS, count))
    latest = latest or rows.select(db, condition, (session, agent, float("inf"), count))
    return [row.request for row in reversed(latest)]


def first_requests(
    db: Database, agents: str, values: Mapping[str, object], count: int
) -> list[Request]:
    """The first request of each of the newest agents that meet a condition, the newest first."""
    first = "SELECT key FROM requests WHERE agent = agents.id AND NOT side ORDER BY at LIMIT 1"
    query = (
        f"SELECT ({first}) AS first FROM agents CROSS JOIN sessions ON sessions.id = session"
        f" WHERE {agents} AND first IS NOT NULL ORDER BY agents.id DESC LIMIT :count"
    )
    keys = [key for (key,) in db.execute(query, {**values, "count": count})]
    found = [row.request for row in rows.with_keys(db, keys)]
    return sorted(found, key=lambda request: request.at, reverse=True)


def withdraw(db: Database, span: Coverage) -> list[Request]:
    """Take requests out of a scratch ledger, whose running sums nobody reads."""
    found = [row.request for row in rows.select(db, IN_SPAN, _values(span))]
    with db.writing():
        db.executemany("DELETE FROM requests WHERE key = ?", [(each.id,) for each in found])
    return found


class _Merger:
    """Finds the row that each request belongs to, and tells the writer what changes."""

    def __init__(
        self, db: Database, writer: Writer, covered: Iterable[Coverage], priced: bool
    ) -> None:
        self.db = db
        self.writer = writer
        self.priced = priced
        self.has_corrected = False
        self.known: dict[str, Row] = {}
        self.unconfirmed: dict[str, Row] = {}  # the outdated rows that this read covers
        self.has_outdated = bool(db.execute("SELECT 1 FROM requests WHERE outdated").fetchone())
        for span in covered if self.has_outdated else ():
            # A tool's fee has no model, and is in no transcript.
            for row in rows.select(db, f"{IN_SPAN} AND +outdated AND model != ''", _values(span)):
                self.unconfirmed[row.request.id] = row
        self.former_keys = {_likeness(row.request): key for key, row in self.unconfirmed.items()}

    def load(self, keys: Iterable[str]) -> None:
        wanted = sorted(keys)  # neighbours share the pages of the index
        for start in range(0, len(wanted), KEYS_PER_QUERY):
            for row in rows.with_keys(self.db, wanted[start : start + KEYS_PER_QUERY]):
                self.known[row.request.id] = row

    def merge(self, new: Request) -> None:
        key = new.id
        old = self.known.get(key)
        if old and not duplicates.is_same(old.request, new):
            key, old = self._look_further(new)
        if old is None and self.former_keys and not new.copied:
            old = self._take_over_row(key, new)
        is_unclaimed = old is None or key in self.unconfirmed
        if is_unclaimed and new.copied and self.has_outdated and self._has_outdated_twin(new):
            return
        if old is None:
            self._change(key, None, new)
        elif old.outdated:
            self._correct(key, old, new)
        elif merged := duplicates.merged(old.request, new):
            self._change(key, old, merged)

    def remove_unconfirmed(self) -> None:
        for key, row in self.unconfirmed.items():
            self.writer.change(key, row, None)
            self.has_corrected = True

    def _look_further(self, new: Request) -> tuple[str, Row | None]:
        """The key and the row of a response whose id another response has taken."""
        for key in _spare_keys(new):
            if key not in self.known:
                self.load([key])
            row = self.known.get(key)
            if row is None or duplicates.is_same(row.request, new):
                break
        return key, row

    def _take_over_row(self, key: str, new: Request) -> Row | None:
        """Give its new key to the row that an earlier release stored under another."""
        former_key = self.former_keys.pop(_likeness(new), "")
        row = self.unconfirmed.pop(former_key, None)
        if row:
            self.db.execute("UPDATE requests SET key = ? WHERE key = ?", (key, former_key))
            row.request.id = key
            self.known.pop(former_key, None)
            self.known[key] = self.unconfirmed[key] = row
        return row

    def _has_outdated_twin(self, copy: Request) -> bool:
        """The original's transcript may be gone, and its row have a key of the older kind."""
        alike = f"{SAME_PROMPT} AND +outdated"
        prompt = duplicates.prompt(copy)
        twins = rows.select(self.db, f"at = ? AND {alike}", (copy.at, *prompt))
        # Some hosts give a copy another time, but name the original's session.
        values = (storable(copy.session), copy.output, *prompt)
        twins += rows.select(self.db, f"session = ? AND output = ? AND {alike}", values)
        return any(twin.request.id not in self.unconfirmed for twin in twins)

    def _correct(self, key: str, old: Row, new: Request) -> None:
        was = old.request
        fixed = duplicates.corrected(was, new, self.unconfirmed.pop(key, None) is not None)
        if fixed is None:
            return
        has_moved = (fixed.session, fixed.agent) != (was.session, was.agent)
        fixed.plan = fixed.plan and not fixed.fast
        if has_moved or rows.facts(fixed) != rows.facts(was):
            self._change(key, old, fixed)
            self.has_corrected = True
        else:  # it keeps its price, which may have been its session's own
            confirm = "UPDATE requests SET outdated = 0, branch = ? WHERE key = ?"
            self.db.execute(confirm, (fixed.branch, key))
            was.branch = fixed.branch
            old.outdated = False

    def _change(self, key: str, old: Row | None, new: Request) -> None:
        row = self.known[key] = Row(new, priced=self.priced and old is None)
        self.writer.change(key, old, row)


def _values(span: Coverage) -> tuple[str, str, float, float]:
    return storable(span.session), storable(span.agent), span.first, span.last


def _likeness(request: Request) -> tuple[object, ...]:
    return request.session, request.agent, request.at, request.output, *duplicates.prompt(request)


def _spare_keys(request: Request) -> Iterator[str]:
    yield request.distinct_id()
    for number in itertools.count(2):  # two sessions can be answered in the same instant
        yield f"{request.distinct_id()} {number}"


def _keep_amendment(db: Database, request: Request) -> None:
    spender = (storable(request.session), storable(request.agent))
    db.execute(
        "INSERT OR IGNORE INTO amendments VALUES (?, ?, ?, ?, ?, ?, 0)",
        (*spender, *duplicates.prompt(request), request.output),
    )


def _apply_amendments(db: Database, writer: Writer, session: str, agent: str) -> None:
    """Apply each of the parent's counts, once, as soon as its request has been recorded."""
    waiting = db.execute(
        "SELECT input, cache_read, cache_write, output FROM amendments"
        " WHERE session = ? AND agent = ? AND NOT applied",
        (session, agent),
    )
    latest_alike = f"{OF_AGENT} AND {SAME_PROMPT} AND NOT side ORDER BY at DESC LIMIT 1"
    for *prompt, output in waiting.fetchall():
        for old in rows.select(db, latest_alike, (session, agent, *prompt)):
            db.execute(
                "UPDATE amendments SET applied = 1"
                f" WHERE session = ? AND agent = ? AND {SAME_PROMPT} AND output = ?",
                (session, agent, *prompt, output),
            )
            if output > old.request.output:
                new = old.request.copy()
                new.output = output
                writer.change(new.id, old, Row(new, old.outdated))
                writer.flush()
