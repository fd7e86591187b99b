"""`orstrum status`."""

import importlib
import shutil

import click

from orstrum.cli import session_choice
from orstrum.cli.render import output, standing_json, standing_screen
from orstrum.core.model.window import Mode
from orstrum.queries import status as query
from orstrum.store import database, sessions

WINDING_DOWN = 3  # the exit code of --check in wrap_up or pause


@click.command()
@session_choice.session_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--check", is_flag=True, help="Exit 4 after a stop, 3 in wrap_up or pause, else 0.")
@click.option("--all", "every", is_flag=True, help="List the live and recent sessions.")
@click.option("--watch", is_flag=True, help="Keep that list, and the bars, on screen.")
@session_choice.with_incidents
def status(session: str | None, as_json: bool, check: bool, every: bool, watch: bool) -> None:
    """Show the mode, the usage windows, the ceilings and the policy."""
    if watch and (as_json or check):
        raise click.UsageError("--watch is for a screen, and cannot go with --json or --check.")
    if every and not watch and (session or check):
        raise click.UsageError("--session and --check are about one session. Leave out --all.")
    if not (watch or every):
        _show_one(session, as_json, check)
        return
    # Like each command's own module, this one is loaded only when it is wanted.
    status_list = importlib.import_module("orstrum.cli.status_list")
    if watch:
        status_list.watch(session)
    else:
        status_list.show(as_json)


def _show_one(session: str | None, as_json: bool, check: bool) -> None:
    standing = _standing(session, check)
    if as_json:
        output.print_json(standing_json.of(standing))
    else:
        standing_screen.show(standing, shutil.get_terminal_size().columns)
    for error in standing.pin.errors:
        click.echo(f"Policy error: {error}", err=True)
    if check:
        raise SystemExit(_exit_code(standing))


def _standing(session: str | None, check: bool) -> query.Standing:
    """The standing of the named or calling session, or else of this project's latest."""
    with database.connect() as db:
        named = session_choice.named(db, session)
        chosen = named or next(iter(session_choice.in_project(db)), None)
        record = sessions.load(db, chosen) if chosen else None
        if record:
            record = query.catch_up(db, record)
        is_running = record is not None and record.is_open()
        # Otherwise the user wants to know which policy the next session will get.
        pinned = bool(named) or check or is_running
        return query.of(db, record, session_choice.directory(), pinned=pinned)


def _exit_code(standing: query.Standing) -> int:
    session = standing.record.state
    if session.stops.current or standing.pin.errors:
        return session_choice.STOPPED
    if standing.decision.mode in (Mode.WRAP_UP, Mode.PAUSE) and not session.life.off:
        return WINDING_DOWN
    return 0
