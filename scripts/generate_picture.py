"""`make picture`: draws the README's picture from the output of real commands.

Everything runs in a scratch home: Claude Code against the tests' scripted API, and a fleet of
simulated machines against a throwaway PostgreSQL server.
"""

import shlex
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from tests.support import claude, postgres
from tests.support.cli import ORSTRUM, REPOSITORY, orstrum
from tests.support.fleet import Fleet, Machine
from tests.support.messages_api import MODEL, THIRTY_CENTS, bash

PICTURE = REPOSITORY / "docs/picture.svg"
COLUMNS = 88
TERMINAL = {"COLUMNS": str(COLUMNS), "FORCE_COLOR": "1", "TERM": "xterm", "LANG": "C.UTF-8"}

# rich's own template loads a font from the network.
TEMPLATE = """\
<svg viewBox="0 0 {width} {height}" width="760" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font: {char_height}px Menlo, Consolas, "DejaVu Sans Mono", monospace }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{matrix}</g>
</svg>
"""

PROGRAM = """\
guard = Guard(total_usd=1)
while True:
    guard.check("scout", "search")
    response = ask_the_model()
    guard.record("scout", "search", response.model, response.usage)"""
BEFORE_PROGRAM = f"""\
import sys, types
from orstrum.guard import Guard
ask_the_model = lambda: types.SimpleNamespace(model={MODEL!r}, usage={THIRTY_CENTS!r})
sys.excepthook = lambda kind, error, _: print(f"{{kind.__name__}}: {{error}}")
"""


def main() -> None:
    if postgres.PROGRAMS is None:
        sys.exit(postgres.MISSING)
    if claude.PROGRAM is None:
        sys.exit("Claude Code is not installed. make picture installs it, with npm.")
    console = Console(record=True, width=COLUMNS, markup=False, highlight=False)
    scenes = {
        "A subscriber lets an overnight run use 10% of the week": overnight,
        "A team lead gives six CI jobs one daily budget": ci_fleet,
        "A Python developer caps an agent loop at $1": python_loop,
    }
    for number, (title, play) in enumerate(scenes.items()):
        if number:
            console.print()
        console.print(f"# {title}", style="bold yellow")
        with tempfile.TemporaryDirectory() as scratch:
            play(console, Path(scratch))
    console.save_svg(
        str(PICTURE), title="", theme=MONOKAI, code_format=TEMPLATE, unique_id="orstrum"
    )


def overnight(console: Console, scratch: Path) -> None:
    with closing(claude.Claude(scratch)) as host:
        programs = scratch / "bin"
        programs.mkdir()
        (programs / "claude").symlink_to(claude.PROGRAM)
        (programs / "orstrum").symlink_to(ORSTRUM)
        host.env["PATH"] = f"{programs}:{host.env['PATH']}"
        host.env["ANTHROPIC_MODEL"] = MODEL
        host.api.usage = THIRTY_CENTS
        host.api.scripts["main"] = [
            bash(f"echo task {number}", week=30 + number // 2, five_hour=20) for number in range(40)
        ]
        host.orstrum("install", "claude")
        command = "orstrum run --week-percent 10 -- claude -p 'Work through TODO.md' >night.log"
        _show(console, command, host.project, host.env)
        host.orstrum("uninstall")


def ci_fleet(console: Console, scratch: Path) -> None:
    with postgres.Postgres() as server:
        variables = {
            "HOME": str(scratch),
            "PATH": str(ORSTRUM.parent),
            "ORSTRUM_TEAM_URL": server.empty_database().url,
        }

        def team(*words: str) -> str:
            return orstrum("team", *words, env=variables, cwd=scratch).stdout

        team("init")
        team("set", "--month", "200")
        url = team("add", "ci").splitlines()[-1]
        team("set", "--day", "20", "--member", "ci")
        jobs = [Machine(f"job-{number}", url, usd=0.3) for number in range(6)]
        with Fleet(scratch, jobs) as fleet:
            fleet.wait()
        _show(console, "orstrum team status", scratch, variables)


def python_loop(console: Console, scratch: Path) -> None:
    console.print(PROGRAM, style="cyan")
    command = shlex.join([sys.executable, "-c", BEFORE_PROGRAM + PROGRAM])
    console.print(_output(command, scratch, {"HOME": str(scratch)}))


def _show(console: Console, command: str, folder: Path, variables: dict[str, str]) -> None:
    console.print(f"$ {command}", style="cyan")
    console.print(_output(command, folder, variables))


def _output(command: str, folder: Path, variables: dict[str, str]) -> Text:
    """What a shell command shows on a terminal. A stop is no failure here."""
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=variables | TERMINAL,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    return Text.from_ansi(done.stdout.strip())


if __name__ == "__main__":
    main()
