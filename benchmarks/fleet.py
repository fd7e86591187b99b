"""Two hundred machines under one budget, while clients, connections and the server fail."""

import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import accumulate, count, islice
from pathlib import Path

import psutil

from orstrum.core.model.team import Amounts, Report
from orstrum.core.model.units import nanos
from orstrum.engine.team.patience import STEP_SECONDS
from orstrum.team import connection, slices
from orstrum.team.address import Address
from tests.support.fleet import Fleet, Machine, discrepancies
from tests.support.postgres import POOLER, Postgres, Proxy, Team

MACHINES = 200
KILLED = 20
REQUEST_USD = 0.3
REQUEST_SECONDS = 8
BUDGET_USD = 300
START_SECONDS = 20  # over which the machines start
LOST_REPLIES = 0.05
FROZEN_SECONDS = 20  # longer than a step may wait
CUT_SECONDS = 5
PROGRESS_SECONDS = 5
GIVE_UP_SECONDS = 600

LIVE_SLICES = 10_000
NEEDED_RATE = 100  # calls a second, for a request every ten seconds and a call in ten requests
CALLERS = 16
CALLS = 600


class Progress:
    """Waits on a fleet, and meanwhile prints how far it has come."""

    def __init__(self, fleet: Fleet, proxy: Proxy) -> None:
        self._fleet = fleet
        self._proxy = proxy
        self._began = time.monotonic()
        self._printed_at = 0.0
        self._printed_calls = 0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def served_usd(self) -> float:
        return float(REQUEST_USD * self._fleet.served().total())

    def say(self, text: str) -> None:
        print(f"{self.seconds:4.0f} s  {text}", flush=True)

    def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if self.seconds > GIVE_UP_SECONDS:
                raise TimeoutError(f"The fleet is still at work after {GIVE_UP_SECONDS} s.")
            if self.seconds >= self._printed_at + PROGRESS_SECONDS:
                self._print_state()
            time.sleep(0.25)

    def until_served(self, share: float) -> None:
        self.until(lambda: self.served_usd >= share * BUDGET_USD)

    def wait(self, seconds: float) -> None:
        end = self.seconds + seconds
        self.until(lambda: self.seconds >= end)

    def _print_state(self) -> None:
        rate = (self._proxy.connections - self._printed_calls) / (self.seconds - self._printed_at)
        self._printed_at = self.seconds
        self._printed_calls = self._proxy.connections
        running = self._fleet.running()
        self.say(
            f"${self.served_usd:6.2f} served, {running:3} machines, {rate:3.0f} calls a second"
        )


def main() -> bool:
    # Two hundred homes on one disk would measure the disk. A killed process needs no fsync.
    in_memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
    with tempfile.TemporaryDirectory(dir=in_memory) as scratch, Postgres("fsync=off") as postgres:
        held = simulate(postgres, Path(scratch))
    with Postgres() as postgres:
        measure_capacity(postgres)
    return held


def simulate(postgres: Postgres, folder: Path) -> bool:
    team = postgres.team()
    team.set(day=BUDGET_USD)
    with Proxy(postgres.port) as proxy:
        proxy.lose_reply_to = lambda sent: b"orstrum.re" in sent and random.random() < LOST_REPLIES
        url = proxy.url(team.add("ci"))
        machines = [
            Machine(
                f"m{number}",
                url,
                REQUEST_USD,
                REQUEST_SECONDS,
                starts_after=random.uniform(0, START_SECONDS),
                dies_in=random.randint(1, 2) if number < KILLED else 0,
            )
            for number in range(MACHINES)
        ]
        with Fleet(folder, machines) as fleet:
            progress = Progress(fleet, proxy)
            progress.until_served(0.15)
            progress.say("The server crashes.")
            postgres.crash()
            postgres.start()
            progress.until_served(0.35)
            progress.say(f"The server freezes for {FROZEN_SECONDS} s.")
            with postgres.frozen():
                progress.wait(FROZEN_SECONDS)
            progress.until_served(0.65)
            progress.say(f"The network is cut for {CUT_SECONDS} s.")
            proxy.is_down = True
            progress.wait(CUT_SECONDS)
            proxy.is_down = False
            # The first machines got large slices, and would take minutes more to use them up.
            progress.until(lambda: fleet.running() <= MACHINES / 20)
            fleet.hurry()
            progress.until(lambda: not fleet.running())
            fleet.wait()
            progress.say(f"All have ended, after {proxy.connections:,} calls.")

    served = progress.served_usd
    wrong = discrepancies(team, fleet, REQUEST_USD)
    ends = [*fleet.entries("done"), *fleet.entries("killed")]
    waits = [wait for each in ends for wait in each["waits"]]
    print(f"{MACHINES} machines, {len(fleet.entries('killed'))} of them killed in mid-request.")
    print(f"Served ${served:.2f} of ${BUDGET_USD}.")
    print(f"The server has recorded ${team.spent:.2f}, and holds ${team.held:.2f}.")
    print(f"Machines with a record lost or counted twice: {len(wrong)} {wrong or ''}")
    print(f"The longest of {len(waits):,} steps took {max(waits):.1f} s (limit {STEP_SECONDS}).")
    return round(served, 2) <= BUDGET_USD and not wrong and max(waits) <= STEP_SECONDS


