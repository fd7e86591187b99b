"""Where Orstrum keeps its files."""

from __future__ import annotations

import os

PACKAGE = os.path.dirname(os.path.abspath(__file__))


def state_dir() -> str:
    # Every step needs this, and platformdirs takes longer to import than a step takes to run.
    # So state follows the XDG rule on every system, which hooks/launch can follow too.
    base = os.environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(base):
        base = os.path.expanduser("~/.local/state")
    return os.path.join(base, "orstrum")


def config_dir() -> str:
    """The folder of the user's own policy."""
    from platformdirs import user_config_dir

    return user_config_dir("orstrum")


def install_dir() -> str:
    """The folder of launchers that must outlive an upgrade or a plugin's removal."""
    from platformdirs import user_data_dir

    return user_data_dir("orstrum")


def data_path(*parts: str) -> str:
    """A shipped file: inside the package in a wheel, and beside it in a checkout."""
    packed = os.path.join(PACKAGE, "_data")
    return os.path.join(packed if os.path.isdir(packed) else os.path.dirname(PACKAGE), *parts)
