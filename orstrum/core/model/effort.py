"""How hard a request asks the model to think."""

from orstrum.core.model.enums import StrEnum


class Effort(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    XHIGH = "xhigh"
    MAX = "max"

    @classmethod
    def named(cls, name: object) -> "Effort | None":
        return next((level for level in cls if level == name), None)

    def __lt__(self, other: str) -> bool:
        """By level, and not by the alphabet."""
        levels = list(Effort)
        return levels.index(self) < levels.index(Effort(other))
