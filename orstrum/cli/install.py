"""`orstrum install` and `uninstall`."""

import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import click

from orstrum import hosts, paths
from orstrum.cli import session_choice
from orstrum.cli.render.output import short_path
from orstrum.engine import markers
from orstrum.errors import OrstrumError
from orstrum.hook import lifecycle
from orstrum.hosts.claude import setup as claude
from orstrum.hosts.claude import system as claude_system
from orstrum.hosts.contract import Setup
from orstrum.hosts.install import launcher
from orstrum.invocation import Invocation

WINDOWS_PLATFORMS = ("win32", "cygwin", "msys")
# Hosts run their hooks in PowerShell there, and Copilot denies every tool when a hook fails.
NOT_ON_WINDOWS = (
    "Orstrum does not run on native Windows, since its hooks need a POSIX shell. Install it, and"
    " run your agent, inside WSL (the Windows Subsystem for Linux). Nothing has been changed."
)

hosts_argument = click.argument(
    "names", nargs=-1, type=click.Choice(hosts.NAMES), metavar="[HOST]..."
)
system_option = click.option(
    "--system", is_flag=True, help="For all users, in Claude Code's managed settings. Needs root."
)


@click.command(epilog=f"Hosts: {', '.join(hosts.NAMES)}.")
@hosts_argument
@click.option("--statusline", is_flag=True, help="Also set or wrap Claude Code's status line.")
@system_option
def install(names: Sequence[str], statusline: bool, system: bool) -> None:
    """Hook into the named hosts, or all that are present."""
    if sys.platform in WINDOWS_PLATFORMS:
        raise OrstrumError(NOT_ON_WINDOWS)
    if system:
        if statusline:
            raise click.UsageError("--statusline is each user's own. Run that without --system.")
        _for_system(names, claude_system.install)
        return
    names = names or [name for name in hosts.NAMES if hosts.setup(name).present()]
    if statusline:
        names = [*names, "claude"]
    if not names:
        raise OrstrumError(f"No host was found. Name one of: {', '.join(hosts.NAMES)}.")

    def install_into(setup: Setup) -> list[str]:
        about_status_line = []
        if statusline and setup is claude:
            about_status_line = claude.install_status_line()
        return setup.install() + about_status_line

    _for_each_host(names, install_into)
    lifecycle.end_all(Path(paths.state_dir()))  # the next event starts one of this installation
    markers.leave(session_choice.directory(), Invocation.current())


@click.command()
@hosts_argument
@system_option
def uninstall(names: Sequence[str], system: bool) -> None:
    """Unhook, restore the settings, and keep the history."""
    if system:
        _for_system(names, claude_system.uninstall)
        return
    if not _for_each_host(names or hosts.NAMES, lambda setup: setup.uninstall()):
        click.echo("Orstrum was not installed.")
    if claude_system.installed():
        click.echo("The hooks for all users stay. sudo orstrum uninstall --system removes them.")
    launcher.remove_shared()
    lifecycle.end_all(Path(paths.state_dir()))
    click.echo(f"Your policy and the history in {short_path(paths.state_dir())} are kept.")


def _for_system(names: Sequence[str], act: Callable[[], list[str]]) -> None:
    if set(names) - {"claude"}:
        raise click.UsageError("--system is for Claude Code alone.")
    for message in act() or ["Orstrum was not installed for all users."]:
        click.echo(f"{claude.TITLE}: {message}")


def _for_each_host(names: Sequence[str], act: Callable[[Setup], Iterable[str]]) -> bool:
    """Act on each host, even if another's settings are broken. Say whether anything was done."""
    done = []
    failures = []
    for name in dict.fromkeys(names):
        setup = hosts.setup(name)
        try:
            for message in act(setup):  # what was done before a failure is shown too
                done.append(f"{setup.TITLE}: {message}")
        except (OrstrumError, OSError) as error:
            failures.append(f"{setup.TITLE}: {error}")
    for message in done:
        click.echo(message)
    if failures:
        raise OrstrumError("\n".join(failures))
    return bool(done)
