"""The week, day by day, against the thresholds that change the mode."""

import click

from orstrum import colours
from orstrum.cli.render.layout import compact, dim
from orstrum.core.model.policy import Policy
from orstrum.core.model.units import to_usd
from orstrum.queries.report_charts import Gauge

ROWS = 10
ROW_PERCENT = 100 / ROWS
EIGHTHS = " ▁▂▃▄▅▆▇█"
AXIS_WIDTH = 6
LABEL_WIDTH = 10


def lines(gauge: Gauge, policy: Policy, width: int) -> list[str]:
    thresholds = {"conserve": policy.week.conserve_at, "wrap_up": policy.week.wrap_up_at}
    column = (width - AXIS_WIDTH - LABEL_WIDTH) // len(gauge.percents)
    percents = [percent or 0 for percent in gauge.percents.values()]
    drawn = [_row(row, percents, thresholds, column) for row in range(ROWS, -1, -1)]
    figures = [_figure(gauge, percent) for percent in gauge.percents.values()]
    days = [f"{day:%a} {day.day}" if column > 6 else f"{day:%a}" for day in gauge.percents]
    return [
        *drawn,
        " " * AXIS_WIDTH + dim("".join(f"{day:^{column}}" for day in days)),
        " " * AXIS_WIDTH + "".join(f"{figure:^{column}}" for figure in figures),
    ]


def _row(row: int, percents: list[float], thresholds: dict[str, float], column: int) -> str:
    """Lines run through the middle of a row, so the middle of row n is at n tenths of the limit."""
    marks = {max(1, min(round(at / ROW_PERCENT), ROWS)): mode for mode, at in thresholds.items()}
    mode = marks.get(row)
    fill = " "
    if mode:
        line = f"{thresholds[mode]:3.0f}% {dim('┤')}"
        fill = "╌"
    elif row == ROWS:
        line = f"100% {dim('┤')}"
    elif row == 0:
        line = f"     {dim('└')}"
        fill = "─"
    else:
        line = f"     {dim('│')}"

    for percent in percents:
        if block := _block(percent, row).strip():
            passed = ["normal", *(name for name, at in thresholds.items() if percent >= at)]
            bar = click.style(block * (column - 2), colours.MODES[passed[-1]])
            line += dim(fill) + bar + dim(fill)
        else:
            line += dim(fill * column)
    if mode:
        line += " " + click.style(mode, colours.MODES[mode])
    return line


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
