"""A reader's memo as a record. Between reads it is stored as JSON, so its fields are flat."""

from typing import TypeVar

from msgspec import Struct
from msgspec.structs import asdict

from orstrum.hosts.common.extract import Extract

Memo = TypeVar("Memo", bound=Struct)


def load(kind: type[Memo], extract: Extract) -> Memo:
    """Call this only once the read has begun, since a rewritten file loses its memo then."""
    memo = kind()
    for field in extract.memo.keys() & memo.__struct_fields__:
        setattr(memo, field, extract.memo[field])
    return memo


def save(memo: Struct, extract: Extract) -> None:
    extract.memo.update(asdict(memo))
