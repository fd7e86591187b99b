"""`orstrum why`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import groupby, islice

import click

from orstrum import hosts
from orstrum.cli import session_choice, time_options
from orstrum.cli.render import output, timeline
from orstrum.core.model.ceiling import CeilingKey
from orstrum.core.model.text import plain
from orstrum.errors import OrstrumError
from orstrum.hosts.common.jsonl import UNREADABLE
from orstrum.store import database, policies, sessions
from orstrum.store.trail import Row


@click.command()
@session_choice.session_option
@click.option(
    "--last",
    type=click.IntRange(1, 10_000),
    default=8,
    metavar="N",
    show_default=True,
    help="How many decisions to explain.",
)
@session_choice.with_incidents
def why(session: str | None, last: int) -> None:
    """Explain the latest decisions, and what to do about them."""
    from rich.text import Text

    with database.connect() as db:
        session = session_choice.named(db, session) or next(
            iter(session_choice.in_project(db)), None
        )
        stored = sessions.load(db, session) if session else None
        if stored is None:
            click.echo("Orstrum has seen no session here yet. For another, give --session ID.")
            return
        entries = list(islice(_entries(db, stored), last + 1))

    console = output.console()
    console.print(Text(f"Session {plain(stored.id)} ({stored.host})", "bold"))
    if len(entries) > last:
        console.print(f"The last {output.counted(last, 'decision')}. --last N shows more.")
    console.print()
    for entry in reversed(entries[:last]):
        timeline.show(console, entry)
    console.print(_standing(stored) if entries else "No decision is on record for it.")


def _entries(db: database.Database, stored: sessions.SessionRecord) -> Iterator[timeline.Entry]:
    """The decisions, newest first. A run of repeats is explained once, by how it began."""
    from orstrum.cli.render import explanations
    from orstrum.store import trail

    command = hosts.events(stored.host).TRAITS.command
    rows = (row for row in trail.decisions(db, stored.id) if _is_decision(row))
    try:
        for _, repeats in groupby(rows, _sameness):
            *later, row = repeats
            policy = policies.load(db, row.policy) if row.policy else None
            title, facts = explanations.explain(row, policy, command)
            at, times = row.at_ms / 1000, len(later) + 1
            yield timeline.Entry(at, title, row.decision, row.agent, times, facts)
    except UNREADABLE:
        raise OrstrumError(trail.DAMAGED) from None


def _is_decision(row: Row) -> bool:
    """Not what each start notes, nor a call that is turned down only as its turn has ended."""
    return row.type not in ("policy", "skip") and json.loads(row.inputs).get("kind") != "halt"


def _sameness(row: Row) -> tuple[object, ...]:
    inputs = json.loads(row.inputs)
    if row.type == "stop" and inputs["kind"] == "ceiling":  # held, it repeats for every agent
        return row.type, row.reason, CeilingKey(inputs["key"]).stops_session or row.agent
    reason = "" if row.type == "mode" or inputs.get("kind") == "ceiling" else row.reason
    particulars = reason, inputs.get("key"), inputs.get("tool"), bool(inputs.get("weeks"))
    return row.type, row.decision, row.agent, row.policy, *particulars


def _standing(stored: sessions.SessionRecord) -> str:
    """Whether the advice above still applies."""
    state = stored.state
    idle = f"It was last active on {time_options.local(stored.seen_at)}."
    if state.stops.current:
        return f"The session is still stopped. {idle}"
    off = ", and its modes and detectors are off" if state.life.off else ""
    return f"The session is not stopped{off}. {idle}"
