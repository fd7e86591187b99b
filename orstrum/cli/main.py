"""The command group, and the one place where a failure becomes a message."""

from __future__ import annotations

import copy
import importlib
import sys
from typing import Any

import click

from orstrum import __version__, paths
from orstrum.core.model.text import plain
from orstrum.engine import diagnosis
from orstrum.errors import OrstrumError
from orstrum.store import database, salvage

# Each command's module. One is imported only when its command is wanted.
COMMANDS = {
    "install": "install",
    "uninstall": "install",
    "start": "start",
    "status": "status",
    "run": "run",
    "allow": "overrides",
    "off": "overrides",
    "on": "overrides",
    "reload": "overrides",
    "why": "why",
    "team": "team",
    "report": "report",
    "replay": "replay",
    "audit": "audit",
    "doctor": "doctor",
    "demo": "demo",
    "schema": "schema",
    "statusline": "for_hosts",
    "hook": "for_hosts",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        module = importlib.import_module(f"orstrum.cli.{COMMANDS[name]}")
        command: click.Command = getattr(module, name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = self._invoke_salvaging(ctx)
            sys.stdout.flush()  # here, where click takes a closed pipe quietly
            return result
        except OrstrumError as error:
            raise click.ClickException(str(error)) from None
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except Exception as error:
            raise click.ClickException(_explain(error)) from None

    def _invoke_salvaging(self, ctx: click.Context) -> Any:
        """A command that meets a damaged database has it replaced, and runs once more."""
        identity = database.identity()
        again = copy.copy(ctx)  # invoking a context uses up its arguments
        try:
            return super().invoke(ctx)
        except Exception as error:
            if not diagnosis.is_damage(error):
                raise
            if message := salvage.set_aside(identity, error):
                click.echo(message, err=True)
            if ctx.invoked_subcommand == "audit":  # part of an export may be out already
                raise OrstrumError("Run this command again.") from None
        return super().invoke(again)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """Keep a coding agent inside its budget."""
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")  # a terminal that is not UTF-8 gets "?", not a crash


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and not str(error.filename).startswith(paths.state_dir()):
        return f"{plain(str(error.filename or 'A file'), 400)}: {error.strerror or error}."
    return str(diagnosis.diagnose(error))
