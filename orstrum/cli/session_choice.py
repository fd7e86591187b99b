"""Who runs a command, and so which session it is about."""

import functools
import os
import time
from collections.abc import Callable
from typing import Any

import click

from orstrum.core.model.event import Event
from orstrum.core.model.text import clock, plain
from orstrum.engine import diagnosis, faults
from orstrum.engine.family import SESSION_VARIABLES
from orstrum.engine.projects import project_of
from orstrum.engine.visit import Visit
from orstrum.errors import OrstrumError
from orstrum.invocation import Invocation
from orstrum.policy import discover
from orstrum.store import database, incidents, sessions

STOPPED = 4  # the exit code of `status --check`

session_option = click.option(
    "--session", metavar="ID", help="The session, by the start of its id. Default: the calling one."
)


def prompt_event() -> Event | None:
    """The event of a command that was typed at an agent's prompt."""
    event: Event | None = click.get_current_context().obj
    return event


def directory() -> str:
    if event := prompt_event():
        return event.directory
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise OrstrumError("The current directory has been deleted. Change to another.") from None


def with_incidents(command: Callable[..., None]) -> Callable[..., None]:
    """Make a command report a turn that a fault has ended, even if the same fault breaks it."""

    @functools.wraps(command)
    def run(session: str | None, **options: Any) -> None:
        stops = [
            each
            for each in incidents.waiting(Invocation.current()).values()
            if _is_stop_of(each, session)
        ]
        try:
            faults.settle(Visit(Invocation.current()))
            command(session, **options)
        except (OrstrumError, click.ClickException, BrokenPipeError):
            raise
        except Exception as error:
            if not stops or diagnosis.is_damage(error):
                raise
            stop = stops[-1]
            click.echo(
                f"Session {plain(stop.session)}: a fault ended the turn at"
                f" {clock(stop.at, time.time())}, since {plain(stop.cause, 400)}."
            )
            click.echo(diagnosis.diagnose(error), err=True)
            if options.get("check"):
                raise SystemExit(STOPPED) from None

    return run


def _is_stop_of(incident: incidents.Incident, session: str | None) -> bool:
    if incident.decision != "stop":
        return False
    if session:
        return incident.session.startswith(session)
    caller = Invocation.current()
    root = discover.project_root(directory(), caller)
    return discover.project_root(incident.directory, caller) == root


def by_prefix(db: database.Database, given: str) -> str:
    if not given:  # an unset shell variable must not stand for some other session
        raise click.UsageError("--session needs the start of a session's id.")
    known = sessions.starting_with(db, given)
    if given in known:
        return given
    if len(known) == 1:
        return known[0]
    problem = "Several sessions start with" if known else "No session starts with"
    raise OrstrumError(f"{problem} {plain(given)}. orstrum report --by session lists them.")


def named(db: database.Database, given: str | None) -> str | None:
    """The session that `--session` names, or else the one that this command runs in."""
    if given is not None:
        session = by_prefix(db, given)
        if sessions.load(db, session) is None:
            raise OrstrumError("That session ran without Orstrum. orstrum replay can judge it.")
        return session
    if event := prompt_event():
        return event.session
    calling = (os.environ.get(variable, "") for variable in SESSION_VARIABLES)
    return next((id for id in calling if id and sessions.load(db, id)), None)


def in_project(db: database.Database) -> list[str]:
    """The sessions that started in this project, the most recent first."""
    here = os.path.realpath(directory())
    caller = Invocation.current()
    root = discover.project_root(here, caller)

    @functools.cache
    def is_in_project(folder: str) -> bool:
        real = os.path.realpath(folder)
        if real == here:
            return True
        if not (real + "/").startswith(root):
            return False
        its_root = discover.project_root(real, caller)
        # `claude --worktree` makes its worktree below the folder that it was started in.
        is_worktree = os.path.isfile(os.path.join(its_root, ".git"))
        return its_root == root or (is_worktree and project_of(real, caller.home) == root)

    return [id for id, folder in sessions.latest(db) if is_in_project(folder)]


def target(
    given: str | None,
    wanted: Callable[[sessions.SessionRecord], object] = lambda _: False,
    *,
    any_of_one_stop: bool = False,
) -> str:
    """The one session that a command is to change.

    If none is named, a recent session that is `wanted` comes first, then one that is open, and then
    the project's latest.
    """
    with database.connect() as db:
        if session := named(db, given):
            return session
        known = [stored for id in in_project(db) if (stored := sessions.load(db, id))]
    candidates = (
        [stored for stored in known if stored.is_recent() and wanted(stored)]
        or [stored for stored in known if stored.is_open()]
        or known[:1]
    )
    if not candidates:
        raise OrstrumError("No session has run in this project. Name one with --session ID.")
    if len(candidates) > 1 and not (any_of_one_stop and _share_a_stop(candidates)):
        listing = "".join(
            f"\n  {plain(each.id)}  {each.host}, last active {clock(each.seen_at, time.time())}"
            for each in candidates[:10]
        )
        raise OrstrumError(f"Several sessions could be meant. Choose with --session ID:{listing}")
    return candidates[0].id


def _share_a_stop(candidates: list[sessions.SessionRecord]) -> bool:
    """Whether one ceiling has stopped them all, so that raising it frees them all."""
    ceilings = set(map(_stopping_ceiling, candidates))
    return len(ceilings) == 1 and None not in ceilings


def _stopping_ceiling(record: sessions.SessionRecord) -> tuple[str, str] | None:
    """Its key and its owner. A period's ceiling is every session's."""
    stop = record.state.stops.current
    if stop is None or stop.allowance is None:
        return None
    if stop.allowance.period:
        return stop.key, ""
    return stop.key, stop.allowance.run or stop.allowance.parent or record.id
