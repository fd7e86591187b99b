"""Past sessions, with the spend and the events that their transcripts hold."""

import heapq
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from msgspec import Struct, field

from orstrum import hosts
from orstrum.core.model.policy import Prices
from orstrum.core.model.request import Coverage, Request
from orstrum.core.model.window import UsageReport
from orstrum.engine import backlogs, history, projects, sources
from orstrum.engine.sources import Transcript
from orstrum.hosts.common.extract import Extract, pieces
from orstrum.hosts.common.folders import Unreadable
from orstrum.hosts.common.steps import Moment, Opening, Steps
from orstrum.hosts.contract import Replayable
from orstrum.invocation import Invocation
from orstrum.store import ledger, scratch
from orstrum.store.database import Database

PIECE_BYTES = 2**18


class PastSession(Struct):
    host: str
    path: str
    opening: Opening
    subagents: dict[str, float] = field(default_factory=dict)  # transcripts, and when each began

    def paths(self) -> list[str]:
        return [self.path, *self.subagents]


def recent(since: float, project: str | None, unreadable: Unreadable) -> list[PastSession]:
    """The sessions that were active after a time: of the project in a directory, or of all."""
    opened = [
        _open(each.host, each.path, unreadable)
        for each in sources.find(Invocation.current(), scratch.served(), unreadable)
        if (each.modified or 0) >= since
    ]
    found = _with_subagents(filter(None, opened), unreadable)
    if project is None:
        return found
    root = _root(project)
    return [each for each in found if each.opening.cwd and _root(each.opening.cwd) == root]


def in_files(paths: Iterable[str], unreadable: Unreadable) -> list[PastSession]:
    """The sessions in those of the files that are some host's transcripts."""
    opened = []
    for path in dict.fromkeys(paths):
        attempts = (_open(host, path, unreadable) for host in hosts.NAMES)
        opened.append(next(filter(None, attempts), None))
    return _with_subagents(filter(None, opened), unreadable)


def project(session: PastSession) -> str:
    return _root(session.opening.cwd)


def _root(directory: str) -> str:
    return projects.project_of(directory, Invocation.current().home)


def _open(host: str, path: str, unreadable: Unreadable) -> PastSession | None:
    reader = hosts.transcripts(host)
    try:
        opening = reader.opening(path) if isinstance(reader, Replayable) else None
    except OSError as error:
        unreadable[path] = str(error.strerror)
        return None
    return PastSession(host, path, opening) if opening else None


def _with_subagents(opened: Iterable[PastSession], unreadable: Unreadable) -> list[PastSession]:
    """Put each subagent with its session, and an original before its forks."""
    found = sorted(opened, key=lambda each: (each.opening.at, sources.modified(each.path) or 0))
    by_path = {each.path: each for each in found}
    mains = [each for each in found if not each.opening.subagent_of]
    placed: set[str] = set()
    for main in mains:
        _add_listed_subagents(main, by_path, unreadable)
        placed.update(main.subagents)
    # Any other subagent is placed by the session that its own transcript names.
    by_id = {main.opening.session: main for main in mains if main.opening.session}
    for each in found:
        if each.path not in placed and (parent := by_id.get(each.opening.subagent_of)):
            parent.subagents[each.path] = each.opening.at
            placed.add(each.path)
    return [each for each in found if each.path not in placed]


def _add_listed_subagents(
    main: PastSession, opened: dict[str, PastSession], unreadable: Unreadable
) -> None:
    """Add the subagents whose transcripts the host's reader finds from the main transcript."""
    for path in hosts.transcripts(main.host).of_session(main.path)[1:]:
        if subagent := opened.get(path) or _open(main.host, path, unreadable):
            main.subagents[path] = subagent.opening.at


class Reader:
    """Reads sessions for a replay, and gives each response once, however often it is copied.

    Spend goes through a scratch ledger, so that it is counted exactly as a report counts it.
    """

    def __init__(
        self, db: Database, unreadable: Unreadable, progress: Callable[[int], None]
    ) -> None:
        self.skipped = 0  # lines that could not be understood
        self._db = db
        self._unreadable = unreadable
        self._progress = progress  # is called with the bytes of each piece that is read
        self._spans: dict[str, list[Coverage]] = defaultdict(list)  # by main transcript
        self._reports: dict[str, list[UsageReport]] = defaultdict(list)  # the same
        self._seen: set[int] = set()

    def record(self, session: PastSession, rates: Prices) -> None:
        """Call this for every session first, since a later one can hold an earlier one's spend."""
        times = Extract(session.path)
        for path in session.paths():
            backlog = backlogs.Backlog(Transcript(session.host, "", path))
            for piece in history.read(backlog, rates, PIECE_BYTES):
                extract = piece.extract
                if extract.problem:
                    self._unreadable[path] = extract.problem
                with self._db.writing():
                    ledger.record(self._db, extract.requests, rates, session.host, "", priced=True)
                # A refusal ended the real turn by itself, and no rule of a replay follows from it.
                self._reports[session.path] += [r for r in extract.reports if not r.refusal]
                for request in extract.requests:
                    if not request.amends:
                        times.cover(request.session, request.agent, request.at)
                self._progress(extract.position - extract.start)
        self._spans[session.path] = list(times.coverage(0))

    def requests(self, session: PastSession) -> list[Request]:
        """The session's priced requests, in the order of time."""
        spans = self._spans.pop(session.path, [])
        found = [request for span in spans for request in ledger.withdraw(self._db, span)]
        return sorted(found, key=lambda request: request.at)

    def moments(self, session: PastSession) -> Iterator[Moment]:
        """The events of a session and its subagents, in the order of time."""
        streams: list[Iterable[Moment | float]] = [self._of_file(session.host, session.path)]
        for path, began in session.subagents.items():
            # The bare time keeps a subagent's events out of memory until they are due.
            streams.append(chain([began], self._of_file(session.host, path)))
        merged = heapq.merge(*streams, key=lambda it: it.at if isinstance(it, Moment) else it)
        moments = (each for each in merged if isinstance(each, Moment))
        return _with_reports(moments, self._reports.pop(session.path, []))

    def _of_file(self, host: str, path: str) -> Iterator[Moment]:
        steps = Steps(hosts.events(host).TRAITS, self._seen)
        try:
            for piece in pieces(Extract(path, steps=steps), PIECE_BYTES):
                hosts.transcripts(host).read(piece)
                self.skipped += piece.skipped + piece.cut
                self._progress(piece.position - piece.start)
                yield from steps.take()
        except OSError as error:
            self._unreadable[path] = str(error.strerror)
        steps.finish()
        yield from steps.take()


def _with_reports(moments: Iterable[Moment], reports: list[UsageReport]) -> Iterator[Moment]:
    """Give each moment the plan's figures that the transcripts have shown since the last one."""
    waiting = deque(sorted(reports, key=_measured_at))
    for moment in moments:
        due = []
        while waiting and _measured_at(waiting[0]) <= moment.at:
            due.append(waiting.popleft())
        moment.event.reports = due
        yield moment


def _measured_at(report: UsageReport) -> float:
    return max((reading.at for reading in report.readings.values()), default=0)
