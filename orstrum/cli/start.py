"""`orstrum start`."""

from __future__ import annotations

import itertools
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from orstrum.cli import caller
from orstrum.cli.output import short_path
from orstrum.cli.overrides import usd
from orstrum.engine import overrides, pins
from orstrum.errors import OrstrumError
from orstrum.policy import places, presets
from orstrum.store import database

WRITTEN = {
    "week": ("conserve_at", "wrap_up_at", "wrap_up_min_hours_to_reset"),
    "five_hour": ("pause_at",),
    "loop": ("failing_edits", "repeated_errors", "block_ignored"),
    "tampering": ("enabled",),
    "bloat": ("context_tokens", "tool_output_kb"),
}


@click.command()
@click.argument("preset", type=click.Choice(presets.NAMES, case_sensitive=False), required=False)
@click.option("--session-usd", type=usd, help="Also set a dollar ceiling for each session.")
@click.option("--user", is_flag=True, help="Write your own policy, for every project.")
@click.option("--force", is_flag=True, help="Replace an edited file, and keep a backup.")
def start(preset: str | None, session_usd: float | None, user: bool, force: bool) -> None:
    """Write this project's policy from a preset."""
    from orstrum.hosts.settings import replace

    own = {} if user else _own_settings()
    file = Path(places.user_file()) if user else _project_file()
    if file.exists():
        if origin := _origin(file.read_bytes(), own):
            # What the user did not ask to change stays, above all a ceiling.
            preset, session_usd = preset or origin[0], session_usd or origin[1]
        elif force:
            backups = (file.with_name(f"policy.json.bak{n or ''}") for n in itertools.count())
            backup = next(each for each in backups if not each.exists())
            replace(backup, file.read_bytes())
            click.echo(f"The edited file is kept as {short_path(str(backup))}.")
        else:
            raise OrstrumError(
                f"{short_path(str(file))} has been edited. Change it by hand, or add --force to"
                " replace it and keep a backup."
            )
    text = _render(preset, session_usd, own)
    replace(Path(os.path.realpath(file)), text.encode(), None if file.exists() else 0o644)
    click.echo(f"Wrote the {preset or 'default'} preset to {short_path(str(file))}:\n\n{text}")

    # Validating it now also spares the next session's start that work.
    with database.connect() as db:
        pin = pins.resolve(db, places.here(caller.directory()))[0]
    for problem in pin["errors"] + pin["notes"]:
        click.echo(problem, err=True)
    if user and (root := places.nearest(caller.directory())):
        click.echo(f"In {short_path(root)}, what {places.PROJECT_FILE} sets still lies over it.")
    if event := caller.prompt_event():
        click.echo(overrides.reload(event.session))
    else:
        click.echo("It applies from the next session. A running one takes it with orstrum reload.")


def _project_file() -> Path:
    """A repository comes from someone else, so its links must not choose what is overwritten."""
    root = places.project_root(caller.directory())
    file = Path(root, places.PROJECT_FILE)
    target = Path(os.path.realpath(file))
    if target != Path(os.path.realpath(root), places.PROJECT_FILE) or target.is_symlink():
        raise OrstrumError(
            f"{short_path(str(file))} is a link to {short_path(str(target))}. Edit that file by"
            " hand, or remove the link and run this again."
        )
    return file


def _own_settings() -> dict[str, Any]:
    from orstrum.policy import layers

    try:
        return layers.parse(places.read(places.user_file(), repository=False))
    except OrstrumError:  # there is none, or its error is shown below
        return {}


def _render(preset: str | None, session_usd: float | None, own: dict[str, Any]) -> str:
    """With no preset asked for, the keys of the user's own policy are left to it."""
    whole: Any = presets.preset(preset or "default")
    sections = {"version": whole["version"]}
    for name, keys in WRITTEN.items():
        kept = {key: whole[name][key] for key in keys if preset or key not in own.get(name, ())}
        sections |= {name: kept} if kept else {}
    if session_usd:
        sections["ceilings"] = {
            "session_usd": int(session_usd) if session_usd % 1 == 0 else session_usd
        }
    lines = [f'  "{name}": {json.dumps(value)}' for name, value in sections.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _origin(data: bytes, own: dict[str, Any]) -> tuple[str | None, float | None] | None:
    """The preset and the ceiling of a file that still says just what `start` wrote."""
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        contents = json.loads(data)
        ceiling = contents.get("ceilings", {}).get("session_usd")
        for preset in (None, *presets.NAMES):
            if contents == json.loads(_render(preset, ceiling, own)):
                return preset, ceiling
    return None