def measure_capacity(postgres: Postgres) -> None:
    """How many refills the server can make while a very large fleet holds slices."""
    team = postgres.team()
    url = team.add("ci")
    team.set(day=10**6, month=10**7)
    team.set(day=10**6, member="ci")
    _hold_slices(team)
    numbers = count(1)

    print(f"With {LIVE_SLICES:,} slices under three budgets:")
    _measure_calls(postgres, url, numbers)
    if POOLER:
        print("Through PgBouncer:")
        with postgres.pooled(url) as pooled:
            _measure_calls(postgres, pooled, numbers)


def _measure_calls(postgres: Postgres, url: str, numbers: Iterator[int]) -> None:
    with ThreadPoolExecutor(CALLERS) as pool:
        cpu_before = _cpu_seconds(postgres)
        began = time.monotonic()
        list(pool.map(partial(_refill, url), islice(numbers, CALLS)))
        rate = CALLS / (time.monotonic() - began)
        cpu_ms = 1000 * (_cpu_seconds(postgres) - cpu_before) / CALLS

        # Agents do not take turns, so these calls are due at random moments.
        gaps = [random.expovariate(NEEDED_RATE) for _ in range(CALLS)]
        moments = accumulate(gaps, initial=time.monotonic())
        waits_ms = list(pool.map(partial(_refill, url), islice(numbers, CALLS), moments))

    median = statistics.median(waits_ms)
    slow = statistics.quantiles(waits_ms, n=100)[-1]
    print(f"  {CALLERS} callers make {rate:.0f} calls a second.")
    print(f"  Each takes {cpu_ms:.1f} ms of PostgreSQL's CPU.")
    print(f"  At {NEEDED_RATE} a second: median {median:.0f} ms, 99th percentile {slow:.0f} ms.")


def _refill(url: str, number: int, due: float = 0) -> float:
    """Make one call, and return how many milliseconds after `due` it has ended."""
    time.sleep(max(0, due - time.monotonic()))
    spend = {"model": Amounts(nanos(4))}
    report = Report(str(number), 1, "session", "", "", "claude", time.time(), nanos(2), spend)

    def work(server: connection.Connection) -> None:
        slices.report(server, report, report.at)
        slices.renew(server, report.slice, report.turn, 0, nanos(6))

    connection.call(Address(url, "the benchmark"), work)
    return 1000 * (time.monotonic() - due)


def _hold_slices(team: Team) -> None:
    team.sql(
        "INSERT INTO orstrum.leases (member, slice, session, project, host, renewed_at,"
        " expires_at) SELECT 'ci', n, n, '', 'claude', now(), now() + interval '15 minutes'"
        " FROM generate_series(1, %s) AS n",
        LIVE_SLICES,
    )
    for first in range(0, LIVE_SLICES, 500):  # one transaction is slow to update a row so often
        team.sql("UPDATE orstrum.leases SET nanos = 6e9 WHERE id - %s BETWEEN 1 AND 500", first)
    team.sql("VACUUM ANALYZE orstrum.leases, orstrum.totals")


def _cpu_seconds(postgres: Postgres) -> float:
    """Of the server's processes, both those that have ended and those that still run."""
    main = psutil.Process(postgres.process.pid)
    times = main.cpu_times()
    seconds = times.user + times.system + times.children_user + times.children_system
    for child in main.children():
        with suppress(psutil.NoSuchProcess):
            seconds += sum(child.cpu_times()[:2])
    return float(seconds)
