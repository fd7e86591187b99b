"""`orstrum install` and `uninstall`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import click

from orstrum import hosts, paths
from orstrum.cli.output import short_path
from orstrum.errors import OrstrumError

if TYPE_CHECKING:
    from orstrum.hosts.contract import Setup

hosts_argument = click.argument(
    "names", nargs=-1, type=click.Choice(hosts.NAMES), metavar="[HOST]..."
)


@click.command(epilog=f"Hosts: {', '.join(hosts.NAMES)}.")
@hosts_argument
@click.option("--statusline", is_flag=True, help="Also set or wrap Claude Code's status line.")
def install(names: Sequence[str], statusline: bool) -> None:
    """Hook into the named hosts, or all that are present."""
    from orstrum.hosts.claude import setup as claude

    names = names or [name for name in hosts.NAMES if hosts.setup(name).present()]
    names = [*names, "claude"] if statusline else names
    if not names:
        raise OrstrumError(f"No host was found. Name one of: {', '.join(hosts.NAMES)}.")

    def act(setup: Setup) -> list[str]:
        wrapped = claude.install_status_line() if statusline and setup is claude else []
        return setup.install() + wrapped

    _each(names, act)


@click.command()
@hosts_argument
def uninstall(names: Sequence[str]) -> None:
    """Unhook, restore the settings, and keep the history."""
    from orstrum.hosts import launcher

    if not _each(names or hosts.NAMES, lambda setup: setup.uninstall()):
        click.echo("Orstrum was not installed.")
    launcher.remove_shared()
    click.echo(f"Your policy and the history in {short_path(paths.state_dir())} are kept.")


def _each(names: Sequence[str], act: Callable[[Setup], list[str]]) -> bool:
    """One host's broken settings do not keep the others from being served."""
    done, failures = [], []
    for name in dict.fromkeys(names):
        setup = hosts.setup(name)
        try:
            done += [f"{setup.TITLE}: {message}" for message in act(setup)]
        except (OrstrumError, OSError) as error:
            failures.append(f"{setup.TITLE}: {error}")
    for message in done:
        click.echo(message)
    if failures:
        raise OrstrumError("\n".join(failures))
    return bool(done)
