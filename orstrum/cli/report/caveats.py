"""What a reader must know before trusting a report's figures."""

from collections.abc import Sequence

from orstrum.cli.render import output
from orstrum.cli.render.output import counted
from orstrum.core.model.text import dollars, plain
from orstrum.queries.report import Summary

MAX_NAMED = 3


def sentences(summary: Summary) -> list[str]:
    found = []
    losses = summary.losses
    if summary.assumed_models:
        found.append(
            f"* The price of {_listing([plain(each) for each in summary.assumed_models])} is"
            " assumed. Set it under prices.models in your own policy file."
        )
    if summary.higher_figures:
        figures = [
            f"{dollars(each.host_nanos)} against {dollars(each.ledger_nanos)}"
            f" for session {plain(each.session[:8])}"
            for each in reversed(summary.higher_figures)
        ]
        found.append(f"The host counts more than its transcripts show: {_listing(figures)}.")
    if summary.unmeasured:
        names = _listing([f"session {plain(each[:8])}" for each in summary.unmeasured])
        found.append(f"Spend was not measured in {names}, since the host recorded no token counts.")
    skipped = {
        "unreadable line": summary.bad_lines,
        "unfinished last line": losses.cut_lines,
        "unreadable file": len(losses.files),
    }
    if any(skipped.values()):
        counts = [counted(count, noun) for noun, count in skipped.items() if count]
        files = [f"{output.short_path(path)} ({plain(why)})" for path, why in losses.files.items()]
        found.append(f"Skipped {_listing(counts)}{': ' + _listing(files) if files else ''}.")
    return found


def _listing(items: Sequence[str]) -> str:
    if len(items) > MAX_NAMED:
        items = [*items[:MAX_NAMED], f"{len(items) - MAX_NAMED:,} more"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
