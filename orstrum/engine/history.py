"""Importing the transcripts that are on disk, through the same readers and ledger as the hooks."""

from __future__ import annotations

import time
from collections.abc import Sequence

import orjson
from filelock import FileLock

from orstrum import hosts
from orstrum.engine import pins
from orstrum.hosts.extract import Extract
from orstrum.policy import places
from orstrum.store import audit, cursors, database, ledger, policies


def main(host: str = "", since: str = "0", *paths: str) -> None:
    """The job that hooks start: one session's files from a time on, or everything."""
    with FileLock(database.location() + ".import", mode=0o600), database.connect() as db:
        for name in [host] if host else hosts.NAMES:
            _import(db, name, paths or hosts.transcripts(name).find(), float(since))


def _import(db: database.Database, host: str, paths: Sequence[str], since: float) -> None:
    pin = pins.resolve(db, places.here(""))[0]
    rates = policies.load(db, pin["hash"])["prices"]
    for path in paths:
        extract = Extract(path, *cursors.load(db, path))
        hosts.transcripts(host).read(extract, orjson.loads)
        requests = [request for request in extract.requests if not 0 < request.at < since]
        with db.writing():
            notes = ledger.record(db, requests, rates, host, hosts.events(host).account())
            cursors.save(db, path, extract.start, extract.position, extract.memo, extract.skipped)
            audit.append(db, notes, policy=pin["hash"], now=time.time(), duration=0)
