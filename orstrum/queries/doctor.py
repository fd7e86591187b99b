"""The checks behind `orstrum doctor`. None of them repairs anything."""

import glob
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from orstrum import hosts, paths
from orstrum.core.model.policy import Policy
from orstrum.core.model.text import clock, plain, sentence
from orstrum.core.usage import line
from orstrum.core.usage.state import AccountUsage
from orstrum.engine import diagnosis, notify_job
from orstrum.errors import OrstrumError
from orstrum.hosts import repository
from orstrum.hosts.install.checks import Check
from orstrum.hosts.python import events as python
from orstrum.invocation import Invocation
from orstrum.policy import discover, layers
from orstrum.queries import team, unenforced
from orstrum.store import bug_log, checkup, database, policies, sessions
from orstrum.telemetry import checkup as telemetry

SESSIONS_LOOKED_AT = 20
EDIT_THE_FILE = "Edit the file as it says."
# Where the manual's name for a source of usage is not the stored one.
SOURCE_NAMES = {"statusline": "status line", "rollout": "transcript"}


def checks(directory: str) -> Iterator[tuple[str, Check]]:
    """Each check, with the part of the set-up that it is about."""
    caller = Invocation.current()
    where = discover.here(directory, caller)
    files = discover.layers(where)
    resolution = layers.resolve(files, {})
    policy = resolution.policy
    for error in resolution.errors:
        yield "Policy", Check("files", error, EDIT_THE_FILE)
    if not resolution.errors:
        names = ", then ".join(layer.name for layer in files)
        yield "Policy", Check("files", names or "none, so the default preset applies")
    for note in where.notes + resolution.notes + unenforced.of_policy(policy):
        yield "Policy", Check("note", note)
    if policy.notify.command:
        yield "Policy", notify_job.check(policy.notify.command, caller)

    state = _state()
    is_state_sound = not any(check.fix for check in state)
    for check in state:
        yield "State", check
    if bug_log.location().exists():
        yield "State", Check("note", f"{bug_log.location()} has tracebacks to send with a report")

    if policy.telemetry.endpoint and is_state_sound:
        yield "Telemetry", telemetry.check(policy.telemetry.endpoint, caller)
    for check in team.checks(directory):
        yield "Team", check
    yield from _hosts(policy, directory, is_state_sound=is_state_sound)


def _hosts(policy: Policy, directory: str, *, is_state_sound: bool) -> Iterator[tuple[str, Check]]:
    """The installed hosts are checked. If there is none, each that is present lacks its hooks."""
    installed = [name for name in hosts.NAMES if _installed(name)]
    present = [name for name in hosts.NAMES if hosts.setup(name).present()]
    checked = installed or present
    if not checked and is_state_sound and _has_run_a_guard():
        yield "Hosts", Check("note", "none was found, and the Python API needs none")
    elif not checked:
        yield "Hosts", Check("hooks", "no host was found", "Install one, then run orstrum install.")
    for name in checked:
        found = list(_set_up(name, policy, directory))
        if name in installed and is_state_sound:
            found += _usage(name)
        for check in found:
            yield hosts.setup(name).TITLE, check
    for name in present:
        if name not in checked:
            advice = f"present, but not hooked (optional: orstrum install {name})"
            yield hosts.setup(name).TITLE, Check("note", advice)


def _has_run_a_guard() -> bool:
    with database.connect() as db:
        return any(record.host == python.TRAITS.name for record in _latest_sessions(db))


def _latest_sessions(db: database.Database) -> list[sessions.SessionRecord]:
    found = (sessions.load(db, id) for id, _ in sessions.latest(db)[:SESSIONS_LOOKED_AT])
    return [record for record in found if record]


def _set_up(host: str, policy: Policy, directory: str) -> Iterator[Check]:
    try:
        yield from hosts.setup(host).checks()
    except OrstrumError as error:
        yield Check("settings", str(error), EDIT_THE_FILE)
    except OSError as error:
        yield Check("settings", str(error), "Make it readable.")
    for file, setting in repository.hooks_switches(host, directory, Path.home()):
        problem = f"{setting} turns Orstrum off in this project"
        yield Check("hooks", problem, f"Remove it from {plain(str(file), 400)}.")
    for gap in unenforced.of_host(policy, hosts.events(host).TRAITS):
        yield Check("note", gap)


def _installed(host: str) -> bool:
    try:
        return hosts.setup(host).installed()
    except (OrstrumError, OSError):
        return True  # its own checks will name the error


def _state() -> list[Check]:
    path = database.location()
    try:
        with database.connect() as db:
            checkup.check_pages(db)
            if not checkup.has_log(db):
                fix = "Point XDG_STATE_HOME at a local disk."
                return [Check("database", f"{path} cannot use a write-ahead log", fix)]
            checkup.try_writing(db)
    except (sqlite3.Error, OSError, OrstrumError) as error:
        if diagnosis.is_sandboxed(error, Invocation.current()):
            raise OrstrumError(diagnosis.IN_SANDBOX) from None
        fault = diagnosis.diagnose(error)
        return [Check("database", fault.cause, sentence(fault.remedy))]
    found = [Check("database", f"{path}, {os.path.getsize(path) / 1e6:.1f} MB")]
    folder = paths.state_dir()
    if os.stat(folder).st_mode & 0o077:
        found.append(Check("permissions", f"others can read {folder}", f"Run chmod 700 {folder}"))
    for kept in sorted(glob.glob(glob.escape(path) + ".damaged-*[0-9]")):
        found.append(
            Check("note", f"{kept} was damaged and set aside; delete it once it is not needed")
        )
    return found


def _usage(host: str) -> Iterator[Check]:
    """Which sources have given the latest sessions a figure for the plan's usage."""
    account_id = hosts.account(host, Invocation.current())
    with database.connect() as db:
        account = sessions.load_account(db, account_id)
        ours = [record for record in _latest_sessions(db) if record.account == account_id]
        if not ours:
            yield Check("sessions", "none has run yet")
            return
        policy = policies.load(db, ours[0].pin.hash)
    yield Check("sessions", f"last active {clock(ours[0].seen_at, time.time())}")
    traits = hosts.events(host).TRAITS
    if not any(line.may_have_plan(record.state.usage.billing, traits) for record in ours):
        yield Check("usage", "no plan is measured; budget.week_usd or a ceiling sets the mode")
        return
    for source in traits.sources:
        name = SOURCE_NAMES.get(source, source)
        if source == "refresh":
            yield _refresh(account, policy)
        elif any(source in record.state.usage.stamps for record in ours):
            yield Check("usage", f"the {name} gives figures")
        else:
            yield Check("usage", f"the {name} has given no figure lately")


def _refresh(account: AccountUsage, policy: Policy) -> Check:
    if not policy.usage.refresh_minutes:
        return Check("usage", "the refresh is off (usage.refresh_minutes is 0)")
    if account.refresh_error:
        fix = "Sign in again, or set usage.refresh_minutes to 0."
        return Check("usage", f"the last refresh failed: {account.refresh_error}", fix)
    if account.refreshed_at:
        return Check("usage", f"the refresh last ran at {clock(account.refreshed_at, time.time())}")
    return Check("usage", "the refresh needs a stored subscription sign-in")
