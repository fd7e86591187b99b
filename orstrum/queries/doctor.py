"""The checks behind `orstrum doctor`. None of them repairs anything."""

from __future__ import annotations

import glob
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from orstrum import hosts, paths
from orstrum.core.model.text import clock, plain
from orstrum.engine import diagnosis, exporting, notify_job
from orstrum.errors import OrstrumError
from orstrum.hosts import repository
from orstrum.hosts.install.checks import Check
from orstrum.invocation import Invocation
from orstrum.policy import discover, layers
from orstrum.queries import team, unenforced
from orstrum.store import checkup, database, exports, policies, sessions

SESSIONS_LOOKED_AT = 20


def checks(directory: str) -> Iterator[tuple[str, Check]]:
    """Each check, with the part of the set-up that it is about."""
    where = discover.here(directory, Invocation.current())
    found = discover.layers(where)
    resolution = layers.resolve(found, {})
    for error in resolution.errors:
        yield "Policy", Check("file", error, "Edit the file as it says.")
    if not resolution.errors:
        names = ", then ".join(layer.name for layer in found)
        yield "Policy", Check("valid", names or "no file, so the default preset")
    for note in where.notes + resolution.notes + unenforced.of_policy(resolution.policy):
        yield "Policy", Check("note", note)

    if command := resolution.policy.notify.command:
        yield "Policy", notify_job.check(command, Invocation.current())

    state = _state()
    yield from (("State", check) for check in state)
    if diagnosis.log_file().exists():
        logged = f"{diagnosis.log_file()} has tracebacks to send with a report"
        yield "State", Check("bugs", logged)

    if (endpoint := resolution.policy.telemetry.endpoint) and not any(check.fix for check in state):
        yield "Telemetry", _telemetry(endpoint)

    yield from (("Team", check) for check in team.checks(directory))

    installed = [name for name in hosts.NAMES if _installed(name)]
    present = [name for name in hosts.NAMES if hosts.setup(name).present()]
    for name in installed or present:
        setup = hosts.setup(name)
        try:
            yield from ((setup.TITLE, check) for check in setup.checks())
        except OrstrumError as error:
            yield setup.TITLE, Check("settings", str(error), "Edit the file as it says.")
        except OSError as error:
            yield setup.TITLE, Check("settings", str(error), "Make it readable.")
        for file, setting in repository.hooks_switches(name, directory, Path.home()):
            problem = f"{setting} turns Orstrum off in this project"
            yield setup.TITLE, Check("hooks", problem, f"Remove it from {plain(str(file), 400)}.")
        for gap in unenforced.of_host(resolution.policy, hosts.events(name).TRAITS):
            yield setup.TITLE, Check("note", gap)
        if name in installed and not any(check.fix for check in state):
            yield from ((setup.TITLE, check) for check in _samples(name))
    for name in present if installed else ():
        if name not in installed:
            advice = f"present, but not hooked (optional: orstrum install {name})"
            yield hosts.setup(name).TITLE, Check("note", advice)
    if not (installed or present):
        yield "Hosts", Check("hooks", "no host was found", "Install one, then run orstrum install.")


def _installed(host: str) -> bool:
    try:
        return hosts.setup(host).installed()
    except (OrstrumError, OSError):
        return True  # its own checks will name the error


def _telemetry(endpoint: str) -> Check:
    if not exporting.is_installed():
        return Check("package", "OpenTelemetry is missing", exporting.NOT_INSTALLED)
    with database.connect() as db:
        error = exports.load(db, endpoint).error
    if error:
        return Check("receiver", error, f"Check that an OTLP receiver listens at {endpoint}.")
    return Check("receiver", endpoint)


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
        fault = diagnosis.diagnose(error)
        return [Check("database", fault.cause, f"{fault.remedy[0].upper()}{fault.remedy[1:]}.")]
    found = [Check("database", f"{path}, {os.path.getsize(path) / 1e6:.1f} MB")]
    if os.stat(paths.state_dir()).st_mode & 0o077:
        found.append(Check("privacy", "others can read it", f"Run chmod 700 {paths.state_dir()}"))
    for kept in sorted(glob.glob(glob.escape(path) + ".damaged-*[0-9]")):
        found.append(Check("set aside", f"{kept} was damaged; delete it once it is not needed"))
    return found


def _samples(host: str) -> Iterator[Check]:
    """Which sources of usage have spoken in the latest sessions."""
    account_id, now = hosts.account(host, Invocation.current()), time.time()
    with database.connect() as db:
        account = sessions.load_account(db, account_id)
        latest = (sessions.load(db, id) for id, _ in sessions.latest(db)[:SESSIONS_LOOKED_AT])
        ours = [stored for stored in latest if stored and stored.account == account_id]
        minutes = policies.load(db, ours[0].pin.hash).usage.refresh_minutes if ours else 0
    if not ours:
        yield Check("sessions", "none has run yet")
        return
    yield Check("sessions", f"last active {clock(ours[0].seen_at, now)}")
    for source in hosts.events(host).TRAITS.sources:
        if source != "refresh":
            heard = any(source in stored.state.usage.stamps for stored in ours)
            yield Check(source, "gives samples" if heard else "has given no sample lately")
        elif not minutes:
            yield Check(source, "off (usage.refresh_minutes is 0)")
        elif account.refresh_error:
            fix = "Sign in again, or set usage.refresh_minutes to 0."
            yield Check(source, f"the last attempt failed: {account.refresh_error}", fix)
        elif account.refreshed_at:
            yield Check(source, f"last asked {clock(account.refreshed_at, now)}")
        else:
            yield Check(source, "not used: it needs a stored subscription sign-in")
