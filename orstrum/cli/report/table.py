"""Rows of tokens and dollars, each with a bar."""

from collections.abc import Sequence

import click

from orstrum.cli.render import output
from orstrum.cli.render.layout import bold, cells, compact, dim, fit
from orstrum.cli.report.labels import Row
from orstrum.core.model.text import dollars
from orstrum.store.report_sums import Totals

COUNTS = ("input", "output", "cache r", "cache w")
COUNT_WIDTH = 8
MIN_LABEL_WIDTH = 8
MIN_COST_WIDTH = 9
MIN_BAR_WIDTH = 6


class Table:
    """Columns that are wide enough for all of `rows`, so that several tables line up."""

    def __init__(self, rows: Sequence[Row], width: int) -> None:
        self.width = width
        self.cost_width = max(MIN_COST_WIDTH, *(len(dollars(row.sums.nanos)) + 2 for row in rows))
        room = width - len(COUNTS) * COUNT_WIDTH - self.cost_width - len("* ")
        longest = max(cells(row.label) for row in rows)
        self.label_width = max(MIN_LABEL_WIDTH, min(longest, room - MIN_BAR_WIDTH))
        self.bar_width = room - self.label_width

    def lines(self, title: str, rows: Sequence[Row]) -> list[str]:
        headings = "".join(name.rjust(COUNT_WIDTH) for name in COUNTS)
        lines = [bold(fit(title, self.label_width)) + dim(headings + "cost".rjust(self.cost_width))]
        most = max(1, *(row.sums.nanos for row in rows if not row.pooled))
        for row in rows:
            if row.pooled or row.sums == Totals():
                lines.append(dim(self.figures(row)))
            else:
                lines.append(self.figures(row) + self._bar(row, most))
            if row.detail:
                lines.append(dim(fit(f"  {row.detail}", self.width).rstrip()))
        return lines

    def figures(self, row: Row) -> str:
        counts = "".join(compact(count).rjust(COUNT_WIDTH) for count in row.sums[: len(COUNTS)])
        cost = dollars(row.sums.nanos).rjust(self.cost_width)
        star = "*" if row.sums.assumed_nanos else ""
        return fit(row.label, self.label_width) + counts + cost + star

    def _bar(self, row: Row, most: int) -> str:
        bar = output.bar(row.sums.nanos / most, self.bar_width).rstrip()
        gap = " " if row.sums.assumed_nanos else "  "
        return gap + click.style(bar, "cyan") if bar else ""
