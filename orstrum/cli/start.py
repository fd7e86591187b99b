"""`orstrum start`."""

import itertools
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from msgspec import Struct

from orstrum.cli import session_choice
from orstrum.cli.overrides import usd
from orstrum.cli.render.output import short_path
from orstrum.core.model.policy_values import dollars
from orstrum.engine import markers, overrides, pinning
from orstrum.errors import OrstrumError
from orstrum.hosts.install.settings import replace
from orstrum.invocation import Invocation
from orstrum.policy import discover, layers, parse, presets
from orstrum.store import database, sessions

WRITTEN = {
    "week": ("conserve_at", "wrap_up_at", "wrap_up_min_hours_to_reset"),
    "five_hour": ("pause_at",),
    "loop": ("failing_edits", "repeated_errors", "block_ignored"),
    "tampering": ("enabled",),
    "bloat": ("context_tokens", "tool_output_kb"),
}
TEMPLATE = """\
// Orstrum's policy. To turn a setting on, remove the // in front of it.
{{
  "version": {version},

  // Hard limits, checked before each request. They need the block's first and last line on too.
{ceilings}

  // The percentages of the week, or of a ceiling, at which the agent saves and then wraps up.
  "week": {week},
  "five_hour": {{
    // "enforce": true,  // end the turn of an agent that ignores a pause
    // "resume": true,   // wake a paused session when the window reopens
    "pause_at": {pause_at}
  }},
  "loop": {loop},
  "tampering": {tampering},
  "bloat": {bloat}
}}
"""
OTHER_CEILINGS = (
    '"subagent_usd": 2,  // each subagent',
    '"day_usd": 50,      // all your sessions, on any host, until midnight',
    '"week_usd": 200,    // the same, from Monday',
    '"month_usd": 600,   // the same, for the calendar month',
    '"project": {"day_usd": 20},  // this repository alone; also week_usd and month_usd',
    '"session_week_percent": 10,  // the points of your plan\'s week that a session may use',
)


class Choice(Struct, frozen=True):
    """What the user has asked `start` for."""

    preset: str | None
    session_usd: float | None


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
            preset = preset or origin.preset
            session_usd = session_usd or origin.session_usd
        elif force:
            _back_up(file)
        else:
            raise OrstrumError(
                f"{short_path(str(file))} has been edited, or the policy under it has. Change it"
                " by hand, or add --force to replace it and keep a backup."
            )
    text = _render(Choice(preset, session_usd), below)
    replace(Path(os.path.realpath(file)), text.encode(), None if file.exists() else 0o644)
    written = f"the {preset or 'default'} preset"
    if text != _render(Choice(preset or "default", session_usd), below):
        written = "the figures that apply already"
    click.echo(f"Wrote {written} to {short_path(str(file))}:\n\n{text}")

    directory = session_choice.directory()
    markers.leave(directory, Invocation.current())
    _show_problems(directory)
    if user and (root := discover.repository_root(directory)):
        project_file = short_path(str(Path(root, discover.PROJECT_FILE)))
        click.echo(f"{project_file} still lies over it, but can only tighten it.")
    click.echo(_apply_to_calling_session())


def _back_up(file: Path) -> None:
    backups = (file.with_name(f"policy.json.bak{n or ''}") for n in itertools.count())
    backup = next(each for each in backups if not each.exists())
    replace(backup, file.read_bytes())
    click.echo(f"The edited file is kept as {short_path(str(backup))}.")


def _show_problems(directory: str) -> None:
    """Print the errors and notes of the policy that now applies in a directory."""
    caller = Invocation.current()
    with database.connect() as db:
        pin = pinning.resolve(db, discover.here(directory, caller), caller).pin
    for problem in pin.errors + pin.notes:
        click.echo(problem, err=True)


def _apply_to_calling_session() -> str:
    """Reload the session at whose prompt `start` was typed, and say when the policy applies."""
    event = session_choice.prompt_event()
    if event is None:
        return "It applies from the next session. A running one takes it with orstrum reload."
    if _is_pinned(event.session):
        return overrides.reload(event.session)
    # The plugin was installed in mid-session, and this is its first event.
    return "It applies from your next prompt."


def _is_pinned(session: str) -> bool:
    with database.connect() as db:
        return sessions.load(db, session) is not None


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


def _settings(choice: Choice, below: dict[str, Any]) -> dict[str, Any]:
    """With no preset asked for, the file repeats what the layers below set, and so changes none."""
    whole = presets.preset(choice.preset or "default").as_json()
    sections = {"version": whole["version"]}
    for name, keys in WRITTEN.items():
        figures = whole[name] if choice.preset else whole[name] | below.get(name, {})
        sections[name] = {key: figures[key] for key in keys}
    week = sections["week"]
    week["conserve_at"] = min(week["conserve_at"], week["wrap_up_at"])
    if choice.session_usd:
        sections["ceilings"] = {"session_usd": dollars(choice.session_usd)}
    return sections


def _render(choice: Choice, below: dict[str, Any]) -> str:
    settings = _settings(choice, below)
    if "ceilings" in settings:
        inner = [f"// {line}" for line in OTHER_CEILINGS]
        inner.append(f'"session_usd": {settings["ceilings"]["session_usd"]}')
        margin = "  "
    else:
        inner = ['"session_usd": 5,   // each session, with its subagents', *OTHER_CEILINGS]
        margin = "  // "
    block = ['"ceilings": {', *(f"  {line}" for line in inner), "},"]
    values = {name: json.dumps(value) for name, value in settings.items()}
    values["ceilings"] = "\n".join(margin + line for line in block)
    values["pause_at"] = json.dumps(settings["five_hour"]["pause_at"])
    return TEMPLATE.format_map(values)


def _origin(data: bytes, below: dict[str, Any]) -> Choice | None:
    """The choice behind a file that still says just what `start` wrote, comments included."""
    with suppress(OrstrumError, ValueError, TypeError, AttributeError):
        text = data.decode("utf-8-sig").replace("\r\n", "\n")
        ceiling = parse.read(text).get("ceilings", {}).get("session_usd")
        choices = [Choice(preset, ceiling) for preset in (None, *presets.NAMES)]
        for choice in choices:
            if text == _render(choice, below):
                return choice
        contents = json.loads(text)  # release 0.2.0 wrote plain JSON
        for choice in choices:
            written = _settings(choice, below)
            if contents == written or (not choice.preset and contents == _without(written, below)):
                return choice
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
