"""Columns and colour."""

from __future__ import annotations

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable

import click
from rich.cells import cell_len

from orstrum.cli.render import output

MIN_WIDTH = 60
MAX_WIDTH = 100
TO_ASCII = str.maketrans("▀█▇▆▅▄▃▂▁─╌│┤└·×…", "#####....--|++-x~")


def width() -> int:
    return max(MIN_WIDTH, min(shutil.get_terminal_size().columns, MAX_WIDTH))


def echo(lines: Iterable[str]) -> None:
    text = "\n".join(lines)
    if not output.console_is_unicode():
        text = text.translate(TO_ASCII)
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not sys.stdout.isatty():
        text = click.unstyle(text)
    click.echo("\n".join(line.rstrip() for line in text.split("\n")))


def bold(text: str) -> str:
    return click.style(text, bold=True)


def dim(text: str) -> str:
    return click.style(text, dim=True)


def cells(text: str) -> int:
    return cell_len(text)


def fit(text: str, room: int) -> str:
    """Pad a name to `room` cells, or drop its middle: both ends of a path or an id matter."""
    head, tail = text[: room // 3], text[room // 3 :]
    if cells(text) > room:
        while cells(text := f"{head}…{tail}") > room:
            tail = tail[1:]
    return text + " " * (room - cells(text))


def wrap(text: str, room: int) -> list[str]:
    return textwrap.wrap(text, room, break_on_hyphens=False)


def compact(count: int) -> str:
    """A count in at most five characters."""
    figure, units = float(count), iter("KMBT")
    unit = ""
    while figure >= 999.5 and unit != "T":
        figure, unit = figure / 1000, next(units)
    return f"{figure:.{1 if unit and figure < 99.95 else 0}f}{unit}"
