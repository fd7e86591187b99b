"""The command group, and the one place where a failure becomes a message."""

import copy
import importlib
import sys
from typing import Any

import click
from msgspec import Struct

from orstrum import __version__, paths
from orstrum.core.model.text import plain
from orstrum.engine import diagnosis
from orstrum.errors import OrstrumError
from orstrum.invocation import Invocation
from orstrum.store import database


class Listed(Struct, frozen=True):
    module: str  # imported only when its command is wanted
    summary: str  # the opening of its docstring, so that `--help` need not import them all


COMMANDS = {
    "install": Listed("install", "Hook into the named hosts, or all that are present."),
    "uninstall": Listed("install", "Unhook, restore the settings, and keep the history."),
    "start": Listed("start", "Write this project's policy from a preset."),
    "status": Listed("status", "Show the mode, the usage windows, the ceilings and the policy."),
    "run": Listed("run", "Run a command, and all its sessions, under one allowance."),
    "allow": Listed("overrides", "Lift the latest stop or denial, or add dollars to a ceiling."),
    "off": Listed("overrides", "Suspend a session's modes and detectors."),
    "on": Listed("overrides", "Restore a session's modes and detectors."),
    "reload": Listed("overrides", "Apply an edited policy to a running session."),
    "why": Listed("why", "Explain the latest decisions, and what to do about them."),
    "team": Listed("team", "Share budgets through a PostgreSQL server."),
    "report": Listed("report", "Show what was spent, and what could be saved."),
    "replay": Listed("replay", "Show what the rules would have done in past sessions."),
    "audit": Listed("audit", "Export, verify or prune the record of decisions and spend."),
    "doctor": Listed("doctor", "Check the set-up, and name the fix for each fault."),
    "demo": Listed("demo", "Play a scripted session, and show what agent and user see."),
    "schema": Listed("schema", "Print the policy's JSON Schema, for editors."),
    "statusline": Listed("for_hosts", "Print a mode line from Claude Code's status-line input."),
    "hook": Listed("for_hosts", "Answer one hook event on standard input (for hosts)."),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        module = importlib.import_module(f"orstrum.cli.{COMMANDS[name].module}")
        command: click.Command = getattr(module, name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, listed.summary) for name, listed in COMMANDS.items()])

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
            from orstrum.store import salvage  # late, since it would load the policy's models

            if message := salvage.set_aside(identity, error):
                click.echo(message, err=True)
            if ctx.invoked_subcommand == "audit":  # part of an export may be out already
                raise OrstrumError("Run this command again.") from None
        return super().invoke(again)


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="New here? Try orstrum demo, then run orstrum install.",
)
@click.version_option(__version__)
def cli() -> None:
    """Keep a coding agent inside its budget."""
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")  # a terminal that is not UTF-8 gets "?", not a crash


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and not str(error.filename).startswith(paths.state_dir()):
        return f"{plain(str(error.filename or 'A file'), 400)}: {error.strerror or error}."
    if diagnosis.is_sandboxed(error, Invocation.current()):
        return diagnosis.IN_SANDBOX
    return str(diagnosis.diagnose(error))
