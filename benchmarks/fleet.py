"""Two hundred machines under one budget, while clients, connections and the server fail."""

import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from orstrum.core.model.team import Amounts, Report
from orstrum.core.model.units import nanos
from orstrum.engine.team.patience import STEP_SECONDS
from orstrum.team import connection, slices
from orstrum.team.address import Address
from tests.support.cli import eventually
from tests.support.fleet import Fleet, Machine, discrepancies
from tests.support.postgres import Postgres, Proxy, Team

MACHINES = 200
KILLED = 20
REQUEST_USD = 0.3
REQUEST_SECONDS = 20
BUDGET_USD = 300
START_SECONDS = 60  # over which the machines start
LOST_REPLIES = 0.05
FROZEN_SECONDS = 20  # longer than a step may wait
CUT_SECONDS = 5
LIVE_SLICES = 10_000
CALLS = 200


def main() -> bool:
    # Two hundred homes on one disk would measure the disk. A killed process needs no fsync.
    in_memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
    with tempfile.TemporaryDirectory(dir=in_memory) as scratch, Postgres("fsync=off") as postgres:
        held = simulate(postgres, Path(scratch))
    with Postgres() as postgres:
        measure_calls(postgres)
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

            def wait_for(share: float) -> None:
                eventually(lambda: REQUEST_USD * fleet.served().total() >= share * BUDGET_USD, 900)

            wait_for(0.15)
            postgres.crash()
            postgres.start()
            wait_for(0.35)
            with postgres.frozen():
                time.sleep(FROZEN_SECONDS)
            wait_for(0.65)
            proxy.is_down = True
            time.sleep(CUT_SECONDS)
            proxy.is_down = False
            fleet.wait()

    served = REQUEST_USD * fleet.served().total()
    wrong = discrepancies(team, fleet, REQUEST_USD)
    ends = [*fleet.entries("done"), *fleet.entries("killed")]
    waits = [wait for each in ends for wait in each["waits"]]
    print(f"{MACHINES} machines, {len(fleet.entries('killed'))} of them killed in mid-request.")
    print(f"Served ${served:.2f} of ${BUDGET_USD}.")
    print(f"The server has recorded ${team.spent:.2f}, and holds ${team.held:.2f}.")
    print(f"Machines with a record lost or counted twice: {len(wrong)} {wrong or ''}")
    print(f"The longest of {len(waits):,} steps took {max(waits):.1f} s (limit {STEP_SECONDS}).")
    return round(served, 2) <= BUDGET_USD and not wrong and max(waits) <= STEP_SECONDS


def measure_calls(postgres: Postgres) -> None:
    """What one call costs the server while a very large fleet holds slices."""
    team = postgres.team()
    url = team.add("ci")
    team.set(day=10**6, month=10**7)
    team.set(day=10**6, member="ci")
    _hold_slices(team)

    def call(number: int) -> float:
        spend = {"model": Amounts(nanos(4))}
        report = Report(f"s{number}", 1, "session", "", "", "claude", time.time(), 0, spend)

        def work(server: connection.Connection) -> float:
            began = time.perf_counter()
            slices.report(server, report, report.at)
            slices.renew(server, report.slice, report.turn, nanos(0.3), nanos(6))
            return time.perf_counter() - began

        return connection.call(Address(url, "the benchmark"), work)

    alone = statistics.median(map(call, range(30)))
    before = _cpu_seconds(postgres)
    began = time.perf_counter()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(call, range(100, 100 + CALLS)))
    rate = CALLS / (time.perf_counter() - began)
    cpu = (_cpu_seconds(postgres) - before) / CALLS
    print(f"With {LIVE_SLICES:,} slices and three budgets, a call's two statements take")
    print(f"{1000 * alone:.0f} ms. Eight callers make {rate:.0f} calls a second, each at")
    print(f"{1000 * cpu:.0f} ms of the server's CPU, with its connection.")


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
    times = psutil.Process(postgres.process.pid).cpu_times()
    return float(times.user + times.system + times.children_user + times.children_system)
