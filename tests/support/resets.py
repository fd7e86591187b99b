"""Letting a plan's window reset at the point where a test wants it to.

A reset that was only seconds away from the start would pass too early on a slow machine. So a
window begins with hours to go, and the test brings its end forward.
"""

import time

from orstrum.store import database
from tests.support.cli import eventually

STATE_TABLES = ("accounts", "sessions", "agents")
LEFT_SECONDS = 2  # so that Orstrum has a real moment to wait for


def bring_forward(api, window):
    """Leave the window a moment to go, at the provider and in all that Orstrum remembers of it."""
    times = (str(api.resets[window]), str(int(time.time()) + LEFT_SECONDS))
    api.resets[window] = int(times[1])
    with database.connect() as db, db.writing():
        for table in STATE_TABLES:
            db.execute(f"UPDATE {table} SET state = replace(state, ?, ?)", times)


def let_pass(api, window):
    bring_forward(api, window)
    eventually(lambda: time.time() >= api.resets[window])


def awaits_waking():
    """Whether a hook has begun to wait for the reset, after the end of a turn."""
    return any(_stored("sessions", "$.usage.waiting_since"))


def steps_counted():
    return sum(filter(None, _stored("agents", "$.life.steps")))


def _stored(table, path):
    with database.connect() as db:
        rows = db.execute(f"SELECT json_extract(state, ?) FROM {table}", (path,))
        return [value for (value,) in rows]
