"""What happens when Orstrum itself fails: work goes on, unless a limit would lapse."""

from __future__ import annotations

import os
import sqlite3
import time
import traceback
from contextlib import suppress

from orstrum import paths
from orstrum.core import ceilings, objections
from orstrum.core.digest import digest
from orstrum.core.events import Note, Verdict
from orstrum.core.text import plain
from orstrum.errors import OrstrumError
from orstrum.policy import places
from orstrum.store import audit, database, gates, sessions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event

SPEAKING = ("start", "prompt", "gate", "step")
STOPPABLE = ("prompt", "gate", "spawn", "step")
CLOSED = (
    "A ceiling or scope is set, so the turn ends here. To go on, {remedy}, or set"
    " ceilings.fail_closed to false in the policy."
)


def recover(event: Event, error: Exception, identity: int | None) -> Verdict:
    """The verdict on an event whose handling raised. `identity` is the database's from before."""
    if database.is_damage(error):
        try:
            return _start_afresh(event, identity)
        except Exception as second:
            error = second
    cause, remedy = explain(error)
    verdict = Verdict()
    if event.kind == "command":
        verdict.action, verdict.exit_code = "stop", 1
        verdict.reason = f"Orstrum cannot work: {cause}. To restore it, {remedy}."
    elif event.kind in STOPPABLE and _fails_closed(event):
        verdict.action = "stop"
        verdict.reason = f"Orstrum cannot work: {cause}. {CLOSED.format(remedy=remedy)}"
    elif _can_tell(event) and first_time(event.session, cause, event.kind in ("start", "prompt")):
        verdict.for_user.append(
            f"Orstrum cannot work: {cause}. The agent goes on without it. To restore it, {remedy}."
        )
    if (verdict.action or verdict.for_user) and not isinstance(error, sqlite3.Error | OSError):
        _record(event, Note("fault", verdict.action or "continue", cause))
    return verdict


def explain(error: Exception) -> tuple[str, str]:
    """The cause, which is fit to be stored, and what the user can do about it."""
    state = plain(paths.state_dir(), 200)
    if isinstance(error, OrstrumError):
        return str(error).rstrip("."), "run orstrum doctor"
    if database.is_damage(error):
        remedy = "start an agent's session, which sets it aside and begins a new one"
        return f"its database in {state} is damaged", remedy
    if isinstance(error, TimeoutError) or "locked" in str(error):
        return f"another process holds its database in {state}", "end or resume that process"
    if isinstance(error, sqlite3.DatabaseError | OSError):
        detail = error.strerror if isinstance(error, OSError) else error
        remedy = "make that folder and its files writable, with space to spare"
        return f"it cannot use its state in {state} ({detail})", remedy
    # An exception's own text can quote the input, so only its place is given.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{os.path.basename(frame.filename)}:{frame.lineno}"
    return f"it met a bug ({type(error).__name__} at {place})", "run orstrum doctor and report it"


def first_time(session: str, cause: str, otherwise: bool) -> bool:
    """Whether the user has yet to hear of this. The state may be unusable, so it is not asked."""
    name = f"orstrum-{os.getuid()}-{digest(session + cause)}"
    try:
        os.mkdir(os.path.join(os.environ.get("TMPDIR") or "/tmp", name), 0o700)
    except FileExistsError:
        return False
    except OSError:
        return otherwise
    return True


def _can_tell(event: Event) -> bool:
    """Whether the user would see, and could believe, that work goes on."""
    if event.kind not in SPEAKING or (event.agent and event.host.hides_subagents):
        return False
    return not (event.kind == "start" and _fails_closed(event))  # the first prompt will say it


def _start_afresh(event: Event, identity: int | None) -> Verdict:
    from orstrum.engine import live

    closed = event.kind in STOPPABLE and _fails_closed(event)
    kept = database.set_aside(identity)
    if kept is None:
        return live.handle(event)
    cause = (
        f"Orstrum's database was damaged. It is kept as {plain(kept, 300)}, and a new one begun."
    )
    verdict = live.handle(event, [Note("fault", "set_aside", cause)])
    if closed and not verdict.action:
        verdict = Verdict()
        verdict.action = "stop"
        remedy = "send a prompt, and spend is counted again from the transcripts"
        verdict.reason = f"{cause} {CLOSED.format(remedy=remedy)}"
        if event.agent:
            _tell_parent(event, cause)
    return verdict


def _tell_parent(event: Event, cause: str) -> None:
    with database.connect() as db, db.writing():
        if stored := sessions.load(db, event.session):
            objections.tell_parent(stored.state, event.agent, cause)
            sessions.save(db, stored)


def _fails_closed(event: Event) -> bool:
    """The gate file speaks for the pinned policy. The files speak where none could be pinned."""
    pinned = gates.FAIL_CLOSED in gates.read(event.session)
    try:
        from orstrum.policy import layers

        resolution = layers.resolve(places.layers(places.here(event.directory)), {})
    except Exception:
        return pinned
    # Turning fail_closed off is the way out, so it cannot wait for a pin.
    limited = pinned or resolution.refuse or ceilings.fails_closed(resolution.policy)
    return limited and resolution.policy.ceilings.fail_closed


def _record(event: Event, note: Note) -> None:
    note.session, note.agent = event.session, event.agent
    with suppress(Exception), database.connect() as db, db.writing():
        audit.append(db, [note], policy="", now=time.time(), duration=0)
