"""A session's part in `orstrum run`: its deadline, and what the run must know of its stops.

The run's dollars and points are ordinary ceilings, which core/ceilings/allowances.py lists.
"""

from collections.abc import Sequence

from msgspec import Struct, field

from orstrum.core.model.event import BeforeCall, Event, Origin, Prompt, Response, Step
from orstrum.core.model.run import UNTIL, Deadline, Run
from orstrum.core.model.text import clock
from orstrum.core.model.units import MINUTE
from orstrum.core.model.verdict import Action, Block, Finding

WRAP_UP_SECONDS = 15 * MINUTE
WRAP_UP_SHARE = 1 / 3  # of a run that is too short for those minutes
CHECKPOINT_STEPS = 3
LONGEST_STEP_SECONDS = 20 * MINUTE  # a longer gap between two steps was a wait, and not work


class RunStop(Struct, frozen=True):
    """A stop that counts for the exit code of these runs."""

    runs: Sequence[Run]
    block: Block
    at: float


class SessionRuns(Struct, omit_defaults=True):
    runs: list[Run] = field(default_factory=list)  # the innermost first, where runs nest
    is_starting: bool = False  # since its host started it, it has neither worked nor been refused
    has_worked: bool = False  # since its host started it
    refused_starts: int = 0  # since it last worked
    news: list[str] = field(default_factory=list)  # what the run's sessions have notified of
    stopped_at: float = 0  # when the stop that it is in first turned something down
    stop_on_leaving: RunStop | None = None  # it was stopped, and then resumed outside its runs
    unmeasured: str = ""  # why the run's allowance cannot hold for this session
    week_seen_at: float = 0
    stepped_at: float = 0
    longest_step: float = 0


def join(state: SessionRuns, runs: Sequence[Run], stop: Block | None) -> None:
    """Put the session under these runs, and under no others. `stop` is the one that it is in."""
    if state.runs != list(runs):
        state.stop_on_leaving = _present_stop(state, stop) or state.stop_on_leaving
        state.runs = list(runs)
        state.is_starting = bool(runs)
        state.has_worked = False
        state.refused_starts = 0
        state.news = []
        state.stopped_at = 0
        state.unmeasured = ""


def stop_in(state: SessionRuns, run: Run, stop: Block | None) -> RunStop | None:
    """The stop that the session is in under a run, or was in when it left that run."""
    if run in state.runs:
        return _present_stop(state, stop)
    earlier = state.stop_on_leaving
    return earlier if earlier and run in earlier.runs else None


def _present_stop(state: SessionRuns, stop: Block | None) -> RunStop | None:
    """A stop counts for the session's runs only once it has turned something down."""
    return RunStop(state.runs, stop, state.stopped_at) if stop and state.stopped_at else None


def deadline(state: SessionRuns) -> Deadline | None:
    deadlines = []
    for run in state.runs:
        if run.until is not None:
            usual = min(WRAP_UP_SECONDS, WRAP_UP_SHARE * (run.until - run.started_at))
            notice = max(usual, CHECKPOINT_STEPS * state.longest_step)
            deadlines.append(Deadline(run.until, run.until - notice))
    return min(deadlines, key=lambda each: each.at, default=None)


def stop_at_deadline(
    state: SessionRuns, event: Event, now: float, earlier: Block | None
) -> Finding | None:
    """The stop of every request once the run's time is up. `earlier` is the session's own stop."""
    end = deadline(state)
    if end is None or now < end.at:
        return None
    when = clock(end.at, now, event.zone)
    reason = f"Orstrum stopped this session at {UNTIL}: the run's time ended at {when}."
    text = f"{reason} To go on, resume the session outside this run."
    held = earlier is not None and earlier.key == UNTIL
    figures: dict[str, object] = {"until": end.at}
    return Finding("until", Action.STOP, text, reason=reason, key=UNTIL, figures=figures, held=held)


def take_news(state: SessionRuns, subject: str) -> bool:
    """Whether to notify of this. Each new session of a loop would repeat what it finds."""
    if not state.runs:
        return True
    if subject in state.news:
        return state.has_worked
    state.news.append(subject)
    return True


def follow(state: SessionRuns, event: Event, now: float, *, stopped: bool, refused: bool) -> None:
    """Take note of an event. The session is `stopped` after it, and it may have been `refused`."""
    if not stopped:
        state.stopped_at = 0
    elif refused:
        state.stopped_at = state.stopped_at or now

    if event.origin in (Origin.STARTUP, Origin.RESUME, Origin.FORK):
        state.is_starting = True
        state.has_worked = False
    elif isinstance(event.kind, Response | BeforeCall | Step):
        state.is_starting = False
        state.has_worked = True
        state.refused_starts = 0
    elif refused and state.is_starting:
        state.is_starting = False
        state.refused_starts += 1

    if isinstance(event.kind, Prompt | Step) and not event.agent:
        gap = now - state.stepped_at
        if isinstance(event.kind, Step) and gap < LONGEST_STEP_SECONDS:
            state.longest_step = max(state.longest_step, gap)
        state.stepped_at = now
