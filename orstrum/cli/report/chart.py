"""The week, day by day, against the thresholds that change the mode."""

from __future__ import annotations

import click

from orstrum import colours
from orstrum.cli.report.layout import compact, dim
from orstrum.core.model.policy import Policy
from orstrum.core.model.units import to_usd
from orstrum.queries.report import Gauge

ROWS = 10
ROW_PERCENT = 100 / ROWS
EIGHTHS = " ▁▂▃▄▅▆▇█"
AXIS_WIDTH = 6
LABEL_WIDTH = 10


def lines(gauge: Gauge, policy: Policy, width: int) -> list[str]:
    """Lines run through the middle of a row, so the middle of row n is at n tenths of the limit."""
    week = policy.week
    thresholds = {"conserve": week.conserve_at, "wrap_up": week.wrap_up_at}
    marks = {max(1, min(round(at / ROW_PERCENT), ROWS)): mode for mode, at in thresholds.items()}
    column = (width - AXIS_WIDTH - LABEL_WIDTH) // len(gauge.percents)
    drawn = []
    for row in range(ROWS, -1, -1):
        if mode := marks.get(row):
            tick, axis, fill = f"{thresholds[mode]:.0f}%", "┤", "╌"
        else:
            tick, axis, fill = {ROWS: ("100%", "┤", " "), 0: ("", "└", "─")}.get(
                row, ("", "│", " ")
            )
        line = f"{tick:>4} {dim(axis)}"
        for percent in gauge.percents.values():
            block = _block(percent or 0, row).strip() * (column - 2)
            passed = ["normal", *(name for name, at in thresholds.items() if (percent or 0) >= at)]
            painted = click.style(block, colours.MODES[passed[-1]])
            line += dim(fill) + painted + dim(fill) if block else dim(fill * column)
        drawn.append(f"{line} {click.style(mode, colours.MODES[mode])}" if mode else line)
    figures = [_figure(gauge, percent) for percent in gauge.percents.values()]
    days = [f"{day:%a} {day.day}" if column > 6 else f"{day:%a}" for day in gauge.percents]
    return [
        *drawn,
        " " * AXIS_WIDTH + dim("".join(f"{day:^{column}}" for day in days)),
        " " * AXIS_WIDTH + "".join(f"{figure:^{column}}" for figure in figures),
    ]


def _block(percent: float, row: int) -> str:
    if row == 0:
        return "▀" if percent else " "
    return EIGHTHS[max(0, min(round((percent / ROW_PERCENT - row + 0.5) * 8), 8))]


def _figure(gauge: Gauge, percent: float | None) -> str:
    if percent is None:
        return "?"
    if not gauge.budget_nanos:
        return f"{int(percent)}%"
    usd = to_usd(gauge.budget_nanos) * percent / 100
    return f"${usd:.2f}" if usd < 10 else f"${compact(round(usd))}"
