"""Effective policies by hash, and what is remembered of the files that they came from."""

from __future__ import annotations

import json

from orstrum.core.digest import digest
from orstrum.store.database import encode, storable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

    from orstrum.core.policy import Policy
    from orstrum.store.database import Database


def hash_of(policy: Policy) -> str:
    return digest(encode(policy), 8)


def load(db: Database, hash: str) -> Policy:
    row = db.execute("SELECT policy FROM policies WHERE hash = ?", (hash,)).fetchone()
    policy: Policy = json.loads(row[0])
    return policy


def save(db: Database, policy: Policy) -> str:
    hash = hash_of(policy)
    db.execute("INSERT OR IGNORE INTO policies VALUES (?, ?)", (hash, encode(policy)))
    return hash


def resolved(db: Database, inputs: str) -> dict[str, Any] | None:
    """What these very bytes gave before: the policy's hash, the notes and each layer's contents."""
    row = db.execute("SELECT result FROM resolutions WHERE inputs = ?", (inputs,)).fetchone()
    return json.loads(row[0]) if row else None


def save_resolved(db: Database, inputs: str, result: Mapping[str, Any]) -> None:
    db.execute("INSERT OR REPLACE INTO resolutions VALUES (?, ?)", (inputs, encode(result)))


def last_valid(db: Database, names: Iterable[str]) -> dict[str, dict[str, Any]]:
    query = "SELECT last_valid FROM layers WHERE name = ?"
    rows = {name: db.execute(query, (storable(name),)).fetchone() for name in names}
    return {name: json.loads(row[0]) for name, row in rows.items() if row}


def save_valid(db: Database, contents: Mapping[str, Mapping[str, Any]]) -> None:
    rows = [(storable(name), encode(content)) for name, content in contents.items()]
    db.executemany("INSERT OR REPLACE INTO layers VALUES (?, ?)", rows)
