"""Where a simulation keeps its ledger and its book."""

from collections import defaultdict

from orstrum.core.ceilings.memory import MemoryBook, MemoryLedger
from orstrum.core.model.ceiling import MACHINE, Scope, ScopeKind
from orstrum.core.model.policy import Prices
from orstrum.store import ledger, scratch
from orstrum.store.book import StoredBook
from orstrum.store.ledger_sums import StoredLedger


class InMemory:
    """A ledger and a book that all sessions share, without SQL."""

    def __init__(self):
        self._book = MemoryBook()
        self.ledgers = {}
        self.requests = defaultdict(list)  # by scope, each as its time and its cost
        self.first = []

    def open_session(self, id, project):
        self.ledgers[id] = _SessionLedger(self, project)

    def record(self, session, requests):
        for request in requests:
            self.first = self.first or [request]
            self.ledgers[session].add(request)
            for scope in self.ledgers[session].shared_scopes:
                self.requests[scope].append((request.at, request.nanos))

    def ledger(self, session):
        return self.ledgers[session]

    def book(self):
        return self._book

    def close(self):
        pass


class _SessionLedger(MemoryLedger):
    def __init__(self, store, project):
        super().__init__()
        self.store = store
        self.shared_scopes = (MACHINE, Scope(ScopeKind.PROJECT, project))

    def spent(self, scope, since=0):
        if scope.kind not in (ScopeKind.MACHINE, ScopeKind.PROJECT):
            return super().spent(scope, since)
        return sum(nanos for at, nanos in self.store.requests[scope] if at >= since)

    def add_surplus(self, nanos, at):
        super().add_surplus(nanos, at)
        for scope in self.shared_scopes:
            self.store.requests[scope].append((at, nanos))

    def count(self, session, agent):
        return MemoryLedger.count(self.store.ledgers[session], session, agent)

    def first_requests(self, *, of_subagents):
        return self.store.first


class InSqlite:
    """The ledger and the book that the hooks use."""

    def __init__(self):
        self.db = scratch.empty()

    def open_session(self, id, project):
        query = "INSERT INTO sessions (id, host, account, directory, project) VALUES (?,'','',?,?)"
        self.db.execute(query, (id, project, project))

    def record(self, session, requests):
        ledger.record(self.db, requests, Prices(), "", "")

    def ledger(self, session):
        return StoredLedger(self.db, session, "")

    def book(self):
        return StoredBook(self.db)

    def close(self):
        self.db.close()
