"""Typed records as the JSON that a column holds.

Text goes through the standard library, since file names can hold lone surrogates, which
pydantic's own JSON refuses.
"""

import json
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

Record = TypeVar("Record")

_encode = json.JSONEncoder(separators=(",", ":"), default=list).encode
_adapters: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def adapter(kind: type[Record]) -> TypeAdapter[Record]:
    """Built at its first use, since that takes long and most commands need few of them."""
    return _adapters(kind)


def load(adapter: TypeAdapter[Record], text: str) -> Record:
    return adapter.validate_python(json.loads(text))


def dump(adapter: TypeAdapter[Record], record: Record) -> str:
    """A field at its default is left out, so that a record is small and a new field needs none."""
    return _encode(adapter.dump_python(record, exclude_defaults=True))
