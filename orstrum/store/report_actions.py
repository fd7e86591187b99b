"""What Orstrum did in a period, from the audit trail."""

import json

from msgspec import Struct

from orstrum.core.model.enums import StrEnum
from orstrum.store.database import Database
from orstrum.store.report_sums import SESSIONS
from orstrum.store.selection import Selection


class ActionType(StrEnum):
    """The gravest comes first. But for a pause, each is a type of audit event."""

    STOP = "stop"
    DENIAL = "denial"
    FAULT = "fault"
    PAUSE = "pause"
    WAKE = "wake"
    WARNING = "warning"
    SAVING = "saving"


class Action(Struct, frozen=True):
    """The latest of the times that one rule acted in one way on one agent."""

    at: float
    type: ActionType
    session: str
    agent: str
    kind: str | None
    key: str | None
    reason: str
    times: int


# The line is sent again at each start and to each subagent, which makes no new pause.
IS_PAUSE = (
    "type = 'mode' AND decision = 'pause' AND agent = ''"
    " AND json_extract(inputs, '$.was') IS NOT 'pause'"
)


def actions(db: Database, selection: Selection) -> list[Action]:
    """In the order of time. A stop counts once, however much it then holds back."""
    of_sessions = f"AND session IN ({SESSIONS})" if selection.is_filtered else ""
    rows = db.execute(
        "SELECT at_ms, type, decision, session, agent, inputs, reason"
        " FROM audit INDEXED BY audit_decisions WHERE type != 'spend'"
        f" AND (type IN {tuple(map(str, ActionType))} OR {IS_PAUSE})"
        " AND json_extract(inputs, '$.held') IS NULL"
        f" AND at_ms >= :since * 1000 AND at_ms < :until * 1000 {of_sessions} ORDER BY seq",
        selection.values(),
    )
    latest: dict[tuple[object, ...], Action] = {}
    for at_ms, event_type, decision, session, agent, text, reason in rows:
        inputs = json.loads(text)
        type = ActionType.PAUSE if event_type == "mode" else ActionType(event_type)
        kind = decision if type is ActionType.SAVING else inputs.get("kind")
        key = inputs.get("key")
        rule = (type, session, agent, kind, key)
        before = latest.pop(rule, None)
        times = before.times + 1 if before else 1
        latest[rule] = Action(at_ms / 1000, type, session, agent, kind, key, reason, times)
    return list(latest.values())


def pruned_until(db: Database, selection: Selection) -> float | None:
    """Where the audit trail now begins, if a prune has cut into the period."""
    first = db.execute("SELECT seq, at_ms / 1000.0 FROM audit ORDER BY seq LIMIT 1").fetchone()
    if first is None:
        return None
    seq, at = first
    return at if seq > 1 and at > selection.since else None
