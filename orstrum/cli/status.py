"""`orstrum status`."""

import time
from contextlib import suppress

import click
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from orstrum.cli import session_choice
from orstrum.cli.render import glances, output, standing_json, standing_screen, terminal
from orstrum.core.model.window import Mode
from orstrum.errors import OrstrumError
from orstrum.invocation import Invocation
from orstrum.queries import overview
from orstrum.queries import status as query
from orstrum.store import database, sessions

WINDING_DOWN = 3  # the exit code of --check in wrap_up or pause
WATCH_SECONDS = 2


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
    if watch:
        _watch(session)
    elif every:
        _list(as_json)
    else:
        _show_one(session, as_json, check)


def _list(as_json: bool) -> None:
    with database.connect() as db:
        found = overview.of_all(db, Invocation.current())
    if as_json:
        output.print_json({"sessions": [glances.as_json(each) for each in found]})
    else:
        console = terminal.console()
        console.print(glances.table(found, console.width))


def _watch(session: str | None) -> None:
    if session_choice.prompt_event():
        raise OrstrumError("--watch needs a terminal of its own. Here, use status --all.")
    console = terminal.console()
    with suppress(KeyboardInterrupt):
        if not console.is_terminal:
            while True:
                console.print(_screen(session, console), "")
                time.sleep(WATCH_SECONDS)
        first = _screen(session, console)
        with Live(first, console=console, screen=True, auto_refresh=False) as live:
            while True:
                live.refresh()
                time.sleep(WATCH_SECONDS)
                live.update(_screen(session, console))


def _screen(session: str | None, console: Console) -> Group:
    """The bars of the named session, or else of the latest, above the list."""
    with database.connect() as db:
        found = overview.of_all(db, Invocation.current())
        record = found[0].record if found else None
        if session is not None:
            record = sessions.load(db, session_choice.by_prefix(db, session))
        pinned = record is not None
        standing = query.of(db, record, session_choice.directory(), pinned=pinned)
    heading = Text(f"Orstrum at {time.strftime('%H:%M:%S')} · Ctrl-C ends this", "bold")
    bars = standing_screen.bars(standing, console.width)
    return Group(heading, "", bars, "", glances.table(found, console.width))


def _show_one(session: str | None, as_json: bool, check: bool) -> None:
    standing = _standing(session, check)
    if as_json:
        output.print_json(standing_json.of(standing))
    else:
        standing_screen.show(standing, terminal.console())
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
