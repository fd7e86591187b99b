"""One finding of `orstrum doctor`."""

from __future__ import annotations

from typing import NamedTuple


class Check(NamedTuple):
    subject: str
    found: str
    fix: str = ""  # a check that names a fix is a fault
