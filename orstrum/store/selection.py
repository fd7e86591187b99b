"""The part of the ledger that a report covers."""

import math
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from orstrum.store.database import storable


class Selection(Struct, frozen=True):
    """An empty project or host stands for all of them."""

    since: float = 0
    until: float = math.inf
    project: str = ""
    host: str = ""

    @property
    def is_filtered(self) -> bool:
        return bool(self.project or self.host)

    def values(self) -> dict[str, Any]:
        """The named parameters of a report's queries."""
        return asdict(self) | {"project": storable(self.project)}
