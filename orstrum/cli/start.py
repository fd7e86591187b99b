"""`orstrum start`."""

from __future__ import annotations

import itertools
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from orstrum.cli import session_choice
from orstrum.cli.overrides import usd
from orstrum.cli.render.output import short_path
from orstrum.core.model.policy_values import dollars
from orstrum.engine import markers, overrides, pinning
from orstrum.errors import OrstrumError
from orstrum.hosts.install.settings import replace
from orstrum.invocation import Invocation
from orstrum.policy import discover, layers, presets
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
    below = _settings_below(user)
    file = Path(discover.user_file(Invocation.current())) if user else _project_file()
    if file.exists():
        if origin := _origin(file.read_bytes(), below):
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
    text = _render(preset, session_usd, below)
    replace(Path(os.path.realpath(file)), text.encode(), None if file.exists() else 0o644)
    click.echo(f"Wrote the {preset or 'default'} preset to {short_path(str(file))}:\n\n{text}")

    markers.leave(session_choice.directory(), Invocation.current())
    with database.connect() as db:
        pin = pinning.resolve(
            db,
            discover.here(session_choice.directory(), Invocation.current()),
            Invocation.current(),
        ).pin
    for problem in pin.errors + pin.notes:
        click.echo(problem, err=True)
    if user and (root := discover.repository_root(session_choice.directory())):
        file = Path(root, discover.PROJECT_FILE)
        click.echo(f"{short_path(str(file))} still lies over it, but can only tighten it.")
    if event := session_choice.prompt_event():
        click.echo(overrides.reload(event.session))
    else:
        click.echo("It applies from the next session. A running one takes it with orstrum reload.")


def _project_file() -> Path:
    """A repository comes from someone else, so its links must not choose what is overwritten."""
    root = discover.project_root(session_choice.directory(), Invocation.current())
    file = Path(root, discover.PROJECT_FILE)
    target = Path(os.path.realpath(file))
    if target != Path(os.path.realpath(root), discover.PROJECT_FILE) or target.is_symlink():
        raise OrstrumError(
            f"{short_path(str(file))} is a link to {short_path(str(target))}. Edit that file by"
            " hand, or remove the link and run this again."
        )
    return file


def _settings_below(user: bool) -> dict[str, Any]:
    """What the layers under the file set, by section."""
    files = {discover.Owner.SYSTEM: discover.SYSTEM_FILE}
    if not user:
        files[discover.Owner.USER] = discover.user_file(Invocation.current())
    found = [discover.read(file, owner) for owner, file in files.items()]
    return layers.resolve(found, {}).policy.model_dump(mode="json", exclude_unset=True)


def _render(preset: str | None, session_usd: float | None, below: dict[str, Any]) -> str:
    """With no preset asked for, the file repeats what the layers below set, and so changes none."""
    whole = presets.preset(preset or "default").as_json()
    sections = {"version": whole["version"]}
    for name, keys in WRITTEN.items():
        figures = whole[name] if preset else whole[name] | below.get(name, {})
        sections[name] = {key: figures[key] for key in keys}
    week = sections["week"]
    week["conserve_at"] = min(week["conserve_at"], week["wrap_up_at"])
    if session_usd:
        sections["ceilings"] = {"session_usd": dollars(session_usd)}
    lines = [f'  "{name}": {json.dumps(value)}' for name, value in sections.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _origin(data: bytes, below: dict[str, Any]) -> tuple[str | None, float | None] | None:
    """The preset and the ceiling of a file that still says just what `start` wrote."""
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        contents = json.loads(data)
        ceiling = contents.get("ceilings", {}).get("session_usd")
        for preset in (None, *presets.NAMES):
            written = json.loads(_render(preset, ceiling, below))
            if contents == written or (not preset and contents == _without(written, below)):
                return preset, ceiling
    return None


def _without(written: dict[str, Any], below: dict[str, Any]) -> dict[str, Any]:
    """The file as release 0.2.0 wrote it, which left out the keys that the user's own file set."""
    kept = {name: value for name, value in written.items() if name not in WRITTEN}
    for name in WRITTEN:
        taken = below.get(name, {})
        keys = {key: value for key, value in written[name].items() if key not in taken}
        if keys:
            kept[name] = keys
    return kept
