"""The report for programs and spreadsheets."""

import csv
import math
import sys
from collections.abc import Iterable, Mapping, Sequence

import click
from msgspec import to_builtins

from orstrum.cli import time_options
from orstrum.cli.render import output
from orstrum.cli.report import advice, caveats
from orstrum.core.model.policy import Policy
from orstrum.core.model.units import to_usd
from orstrum.queries.groupings import Grouping
from orstrum.queries.report import Avoidable, SessionFacts, Summary
from orstrum.store import report_sums
from orstrum.store.report_sums import Totals
from orstrum.store.selection import Selection

Record = dict[str, object]

FORMULA_STARTS = ("=", "+", "-", "@")
SESSION_COLUMNS = ("date", "project", "branch", "week_percent")


def print_json(summary: Summary, by: Grouping, policy: Policy) -> None:
    rows = summary.rows(by)
    output.print_json(
        {
            **period(summary.selection),
            "by": by,
            "total": figures(report_sums.add(rows.values())),
            "rows": _records(summary, by, rows),
            "avoidable": [_avoidable(each, policy) for each in summary.avoidable],
            "assumed_models": summary.assumed_models,
            "higher_host_figures": [
                {
                    "session": each.session,
                    "host_usd": to_usd(each.host_nanos),
                    "usd": to_usd(each.ledger_nanos),
                }
                for each in summary.higher_figures
            ],
            "unmeasured_sessions": summary.unmeasured,
            "skipped": {
                "lines": summary.bad_lines,
                "cut_lines": summary.losses.cut_lines,
                "files": list(summary.losses.files),
            },
            "actions": [
                to_builtins(each) | {"at": time_options.iso(each.at)} for each in summary.actions
            ],
        }
    )


def print_csv(summary: Summary, by: Grouping) -> None:
    extra_columns = SESSION_COLUMNS if by is Grouping.SESSION else ()
    write_csv(_records(summary, by, summary.rows(by)), extra_columns)
    for sentence in caveats.sentences(summary):
        click.echo(sentence, err=True)


def write_csv(rows: Iterable[Record], extra_columns: Sequence[str] = ()) -> None:
    columns = ["key", *figures(Totals()), *extra_columns]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row[column]) for column in columns] for row in rows)


def period(selection: Selection) -> Record:
    return {
        "since": time_options.iso(selection.since) if selection.since else None,
        "until": time_options.iso(selection.until) if selection.until < math.inf else None,
    }


def figures(sums: Totals) -> Record:
    return {
        "input_tokens": sums.input,
        "output_tokens": sums.output,
        "cache_read_tokens": sums.cache_read,
        "cache_write_tokens": sums.cache_write,
        "usd": to_usd(sums.nanos),
        "assumed_usd": to_usd(sums.assumed_nanos),
        "requests": sums.requests,
    }


def _records(summary: Summary, by: Grouping, rows: Mapping[str, Totals]) -> list[Record]:
    found = [{"key": key, **figures(sums)} for key, sums in rows.items()]
    if by is Grouping.SESSION:
        for record, session in zip(found, rows, strict=True):
            record |= _session(summary.sessions[session])
    return found


def _session(facts: SessionFacts) -> Record:
    return {
        "date": facts.date.isoformat(),
        "project": facts.project or None,
        "branch": facts.branch or None,
        "week_percent": facts.week_percent,
    }


def _avoidable(cost: Avoidable, policy: Policy) -> Record:
    sessions = advice.most_affected(cost)
    return {
        "kind": cost.kind,
        "usd": to_usd(cost.nanos),
        "offset_usd": to_usd(cost.offset_nanos),
        "fix": advice.fix(cost.kind, policy),
        "sessions": [{"session": id, "usd": to_usd(nanos)} for id, nanos in sessions.items()],
    }


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.9f}"  # exact, and never in scientific notation
    return _inert(value) if isinstance(value, str) else value


def _inert(name: str) -> str:
    """A cell that neither a spreadsheet nor a terminal acts on."""
    text = "".join(character if character.isprintable() else "?" for character in name)
    # Where the semicolon separates cells, a formula can also start after one.
    parts = text.split(";")
    return ";".join(f"'{p}" if p.lstrip(' "').startswith(FORMULA_STARTS) else p for p in parts)
