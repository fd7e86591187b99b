"""One event of the audit trail, before the store numbers, pins and chains it."""

from collections.abc import Mapping

from msgspec import Struct, field

from orstrum.core.model.enums import StrEnum


class AuditType(StrEnum):
    POLICY = "policy"
    SPEND = "spend"
    MODE = "mode"
    WARNING = "warning"
    DENIAL = "denial"
    STOP = "stop"
    OVERRIDE = "override"
    WAKE = "wake"
    SAVING = "saving"
    SKIP = "skip"
    FAULT = "fault"
    PRUNE = "prune"


class AuditEvent(Struct):
    type: AuditType
    decision: str
    reason: str
    inputs: Mapping[str, object] = field(default_factory=dict)  # as plain JSON values
    session: str = ""  # empty for the session of the event that is being handled
    agent: str = ""
    measured_at: float | None = None
    cost: int | None = None
    total: int | None = None
    ceiling: int | None = None
