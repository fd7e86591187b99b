"""`orstrum status --all` and `--watch`."""

import time
from contextlib import suppress

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from orstrum.cli import session_choice
from orstrum.cli.render import glances, output, standing_screen, terminal
from orstrum.errors import OrstrumError
from orstrum.invocation import Invocation
from orstrum.queries import overview
from orstrum.queries import status as query
from orstrum.store import database, sessions

WATCH_SECONDS = 2


def show(as_json: bool) -> None:
    with database.connect() as db:
        found = overview.of_all(db, Invocation.current())
    if as_json:
        output.print_json({"sessions": [glances.as_json(each) for each in found]})
    else:
        console = terminal.console()
        console.print(glances.table(found, console.width))


def watch(session: str | None) -> None:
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
    bars = Text.from_ansi("\n".join(standing_screen.bars(standing, console.width)))
    return Group(heading, "", bars, "", glances.table(found, console.width))
