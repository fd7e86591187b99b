"""Stored records that are sound JSON, and yet do not fit their types.

A bug or a changed byte can leave one, and it would fail every later event that needs it.
"""

from functools import partial

from msgspec import Struct

from orstrum.core.model.reservation import Reservation
from orstrum.core.model.team import Report
from orstrum.core.state import AgentState, SessionState
from orstrum.core.usage.state import AccountUsage
from orstrum.policy.discover import Pin
from orstrum.store import records
from orstrum.store.database import Database
from orstrum.store.runs import RunRecord
from orstrum.store.sessions import Transcripts

DROPS: tuple[tuple[type[Struct], str], ...] = (
    (AccountUsage, "DELETE FROM accounts WHERE is_misfit(state)"),
    (Report, "DELETE FROM team_reports WHERE is_misfit(report)"),
    (Reservation, "DELETE FROM reservations WHERE is_misfit(entry)"),
    (RunRecord, "DELETE FROM runs WHERE is_misfit(record)"),
    (AgentState, "UPDATE agents SET state = '{}' WHERE is_misfit(state)"),
    (SessionState, "UPDATE sessions SET state = '{}' WHERE is_misfit(state)"),
    (Transcripts, "UPDATE sessions SET followed = '{}' WHERE is_misfit(followed)"),
    # A session without a pin is pinned again at its next event.
    (Pin, "UPDATE sessions SET pin = NULL WHERE pin NOTNULL AND is_misfit(pin)"),
)


def drop(db: Database) -> None:
    """The ledger and the audit trail are left as they are."""
    for kind, statement in DROPS:
        db.create_function("is_misfit", 1, partial(_is_misfit, kind))
        db.execute(statement)


def _is_misfit(kind: type[Struct], text: str) -> bool:
    try:
        records.load(kind, text)
    except ValueError:
        return True
    return False
