"""The list of sessions in `status --all`."""

import time
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from orstrum import colours
from orstrum.cli import time_options
from orstrum.cli.render import output
from orstrum.core.model.text import dollars, plain
from orstrum.core.model.units import MINUTE, to_usd
from orstrum.queries.overview import Activity, Glance

SHORT_ID = 8
FIXED_COLUMNS = 42  # of mode, spend, state and last activity, with the gaps between all columns
STYLES = {Activity.STOPPED: "bold red", Activity.WORKING: "bold", Activity.ENDED: "dim"}


def table(glances: Sequence[Glance], width: int) -> RenderableType:
    if not glances:
        return Text("No session has run in the last day.")
    id_length = _telling_length([glance.record.id for glance in glances])
    name_width = max(6, (width - FIXED_COLUMNS - id_length) // 2)
    rows = Table(box=None, padding=(0, 1), pad_edge=False, header_style="bold")
    for heading in ("Session", "Project", "Branch", "Mode", "Spend", "State", "Active"):
        is_figure = heading in ("Spend", "Active")
        rows.add_column(heading, justify="right" if is_figure else "left", no_wrap=True)
    for glance in glances:
        age = time.time() - glance.record.seen_at
        rows.add_row(
            plain(glance.record.id[:id_length]),
            plain(PurePath(_project(glance)).name or "/", name_width),
            plain(glance.branch, name_width) or "-",
            Text(glance.mode, colours.MODES[glance.mode]),
            "?" if glance.nanos is None else dollars(glance.nanos),
            Text(glance.activity, STYLES.get(glance.activity, "")),
            "now" if age < MINUTE else output.span(age),
        )
    return rows


def as_json(glance: Glance) -> dict[str, Any]:
    stop = glance.record.state.stops.current
    return {
        "session": glance.record.id,
        "host": glance.record.host,
        "project": _project(glance),
        "branch": glance.branch or None,
        "mode": glance.mode,
        "usd": None if glance.nanos is None else to_usd(glance.nanos),
        "state": glance.activity,
        "stopped": stop is not None,
        "stop_reason": stop.reason if stop else None,
        "last_active": time_options.iso(glance.record.seen_at),
    }


def _project(glance: Glance) -> str:
    return glance.record.project or glance.record.pin.places.directory


def _telling_length(ids: Sequence[str]) -> int:
    """How much of an id `--session` needs. Some hosts begin theirs with the time."""
    length = SHORT_ID
    while len({id[:length] for id in ids}) < len(ids):
        length += 1
    return length
