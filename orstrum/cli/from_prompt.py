"""Running a command that was typed at an agent's prompt, at no model cost."""

import io
import os
import shlex
from contextlib import redirect_stderr, redirect_stdout

import click

from orstrum.cli.main import cli
from orstrum.core.model.event import Event
from orstrum.core.model.verdict import Action, Verdict

TERMINAL_ONLY = ("hook", "statusline")  # they read standard input
MAX_CHARACTERS = 20_000
COLUMNS = 75  # Claude Code indents the output by five, and a screen may have only 80


def is_command(arguments: str) -> bool:
    """Whether the words after `orstrum` are a command, and not a sentence about it."""
    command: click.Command | None = cli
    try:
        words = shlex.split(arguments)
        if words[:1] == ["run"] and "--" not in words:
            return False  # any words at all would pass for its command
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.get_command(click.Context(command), words.pop(0))
        if command is None:
            return False
        with redirect_stdout(io.StringIO()):
            command.make_context("orstrum", words)
    except (click.exceptions.Exit, click.exceptions.NoArgsIsHelpError):  # it asks for help
        pass
    except (ValueError, click.ClickException):
        return False
    return True


def run(event: Event, arguments: str) -> Verdict:
    """A verdict that keeps the prompt from the model, with the command's output as its reason."""
    verdict = Verdict(action=Action.STOP)
    output = io.StringIO()
    os.environ.update(NO_COLOR="1", COLUMNS=str(COLUMNS))
    with redirect_stdout(output), redirect_stderr(output):
        verdict.exit_code = _invoke(event, arguments)
    text = output.getvalue().rstrip()
    if len(text) > MAX_CHARACTERS:
        text = f"{text[:MAX_CHARACTERS]}\n… Run this in a terminal to see the rest."
    verdict.reason = text or "Done."
    return verdict


def _invoke(event: Event, arguments: str) -> int:
    try:
        words = [*map(os.path.expanduser, shlex.split(arguments))] or ["status"]
    except ValueError as error:
        print(f"Error: {error}.")
        return 2
    if words[0] in TERMINAL_ONLY:
        print(f"Error: {words[0]} is for the host to call, not for the prompt.")
        return 2
    try:
        cli.main(words, prog_name=event.host.command, obj=event)
    except SystemExit as exit:
        return exit.code if isinstance(exit.code, int) else 1
