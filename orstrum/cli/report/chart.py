"""The week, day by day, against the thresholds that change the mode."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from orstrum.cli import output
from orstrum.cli.report.layout import compact, dim
from orstrum.core.text import NANOS_PER_USD
from orstrum.engine.summary import Gauge

if TYPE_CHECKING:
    from orstrum.core.policy import Policy

ROWS = 10
ROW_PERCENT = 100 / ROWS
EIGHTHS = " ▁▂▃▄▅▆▇█"
AXIS_WIDTH, LABEL_WIDTH = 6, 10


def lines(gauge: Gauge, policy: Policy, width: int) -> list[str]:
    thresholds = {
        "conserve": policy["week"]["conserve_at"],
        "wrap_up": policy["week"]["wrap_up_at"],
    }
    column = (width - AXIS_WIDTH - LABEL_WIDTH) // len(gauge.percents)
    # A threshold is drawn in the row that a column enters on passing it.
    marks = {min(int(at // ROW_PERCENT), ROWS - 1): mode for mode, at in thresholds.items()}
    drawn = []
    for row in reversed(range(ROWS)):
        mode = marks.get(row)
        empty = "╌" if mode else " "
        body = "".join(
            _cell(percent or 0, row, thresholds, column, empty)
            for percent in gauge.percents.values()
        )
        if mode:
            label = click.style(mode, fg=output.MODE_STYLES[mode])
            drawn.append(f"{thresholds[mode]:3.0f}% {dim('┤')}{body} {label}")
        else:
            drawn.append(f"     {dim('│')}{body}")
    figures = [_figure(gauge, percent) for percent in gauge.percents.values()]
    days = [f"{day:%a} {day.day}" if column > 6 else f"{day:%a}" for day in gauge.percents]
    return [
        *drawn,
        dim(f"     └{'─' * column * len(days)}"),
        " " * AXIS_WIDTH + dim("".join(f"{day:^{column}}" for day in days)),
        " " * AXIS_WIDTH + "".join(f"{figure:^{column}}" for figure in figures),
    ]


def _cell(percent: float, row: int, thresholds: dict[str, float], width: int, empty: str) -> str:
    eighths = round(min(percent / ROW_PERCENT - row, 1) * 8)
    eighths = max(eighths, 1 if percent > row * ROW_PERCENT else 0)
    if not eighths:
        return dim(empty * width) if empty.strip() else empty * width
    reached = ["normal", *(mode for mode, at in thresholds.items() if percent >= at)]
    block = click.style(EIGHTHS[eighths] * (width - 2), fg=output.MODE_STYLES[reached[-1]])
    return f"{dim(empty)}{block}{dim(empty)}"


def _figure(gauge: Gauge, percent: float | None) -> str:
    if percent is None:
        return "?"
    if not gauge.budget_nanos:
        return f"{int(percent)}%"
    usd = gauge.budget_nanos * percent / 100 / NANOS_PER_USD
    return f"${usd:.2f}" if usd < 10 else f"${compact(round(usd))}"
