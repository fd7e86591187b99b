"""How a command reaches the team's server, and keeps its URL secret."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from orstrum.cli import session_choice
from orstrum.core.model.text import plain
from orstrum.errors import OrstrumError
from orstrum.invocation import Invocation
from orstrum.team import address, connection, schema
from orstrum.team.address import Address
from orstrum.team.connection import Connection

Result = TypeVar("Result")

NO_TEAM = f"No team is set. Set {address.VARIABLE}, or give a URL to orstrum team join."


def call(work: Callable[[Connection], Result]) -> Result:
    """Run `work` on this command's server, once its schema and the login have been checked."""

    def checked(server: Connection) -> Result:
        schema.about(server)
        return work(server)

    return connection.call(server_address(), checked)


def server_address() -> Address:
    if found := address.find(Invocation.current(), session_choice.directory()):
        return found
    raise OrstrumError(NO_TEAM)


def change(work: Callable[[Connection], str]) -> None:
    """Make an administrator's change, and print what the server has logged."""
    click.echo(plain(call(work), 400))


def keep_out_of_session() -> None:
    """Refuse a command that handles a URL where a transcript would record it."""
    if session_choice.prompt_event():
        # The marketplace plugin's program is on no PATH.
        program = shlex.quote(str(Path(sys.executable).with_name("orstrum")))
        command = f"{program} team {click.get_current_context().info_name}"
        raise OrstrumError(f"A session would keep the secret URL. Use a terminal: {command}")
