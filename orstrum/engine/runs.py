"""Finding the runs that a session belongs to.

`orstrum run` names itself in a variable, which survives where a process is detached. Some hosts
keep variables from their hooks, so the run is also looked for among the host's ancestors.
"""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from orstrum import processes
from orstrum.core import runs
from orstrum.core.model.event import End, Event, Origin, Prompt, Sample
from orstrum.core.model.run import Run
from orstrum.core.model.units import DAY
from orstrum.engine import family, terminals
from orstrum.invocation import Invocation
from orstrum.policy import discover
from orstrum.store import runs as stored_runs
from orstrum.store.database import Database
from orstrum.store.runs import RunRecord
from orstrum.store.sessions import SessionRecord

VARIABLE = "ORSTRUM_RUN"  # the ids of the runs that a process is under, with spaces between
LIMITED_VARIABLE = "ORSTRUM_RUN_LIMITED"  # for a fault to fail closed without the database
# For this long after a run's command has ended, a job that it left behind still joins the run.
AFTERLIFE_SECONDS = DAY


def find(
    db: Database, record: SessionRecord | None, event: Event, caller: Invocation
) -> list[RunRecord] | None:
    """The runs that cover the event's session, or None where it keeps those that it has."""
    is_handed_over = record is not None and _is_handed_over(record, event)
    if not (is_handed_over or _may_have_joined(record, event)):
        return None
    known = stored_runs.not_ended_before(db, time.time() - AFTERLIFE_SECONDS)
    if not known:
        return []
    found = _kept_by_other_processes(known, record, event) if record else set()
    # A host's shared process serves other sessions too.
    if not (is_handed_over or event.lingering):
        pid = event.host_pid or caller.pid
        named = caller.get(VARIABLE).split()
        found |= _covering(known, pid, named, attended=family.is_attended(event))
        if lead := family.lead_of(db, pid):
            found |= {run.id for run in lead.state.run.runs}
    return [each for each in known if each.run.id in found]


def _is_handed_over(record: SessionRecord, event: Event) -> bool:
    """Whether a process leaves a run's session to another, which may be outside the run."""
    is_leaving = isinstance(event.kind, End) and bool(record.state.run.runs)
    return is_leaving and bool(terminals.others_at_work(record, event))


def _kept_by_other_processes(
    known: Sequence[RunRecord], record: SessionRecord, event: Event
) -> set[str]:
    """A look at a job's session from another terminal must not take the job out of its run."""
    joined = [each for each in known if each.run in record.state.run.runs]
    kept: set[str] = set()
    for pid in terminals.others_at_work(record, event):
        kept |= _covering(joined, pid, [], attended=family.looks_attended(pid))
    return kept


def _covering(
    known: Sequence[RunRecord], pid: int, named: Sequence[str], *, attended: bool
) -> set[str]:
    """The ids of the runs that a host's process is under. Its hook has been told of the `named`."""
    lineage = list(processes.lineage(pid))
    ancestors = {process.pid for process in lineage}
    for process in lineage[:1]:
        named = [*named, *" ".join(processes.inherited(process, [VARIABLE])).split()]

    def covers(run: RunRecord) -> bool:
        if processes.started_by(run.pid, run.run.started_at):
            return run.pid in ancestors or run.run.id in named
        # A terminal that the run has opened keeps the variable, and its user must stay free.
        return run.run.id in named and not attended

    return {each.run.id for each in known if covers(each)}


def with_policy(caller: Invocation, found: Sequence[RunRecord] | None) -> Invocation:
    """The caller with its run's ORSTRUM_POLICY, where the host has not passed that on."""
    given = next((run.policy for run in found or () if run.policy), "")
    if caller.get(discover.VARIABLE) or not given:
        return caller
    return replace(caller, variables={**caller.variables, discover.VARIABLE: given})


def join(
    db: Database, record: SessionRecord, found: Sequence[RunRecord] | None, now: float
) -> None:
    """Within the transaction."""
    own = record.state.run
    if found is not None:
        covering = [each.run for each in found]
        for run in own.runs:
            if run not in covering:
                stored_runs.end_stay(db, run, record.id, now)
        for run in covering:
            stored_runs.begin_stay(db, run, record.id, _start_of_stay(record, run, now))
        runs.join(own, covering, record.state.stops.current)
    if own.runs and not own.has_worked:
        own.news = stored_runs.news(db, own.runs[-1])


def _start_of_stay(record: SessionRecord, run: Run, now: float) -> float:
    """It is rounded down, since some hosts date a request only to the second."""
    has_run_before = record.seen_at and record.state.life.started_at
    if not has_run_before:  # its first request may have come before its first hook
        return int(run.started_at)
    last_seen_outside = min(record.seen_at, now)  # the clock may have been set back
    return max(int(now), last_seen_outside)


def _may_have_joined(record: SessionRecord | None, event: Event) -> bool:
    may_have_moved = event.origin not in (None, Origin.COMPACT) or isinstance(event.kind, Prompt)
    is_new = record is None and not isinstance(event.kind, Sample)
    return is_new or (may_have_moved and not event.agent)
