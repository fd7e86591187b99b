"""Claude Code's status line: keep its sample, and print the mode in a few words."""

from __future__ import annotations

import os
import time
from typing import BinaryIO

from orstrum import colours
from orstrum.core import lifecycle
from orstrum.core.decide import questions
from orstrum.core.model.window import Mode
from orstrum.core.state import SessionState
from orstrum.core.usage import line
from orstrum.engine import diagnosis, live, loading
from orstrum.hosts.claude import events
from orstrum.hosts.common import stdin
from orstrum.store import database, sessions

BOLD = 1


def respond(stream: BinaryIO) -> str:
    try:
        return render(stream)
    except Exception as error:
        return f"Orstrum: {diagnosis.diagnose(error).cause}"


def render(stream: BinaryIO) -> str:
    event = events.parse_status_line(stdin.read_payload(stream), time.time())
    report = event.reports[0]
    with database.connect() as db:
        record = sessions.load(db, event.session)
        # Most calls are redraws, which need neither the write lock nor the disk.
        if record is None or record.state.usage.stamps.get(report.source) != report.stamp:
            live.handle(event)
            record = loading.require(db, event.session)
        state = loading.for_event(db, record, event, time.time()).state
        lifecycle.take_model(state.agent.life, event.model)
        decision = questions.mode(state)

    session = record.state
    fields = [_coloured(_headline(session, decision.mode)), *line.window_fields(decision)]
    if decision.ceiling:
        fields.append(line.ceiling_field(decision.ceiling, unmetered=session.spend.unmetered))
    if decision.mode == Mode.PAUSE:
        fields.append(f"reopens {line.reopening(decision, state.now, event.zone)}")
    return " · ".join(fields)


def _headline(session: SessionState, mode: Mode) -> str:
    if session.stops.current:
        return "stopped"
    return "off" if session.life.off else mode


def _coloured(word: str) -> str:
    if os.environ.get("NO_COLOR"):
        return word
    code = colours.ANSI[colours.MODES[word]] if word in colours.MODES else BOLD
    return f"\x1b[{code}m{word}\x1b[0m"
