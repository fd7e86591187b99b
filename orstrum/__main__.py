"""The `orstrum` program."""

from __future__ import annotations

import sys


def main() -> None:
    # These two run at every step or redraw, and so never load the command-line libraries.
    match sys.argv[1:]:
        case ["hook", host] if not host.startswith("-"):
            from orstrum import hook

            hook.main(host)
        case ["statusline"]:
            from orstrum import hook

            hook.main("claude", "statusline")
        case _:
            from orstrum.cli.main import cli

            cli(prog_name="orstrum")


if __name__ == "__main__":
    main()
