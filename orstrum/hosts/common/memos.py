"""A reader's memo as a dataclass. Between reads it is stored as JSON, so its fields are flat."""

from typing import TypeVar

from orstrum.hosts.common.extract import Extract

Memo = TypeVar("Memo")


def load(kind: type[Memo], extract: Extract) -> Memo:
    """Call this only once the read has begun, since a rewritten file loses its memo then."""
    memo = kind()
    for field in vars(memo).keys() & extract.memo.keys():
        setattr(memo, field, extract.memo[field])
    return memo


def save(memo: object, extract: Extract) -> None:
    extract.memo.update(vars(memo))
