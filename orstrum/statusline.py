"""Claude Code's status line: keep its sample, and print the mode in a few words."""

from __future__ import annotations

import os
import sys
import time

from orstrum import hook
from orstrum.core import line
from orstrum.engine import live
from orstrum.hosts.claude import events
from orstrum.store import database, sessions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

COLOURS = {"normal": 32, "conserve": 33, "wrap_up": 35, "pause": 31}


def main() -> None:
    try:
        text = render(sys.stdin.buffer)
    except Exception as error:
        from orstrum.engine import faults

        text = f"Orstrum: {faults.explain(error)[0]}"
    sys.stdout.buffer.write(text.encode(errors="replace") + b"\n")


def render(stream: BinaryIO) -> str:
    event = events.parse_status_line(hook.read_payload(stream), time.time())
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
        mode = f"\x1b[{COLOURS.get(mode, 1)}m{mode}\x1b[0m"
    fields = line.window_fields(choice)
    for allowance in situation["allowances"]:
        fields.append(line.ceiling_field(allowance, unmetered=stored.state.unmetered))
    if choice.mode == "pause":
        fields.append(f"reopens {line.reopening(choice, situation['now'])}")
    return " · ".join([mode, *fields])
