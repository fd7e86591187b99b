"""`orstrum audit export`, `verify` and `prune`."""

from __future__ import annotations

import json
import sys
import time

import click
import msgspec

from orstrum.cli import session_choice, time_options
from orstrum.cli.render import output
from orstrum.core.model.units import to_usd
from orstrum.engine import faults
from orstrum.engine.visit import Visit
from orstrum.errors import OrstrumError
from orstrum.hosts.common.jsonl import UNREADABLE
from orstrum.invocation import Invocation
from orstrum.queries.verify import verify as verify_trail
from orstrum.store import database, pruning, trail
from orstrum.store.trail import Row

KEPT = "90d"


@click.group()
def audit() -> None:
    """Export, verify or prune the record of decisions and spend."""


@audit.command()
@click.option("--session", metavar="ID", help="Only this session, by the start of its id.")
@click.option(
    "--since", type=time_options.start, metavar="WHEN", help="From a date, a time or an age (7d)."
)
@click.option(
    "--until", type=time_options.end, metavar="WHEN", help="Up to a time, or to the end of a date."
)
def export(session: str | None, since: float | None, until: float | None) -> None:
    """Print the events as JSON Lines, oldest first."""
    if since is not None and until is not None and since > until:
        raise click.UsageError("--since is later than --until.")
    faults.settle(Visit(Invocation.current()))
    with database.connect() as db, output.progress("Exporting") as draw:
        progress = trail.ignore if sys.stdout.isatty() else draw  # a bar would break the lines
        session = None if session is None else session_choice.by_prefix(db, session)
        for page in trail.pages(db, session=session, since=since, until=until, progress=progress):
            try:
                lines = b"\n".join(map(_line, page))
            except UNREADABLE:
                raise OrstrumError(trail.DAMAGED) from None
            click.echo(lines.decode())


@audit.command()
def verify() -> None:
    """Check the chain, and re-derive modes and ceiling decisions."""
    with database.connect() as db, output.progress("Verifying") as draw:
        sound = verify_trail(db, draw)
    if not sound.seq:
        click.echo("The audit trail is empty.")
        return
    pruned = f", after {sound.pruned:,} that were pruned" if sound.pruned else ""
    for first, last in sound.gaps:
        click.echo(f"Events {first} to {last} were lost when the database was damaged.")
    if sound.losses.policies:
        click.echo("A policy was lost in damage, so the decisions under it are not re-derived.")
    events = sound.seq - sound.pruned - sum(last - first + 1 for first, last in sound.gaps)
    subject = "The rest of the audit trail" if sound.gaps else "The audit trail"
    click.echo(
        f"{subject} is sound: {output.counted(events, 'event')}{pruned}.\n"
        f"Re-derived {output.counted(sound.modes, 'mode')} and"
        f" {output.counted(sound.ceilings, 'ceiling decision')}.\n"
        f"The last event is {sound.seq}, with the hash {sound.hash.hex()}."
    )


@audit.command()
@click.option(
    "--before", type=time_options.start, metavar="DATE", help="Drop the events before this day."
)
@click.option(
    "--older-than", type=time_options.ago, metavar="AGE", help=f"Or by their age. Default: {KEPT}."
)
def prune(before: float | None, older_than: float | None) -> None:
    """Drop old events. Spend totals and ceilings are kept."""
    given = [moment for moment in (before, older_than) if moment is not None]
    if len(given) > 1:
        raise click.UsageError("Give --before or --older-than, not both.")
    cutoff = given[0] if given else time_options.ago(KEPT)
    with database.connect() as db:
        try:
            with output.progress("Verifying") as draw:
                sound = verify_trail(db, draw)
        except OrstrumError as error:
            raise OrstrumError(f"{error} Nothing was pruned, as that could hide it.") from None
        with output.progress("Pruning") as draw:
            dropped = pruning.prune(db, cutoff, sound.seq, draw)
        freed = pruning.compact(db) if dropped else 0
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(cutoff))
    if not dropped:
        click.echo(f"There is nothing to prune from before {when}.")
        return
    click.echo(f"Pruned {output.counted(dropped, 'event')} from before {when}.")
    shrunk = f"The database is {freed // 1024:,} KB smaller."
    click.echo(shrunk if freed else "New events will reuse their space.")


def _line(row: Row) -> bytes:
    # msgspec is quicker, but it refuses lone surrogates. It also leaves what lies beyond ASCII
    # unescaped, and a terminal acts on some of that.
    if "\\u" not in row.inputs:
        line = msgspec.json.encode(_event(row, msgspec.json.decode(row.inputs)))
        if line.isascii():
            return line
    return database.encode(_event(row, json.loads(row.inputs))).encode()


def _event(row: Row, inputs: object) -> dict[str, object]:
    remaining = None if row.ceiling is None or row.total is None else row.ceiling - row.total
    return {
        "seq": row.seq,
        "time": time_options.iso(row.at_ms / 1000, "milliseconds"),
        "session": row.session or None,
        "agent": row.agent or None,
        "type": row.type,
        "decision": row.decision,
        "reason": row.reason,
        "inputs": inputs,
        "pin": {
            "measured_at": time_options.iso(
                row.measured_ms and row.measured_ms / 1000, "milliseconds"
            ),
            "policy": row.policy or None,
            "prices": row.prices,
            "version": row.version,
        },
        "budget": {
            "cost_usd": _usd(row.cost),
            "total_usd": _usd(row.total),
            "ceiling_usd": _usd(row.ceiling),
            "remaining_usd": _usd(remaining),
        },
        "duration_ms": row.duration_us / 1000,
        "hash": row.hash.hex(),
    }


def _usd(nanos: int | None) -> float | None:
    return None if nanos is None else to_usd(nanos)
