"""`orstrum report` beside ccusage, at scale, and under live hooks. It needs Linux's /proc.

python -m benchmarks.report [CONFIG_DIRECTORY]  # with one, only the comparison, on that history
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from unittest import mock

from msgspec import Struct

from benchmarks.history import History
from orstrum.store import database
from tests.support.cli import ORSTRUM, REPOSITORY

ROUNDS = 5
REPORT = (ORSTRUM, "report", "--all", "--json")
CCUSAGE = REPOSITORY / "tests/programs/ccusage/node_modules/.bin/ccusage"
DAILY = (CCUSAGE, "claude", "daily", "--offline", "--json", "--mode", "calculate")
LEDGER_ROWS = 1_000_000
HUGE_MEGABYTES = 10_000


class Run(Struct, frozen=True):
    wall: float
    cpu: float
    output: bytes


class Machine:
    """A scratch home that sees one config directory, in an otherwise empty environment."""

    def __init__(self, scratch: Path, config: Path) -> None:
        self.home = Path(tempfile.mkdtemp(dir=scratch))
        node = os.path.dirname(shutil.which("node") or "/usr/bin/node")
        self.environment = {"HOME": str(self.home), "CLAUDE_CONFIG_DIR": str(config)}
        self.environment |= {"PATH": f"{node}:/usr/bin:/bin", "LANG": "C.UTF-8"}

    def connect(self) -> database.Database:
        with mock.patch.dict(os.environ, self.environment, clear=True):
            return database.connect()

    def start(self, command: Sequence[object]) -> subprocess.Popen[bytes]:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen([*map(str, command)], env=self.environment, cwd=self.home, **pipes)

    def run(self, command: Sequence[object], given: bytes = b"") -> Run:
        used = _children_cpu()
        began = time.perf_counter()
        with self.start(command) as process:
            output = process.communicate(given)[0]
        assert process.returncode == 0, command
        return Run(time.perf_counter() - began, _children_cpu() - used, output)

    def megabytes(self, command: Sequence[object]) -> float:
        """The sum of each process's peak resident memory, which counts shared pages many times."""
        peaks: dict[int, int] = {}
        with self.start(command) as process:
            threading.Thread(target=process.stdout.read).start()
            while process.poll() is None:
                with suppress(OSError, IndexError):  # one has just ended
                    for pid in _family(process.pid):
                        status = Path(f"/proc/{pid}/status").read_text()
                        peaks[pid] = int(status.split("VmHWM:")[1].split()[0])
                time.sleep(0.005)
        return sum(peaks.values()) / 1000


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _family(pid: int) -> Iterator[int]:
    yield pid
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        yield from _family(int(child))


def _check(label: str, figure: float, limit: float) -> bool:
    print(f"  {label:52}{figure:7.3f}  (at most {limit:.3g})")
    return figure <= limit


def _medians(label: str, runs: Sequence[Run]) -> float:
    wall = statistics.median(run.wall for run in runs)
    cpu = statistics.median(run.cpu for run in runs)
    print(f"  {label:40}{wall:6.2f} s wall{cpu:7.2f} s CPU")
    return wall


def _exact(run: Run, history: History) -> None:
    assert history.total().items() <= json.loads(run.output)["total"].items(), "a wrong total"


def beside_ccusage(scratch: Path, history: History) -> bool:
    """Each round has a new home: ccusage, a first report, and two repeats, each after a step."""
    is_total_known = bool(history.bytes)
    session = history.single(0.05)
    runs = defaultdict(list)
    for _ in range(ROUNDS):
        machine = Machine(scratch, history.directory)
        runs["ccusage"].append(machine.run(DAILY))
        runs["first report"].append(machine.run(REPORT))
        session.write()
        runs["repeat, the overview"].append(machine.run(REPORT[:2]))
        session.write()
        runs["repeat"].append(machine.run(REPORT))
        if is_total_known:
            _exact(runs["repeat"][-1], history)
    wall = {label: _medians(label, each) for label, each in runs.items()}
    ours = Machine(scratch, history.directory).megabytes(REPORT)
    theirs = Machine(scratch, history.directory).megabytes(DAILY)
    session.path.unlink()
    del history.sessions[session.session]
    print(f"  Peak memory: {ours:.0f} MB, and {theirs:.0f} MB for ccusage")
    return all(
        [
            _check(
                "first report's time over ccusage's", wall["first report"] / wall["ccusage"], 1.3
            ),
            _check("its memory over ccusage's", ours / theirs, 1),
            _check("a repeat's time over ccusage's", wall["repeat"] / wall["ccusage"], 0.2),
        ]
    )


