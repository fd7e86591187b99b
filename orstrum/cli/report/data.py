"""The report for programs and spreadsheets."""

from __future__ import annotations

import csv
import sys

import click

from orstrum.cli import time_options
from orstrum.cli.render import output
from orstrum.cli.report import caveats
from orstrum.core.model.units import to_usd
from orstrum.queries.report import Summary
from orstrum.store import report_sums
from orstrum.store.report_sums import Totals

FORMULA_STARTS = ("=", "+", "-", "@")


def print_json(summary: Summary, by: str) -> None:
    rows = summary.rows(by)
    output.print_json(
        {
            "since": time_options.iso(summary.since) if summary.since else None,
            "by": by,
            "total": _figures(report_sums.add(rows.values())),
            "rows": [{"key": key, **_figures(sums)} for key, sums in rows.items()],
            "assumed_models": summary.assumed_models,
            "higher_host_figures": [
                {"session": id, "host_usd": to_usd(host), "usd": to_usd(own)}
                for id, host, own in summary.higher_figures
            ],
            "unmeasured_sessions": summary.unmeasured,
            "skipped": {
                "lines": summary.bad_lines,
                "cut_lines": summary.losses.cut_lines,
                "files": list(summary.losses.files),
            },
            "actions": [
                {**each._asdict(), "at": time_options.iso(each.at)} for each in summary.actions
            ],
        }
    )


def print_csv(summary: Summary, by: str) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["key", *_figures(Totals())])
    for key, sums in summary.rows(by).items():
        # Nine places are exact, and keep a small amount out of scientific notation.
        cells = [f"{n:.9f}" if isinstance(n, float) else n for n in _figures(sums).values()]
        writer.writerow([_inert(key), *cells])
    for sentence in caveats.sentences(summary):
        click.echo(sentence, err=True)


def _figures(sums: Totals) -> dict[str, float]:
    return {
        "input_tokens": sums.input,
        "output_tokens": sums.output,
        "cache_read_tokens": sums.cache_read,
        "cache_write_tokens": sums.cache_write,
        "usd": to_usd(sums.nanos),
        "assumed_usd": to_usd(sums.assumed_nanos),
        "requests": sums.requests,
    }


def _inert(name: str) -> str:
    """A cell that neither a spreadsheet nor a terminal acts on."""
    text = "".join(character if character.isprintable() else "?" for character in name)
    # Where the semicolon separates cells, a formula can also start after one.
    parts = text.split(";")
    return ";".join(f"'{p}" if p.lstrip(' "').startswith(FORMULA_STARTS) else p for p in parts)
