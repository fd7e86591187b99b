"""Claude Code's status line: keep its sample, and print the mode in a few words."""

from __future__ import annotations

import os
import time
from typing import BinaryIO

from orstrum import colours
from orstrum.core.usage import line
from orstrum.engine import diagnosis, live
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
        stored = sessions.load(db, event.session)
        # Most calls are redraws, which need neither the write lock nor the disk.
        if stored is None or stored.state.stamps.get(report.source) != report.stamp:
            live.handle(event)
            stored = sessions.load(db, event.session)
        assert stored
        loaded = live.Live(db, stored, "")
        loaded.state.agent.model = event.model or loaded.state.agent.model
        situation, choice = loaded.assess(time.time())

    mode: str = "off" if stored.state.off else choice.mode
    if stored.state.stopped:
        mode = "stopped"
    if not os.environ.get("NO_COLOR"):
        code = colours.ANSI[colours.MODES[mode]] if mode in colours.MODES else BOLD
        mode = f"\x1b[{code}m{mode}\x1b[0m"
    fields = line.window_fields(choice)
    for allowance in situation["allowances"]:
        fields.append(line.ceiling_field(allowance, unmetered=stored.state.unmetered))
    if choice.mode == "pause":
        fields.append(f"reopens {line.reopening(choice, situation['now'])}")
    return " · ".join([mode, *fields])
