"""Where Orstrum keeps its files. The thin client imports this module."""

import os
import sys

PACKAGE = os.path.dirname(os.path.abspath(__file__))
# The child finds the packages where this process did, as hooks/launch has it do. Loading makes no
# garbage, so the collector is held off until that is over.
_PROGRAM = """import gc, sys
sys.path += sys.argv[1].split(":")
gc.disable()
from {} import main
gc.freeze()
gc.enable()
main(*sys.argv[2:])"""


def state_dir() -> str:
    """The state directory of this process. Each one has a server of its own."""
    return state_dir_of(os.environ.get("XDG_STATE_HOME", ""), os.path.expanduser("~"))


def state_dir_of(xdg_state_home: str, home: str) -> str:
    # State follows the XDG rule on every system, so that hooks/launch can find it too.
    if os.path.isabs(xdg_state_home):
        return os.path.join(xdg_state_home, "orstrum")
    return os.path.join(home, ".local/state/orstrum")


def working_dir() -> str:
    """This process's working directory, or "" if it has been removed."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return ""


def data_path(*parts: str) -> str:
    """A shipped file: inside the package in a wheel, and beside it in a checkout."""
    packed = os.path.join(PACKAGE, "_data")
    return os.path.join(packed if os.path.isdir(packed) else os.path.dirname(PACKAGE), *parts)


def plugin_data_dir() -> str:
    """The marketplace plugin's folder if this process runs in its environment, and otherwise ""."""
    # Without `site`, sys.prefix is the base's.
    environment = os.path.dirname(os.path.dirname(sys.executable))
    is_plugins = os.path.exists(os.path.join(environment, "plugin.json"))
    return os.path.dirname(environment) if is_plugins else ""


def is_python_command(arguments: list[str]) -> bool:
    """Whether a process is a hook, the server or a job, of any installation."""
    return arguments[1:3] == ["-I", "-S"] and "\nfrom orstrum." in "".join(arguments[:8])


def python_command(module: str, *arguments: str) -> list[str]:
    """The command line that runs `module.main(*arguments)` of this installation."""
    path = ":".join([os.path.dirname(PACKAGE), *sys.path])
    python = [sys.executable, "-I", "-S", "-X", "utf8"]
    return [*python, "-c", _PROGRAM.format(module), path, *arguments]
