"""`orstrum run`."""

import os
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

import click
from rich.console import Console
from rich.table import Table

from orstrum.cli import session_choice
from orstrum.cli.render import output
from orstrum.core.decide import unattended
from orstrum.core.model import policy_values
from orstrum.core.model.notification import Notification, NotificationType
from orstrum.core.model.run import Run
from orstrum.core.model.text import dollars, next_time, plain
from orstrum.core.model.units import nanos
from orstrum.engine import earlier_stops, notify
from orstrum.engine.visit import Visit
from orstrum.errors import OrstrumError
from orstrum.invocation import Invocation
from orstrum.policy import discover, layers
from orstrum.posix import child
from orstrum.run import receipt, supervisor
from orstrum.run.receipt import Receipt
from orstrum.run.supervisor import Outcome
from orstrum.store import database, runs
from orstrum.store.runs import RunRecord
from orstrum.team import address

STOPPED = 4
UNCHECKED = 5


def _read_with(reader: Callable[[object], object]) -> Callable[[str], Any]:
    """An option's type, which accepts what the policy does."""

    def read(text: str) -> object:
        try:
            return reader(text)
        except ValueError as error:
            problem = str(error).replace("or null", "or leave the option out")
            raise click.BadParameter(f'"{plain(text)}" {problem}') from None

    return read


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--usd", metavar="N", type=_read_with(policy_values.limit), help="Dollars to spend at most."
)
@click.option(
    "--week-percent",
    metavar="P",
    type=_read_with(policy_values.points),
    help="Points of the plan's week to use at most.",
)
@click.option(
    "--until",
    metavar="TIME",
    type=_read_with(policy_values.time_of_day),
    help="Make no request after this local time, such as 07:00.",
)
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
def run(
    usd: float | None, week_percent: float | None, until: str | None, words: Sequence[str]
) -> None:
    """Run a command, and all its sessions, under one allowance.

    The exit code is 4 if Orstrum stopped a session, 5 if an agent ran without Orstrum's hooks or
    could not be measured, and otherwise the command's own.
    """
    if session_choice.prompt_event():
        raise OrstrumError("orstrum run starts a command of its own. Run it in a terminal.")
    caller = Invocation.current()
    now = time.time()
    ends_at = next_time(until, now, caller.zone) if until else None
    allowed = Run(uuid.uuid4().hex, now, usd, week_percent, ends_at)
    with database.connect() as db, db.writing():
        runs.begin(db, RunRecord(allowed, os.getpid(), caller.get(discover.VARIABLE)))

    # A headless agent shows its user no notice, and a job that is killed prints no receipt.
    for note in address.notes(caller, caller.directory, lingering=False):
        _write_to_stderr(f"Orstrum: {note}\n")
    outcome = supervisor.supervise(allowed, words, os.environ)

    bill = None
    # The exit code must tell the truth even if the database fails.
    with suppress(*supervisor.DATABASE_FAILURES), database.connect() as db:
        bill = receipt.close(db, allowed)
    exit_code = _exit_code(outcome, bill)
    _write_to_stderr(_receipt_text(outcome, bill, exit_code))
    if exit_code == UNCHECKED and outcome.ending and not (bill and bill.stopped):
        _notify(caller, outcome.ending.cause)
    child.exit_like(exit_code)


def _exit_code(outcome: Outcome, bill: Receipt | None) -> int:
    if outcome.ending:
        return UNCHECKED if outcome.ending.unchecked else STOPPED
    was_stopped = outcome.fault or (bill and bill.stopped)
    if was_stopped and outcome.exit_code >= 0:
        return STOPPED
    return outcome.exit_code


def _notify(caller: Invocation, cause: str) -> None:
    """Send the notification that a hook would have sent, had the agent run with its hooks."""
    policy = layers.resolve(discover.layers(discover.here(caller.directory, caller)), {}).policy
    project = discover.project_root(caller.directory, caller)
    news = Notification(NotificationType.STOP, "", project, f"Orstrum ended a run. {cause}")
    notify.send(Visit(caller), policy.notify.command, [news])


def _write_to_stderr(text: str) -> None:
    """Bypass Python's buffer, which would change the exit code if the reader has gone."""
    with suppress(OSError):
        if sys.stderr:
            os.write(sys.stderr.fileno(), text.encode(sys.stderr.encoding, "replace"))


def _receipt_text(outcome: Outcome, bill: Receipt | None, exit_code: int) -> str:
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    ended = f"exit {exit_code}" if exit_code >= 0 else f"ended by signal {-exit_code}"
    heading = [f"Orstrum run: {ended}"]
    if bill:
        heading += [output.counted(len(bill.sessions), "session"), _duration(bill.seconds)]
    with console.capture() as capture:
        console.print(" · ".join(heading), style="bold")
        _print_rows(console, _rows(outcome, bill))
    return capture.get()


def _print_rows(console: Console, rows: Iterable[tuple[str, str]]) -> None:
    if not console.is_terminal:  # a log is searched line by line
        for label, text in rows:
            console.print(f"{label:8}  {text}", soft_wrap=True)
        return
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", width=8)
    table.add_column(overflow="fold")
    for label, text in rows:
        table.add_row(label, text)
    console.print(table)


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _rows(outcome: Outcome, bill: Receipt | None) -> Iterator[tuple[str, str]]:
    if bill is None:
        yield "Cost", "not known, since Orstrum's database cannot be read. Run orstrum doctor."
    else:
        was_unchecked = outcome.ending is not None and outcome.ending.unchecked
        yield from _figures(bill, complete=not was_unchecked)
    if bill and bill.stopped:
        first = bill.stopped[0]
        stop = first.stop.block
        if stop.key != unattended.UNMEASURED:  # the ending below says that
            yield "Stopped", stop.reason.replace("this session", "a session")
        if commands := earlier_stops.how_to_resume(first.session):
            yield "Resume", commands
    elif outcome.fault:
        yield "Stopped", f"Orstrum could not work: {plain(outcome.fault, 400)}. Run orstrum doctor."
    if outcome.ending:
        yield "Ended" if outcome.started else "Refused", plain(outcome.ending.cause, 1000)


def _figures(bill: Receipt, *, complete: bool) -> Iterator[tuple[str, str]]:
    allowed = bill.allowed
    cost = dollars(bill.nanos)
    if allowed.usd:
        cost += f" of {dollars(nanos(allowed.usd))}"
    if not complete or any(record.state.spend.unmetered for record in bill.sessions):
        cost += ", as far as Orstrum could see"
    yield "Cost", cost
    if bill.unreported_nanos:
        lack = f"The server has not confirmed {dollars(bill.unreported_nanos)} of this."
        yield "Team", f"{lack} This machine's next session sends it again."
    if bill.week_points is not None:
        of = f"of the {allowed.week_percent:g}% allowed" if allowed.week_percent else "of the week"
        yield "Week", f"{round(bill.week_points, 1):g}% {of}"
    elif bill.sessions:
        yield "Week", "not measured"
    if bill.sessions:
        counts = [f"{count} {kind}" for kind, count in bill.warnings.items()]
        yield "Warnings", ", ".join(counts) or "none"
