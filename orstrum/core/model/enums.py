"""The base of every enum whose values are stored or printed."""

from enum import Enum


class StrEnum(str, Enum):
    """Like `enum.StrEnum`, which Python 3.10 lacks."""

    def __str__(self) -> str:
        return str(self.value)
