"""Which session has started another.

A child is an unattended agent program that a session starts while its own process lives. Usually
that process is among the child's ancestors. A detached child has lost those, but still has the
variable in which the host names its session to the commands that it runs.
"""

from __future__ import annotations

import time
from itertools import pairwise, takewhile
from pathlib import PurePath

from msgspec import Struct

from orstrum import processes
from orstrum.core.model.event import Event
from orstrum.core.model.units import DAY
from orstrum.deferred import psutil
from orstrum.store import sessions
from orstrum.store.database import Database
from orstrum.store.sessions import SessionRecord

# A host that Claude Code starts inherits its variable, so that one comes last.
SESSION_VARIABLES = ("CODEX_THREAD_ID", "COPILOT_AGENT_SESSION_ID", "CLAUDE_CODE_SESSION_ID")
HEADLESS_OPTIONS = {"-p", "--print", "--prompt", "exec"}
# An editor runs a host without a terminal, and a person is at the other end all the same.
EDITOR_OPTIONS = {"app-server", "--acp", "--experimental-acp", "--type"}
SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "fish", "csh", "tcsh", "nu", "pwsh"}
# Claude Code's daemon runs each background session below a process with this option.
BACKGROUND_OPTION = "--bg-pty-host"
LEAD_OPTION = "--parent-session-id"
IDLE_SECONDS = 7 * DAY  # after which a session is no longer looked at


class Candidate(Struct, frozen=True, order=True):
    """Of several sessions, the greatest has started the process."""

    process_started_at: float  # where sessions nest, the innermost is the youngest
    is_named: bool  # one process can serve several sessions
    seen_at: float
    session: str


def parent_of(db: Database, event: Event) -> str:
    """The session whose child a new session is, or ""."""
    if lead := lead_of(db, event.host_pid):
        return lead.id
    if is_attended(event):
        return ""
    return starter(db, event.host_pid)


def lead_of(db: Database, pid: int) -> SessionRecord | None:
    """A teammate in a pane of its own descends from tmux, but its command line names its lead."""
    host = next(processes.lineage(pid), None)
    following = dict(pairwise(processes.arguments(host))) if host else {}
    return sessions.load(db, following[LEAD_OPTION]) if LEAD_OPTION in following else None


def takes_over(db: Database, event: Event, parent: str) -> bool:
    """Whether a person, or a session from outside its family, is resuming a child."""
    if is_attended(event):
        return True
    resumer = starter(db, event.host_pid)
    return bool(resumer) and sessions.eldest(db, resumer) != sessions.eldest(db, parent)


def is_attended(event: Event) -> bool:
    """Whether a person can type into this run of the host."""
    if event.attended is not None:
        return event.attended
    return looks_attended(event.host_pid)


def looks_attended(host_pid: int) -> bool:
    """The same, as far as the host's process shows it."""
    host = next(processes.lineage(host_pid), None)
    if host is None:
        return False
    options = {word.partition("=")[0] for word in processes.arguments(host)}
    if options & HEADLESS_OPTIONS:
        return False
    return bool(options & EDITOR_OPTIONS) or processes.has_terminal(host)


def starter(db: Database, pid: int) -> str:
    """The live session whose agent has started this process, or "" if none has."""
    lineage = list(processes.lineage(pid))
    if not lineage:
        return ""
    # A daemon serves every terminal, whichever session happened to start it.
    below_daemon = takewhile(lambda process: not _is_of_daemon(process), lineage[1:])
    ancestors = {process.pid for process in below_daemon}
    named = set(processes.inherited(lineage[0], SESSION_VARIABLES))
    for process in lineage:
        # What such a process has inherited says who opened it, and not who types there.
        if _is_interactive_shell(process) or _is_of_daemon(process):
            named -= set(processes.inherited(process, SESSION_VARIABLES))

    candidates = []
    for session, host_pid, seen_at in sessions.host_processes(db, time.time() - IDLE_SECONDS):
        if host_pid == pid or not (host_pid in ancestors or session in named):
            continue
        if started_at := processes.started_by(host_pid, seen_at):
            candidates.append(Candidate(started_at, session in named, seen_at, session))
    return max(candidates).session if candidates else ""


def _is_of_daemon(process: psutil.Process) -> bool:
    return BACKGROUND_OPTION in processes.arguments(process)


def _is_interactive_shell(process: psutil.Process) -> bool:
    """Whether this is a shell on a terminal, with neither a script nor a command to run."""
    program, *words = processes.arguments(process) or [""]
    name = PurePath(program).name.removeprefix("-")  # the mark of a login shell
    only_options = all(word.startswith("-") for word in words)
    return name in SHELLS and only_options and processes.has_terminal(process)