def huge_history(scratch: Path) -> bool:
    """One first report, and then ccusage and a repeat by turns."""
    if shutil.disk_usage(scratch).free < 1.2 * HUGE_MEGABYTES * 10**6:
        print(f"  Not measured: {scratch} has too little free space.")
        return False
    history = History(scratch / "huge", seed=6).many(HUGE_MEGABYTES)
    session = history.single(0.05)
    machine = Machine(scratch, history.directory)
    _medians("first report", [machine.run(REPORT)])
    theirs = []
    ours = []
    for _ in range(3):
        theirs.append(machine.run(DAILY))
        session.write()
        ours.append(machine.run(REPORT))
        _exact(ours[-1], history)
    shutil.rmtree(history.directory)
    ratio = _medians("repeat", ours) / _medians("ccusage", theirs)
    return _check("a repeat's time over ccusage's", ratio, 1 / 30)


def growth(scratch: Path, large: History) -> bool:
    small = History(scratch / "small", seed=2).many(100)
    runs = defaultdict(list)
    for history in (small, large) * 3:
        runs[history].append(Machine(scratch, history.directory).run(REPORT))
        _exact(runs[history][-1], history)
    times = [_medians(f"{each.bytes / 1e6:.0f} MB", runs[each]) / each.bytes for each in runs]
    return _check("time per byte, large over small", times[1] / times[0], 1.1)


def one_large_file(scratch: Path) -> bool:
    sizes = []
    for megabytes in (100, 500):
        history = History(scratch / f"single-{megabytes}", seed=3)
        history.single(megabytes)
        _exact(run := Machine(scratch, history.directory).run(REPORT), history)
        sizes.append(Machine(scratch, history.directory).megabytes(REPORT))
        _medians(f"{megabytes} MB, in {sizes[-1]:.0f} MB of memory", [run])
        shutil.rmtree(history.directory)
    return _check("memory, large over small", sizes[1] / sizes[0], 1.25)


def under_hooks(scratch: Path, history: History) -> bool:
    """Whole steps before and during an import, and between them a wait for the write lock."""
    session = History(scratch / "live", seed=4).single(0.05)
    event = {"hook_event_name": "PostToolBatch", "tool_calls": [], "cwd": str(scratch)}
    event |= {"session_id": session.session, "transcript_path": str(session.path)}

    def step(machine: Machine) -> float:
        session.write()
        return 1000 * machine.run((ORSTRUM, "hook", "claude"), json.dumps(event).encode()).wall

    times = defaultdict(list)
    for _ in range(2):
        machine = Machine(scratch, history.directory)
        times["a step before"] += [step(machine) for _ in range(10)][1:]
        with machine.connect() as db, machine.start(REPORT) as process:
            threading.Thread(target=process.stdout.read).start()
            while process.poll() is None:
                times["a step during"].append(step(machine))
                began = time.perf_counter()
                with db.writing():
                    times["a wait for the lock"].append(1000 * (time.perf_counter() - began))
    for label, each in times.items():
        print(f"  {label:24}median {statistics.median(each):4.0f} ms, worst {max(each):4.0f} ms")
    waits = statistics.quantiles(times["a wait for the lock"], n=20)
    return _check("ms of waiting at the 95th percentile", waits[-1], 25)


def large_ledger(scratch: Path) -> bool:
    machine = Machine(scratch, scratch / "nothing")
    with machine.connect() as db:
        History(scratch, seed=5).fill_ledger(db, LEDGER_ROWS)
    wall = {}
    for words in ("", "--all --json", "--all --by session", "--all --by tool", "--all"):
        runs = [machine.run((ORSTRUM, "report", *words.split())) for _ in range(3)]
        wall[words] = _medians(f"report {words}", runs)
    return _check("seconds for the week's overview", wall[""], 0.5)


def main(config: str = "") -> bool:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if config:  # in links to its files, since a session is added
            shutil.copytree(Path(config, "projects"), scratch / "projects", copy_function=os.link)
            return beside_ccusage(scratch, History(scratch, seed=1))
        history = History(scratch / "large", seed=1).many(1000)
        parts = {
            f"1 GB, medians of {ROUNDS} rounds": lambda: beside_ccusage(scratch, history),
            "A first report, by size": lambda: growth(scratch, history),
            "One large session": lambda: one_large_file(scratch),
            "Hooks during an import of 1 GB": lambda: under_hooks(scratch, history),
            "10 GB, medians of 3 rounds": lambda: huge_history(scratch),
            f"A ledger of {LEDGER_ROWS:,} requests": lambda: large_ledger(scratch),
        }
        held = True
        for title, part in parts.items():
            print(title, flush=True)
            held &= part()
        return held


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
