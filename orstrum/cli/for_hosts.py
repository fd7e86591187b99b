"""The help of `hook` and `statusline`. Called as hosts call them, they bypass click."""

import click

from orstrum import hook as entry


@click.command()
@click.argument("host")
def hook(host: str) -> None:
    """Answer one hook event on standard input (for hosts)."""
    entry.main(host)


@click.command()
def statusline() -> None:
    """Print a mode line from Claude Code's status-line input."""
    entry.main("claude", "statusline")
