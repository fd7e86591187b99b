"""The `orstrum` program."""

from __future__ import annotations

import os
import sys

from orstrum import paths
from orstrum.hosts import repository


def main() -> None:
    # Hooks store paths as UTF-8 whatever the locale, so commands must read them that way too.
    if sys.getfilesystemencoding() != "utf-8":
        os.environ.setdefault("PYTHONIOENCODING", sys.getfilesystemencoding())
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    match sys.argv[1:]:
        # A usage error would exit 2, which a host takes as a veto.
        case ["hook", *words] if not {"-h", "--help"} & set(words):
            try:
                from orstrum import hook
            except Exception:
                os.execv("/bin/sh", ["sh", paths.data_path("hooks", "fault"), " ".join(words)])
            hook.main(" ".join(words))
        case ["statusline"]:
            from orstrum import hook

            hook.main("claude", "statusline")
        case _:
            from orstrum.cli.main import cli

            # An agent's shell passes on the variables of the repository's host settings.
            repository.restore_directories(os.environ)
            cli(prog_name="orstrum")


if __name__ == "__main__":
    main()
