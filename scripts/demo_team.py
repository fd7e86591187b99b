"""`make demo-team`: a small fleet reaches its budget, on a throwaway PostgreSQL server."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.cli import ORSTRUM
from tests.support.fleet import Fleet, Machine
from tests.support.postgres import MISSING, PROGRAMS, Postgres

MACHINES = 6
REQUEST_USD = 0.3
REQUEST_SECONDS = 0.5


def main() -> None:
    if PROGRAMS is None:
        sys.exit(MISSING)
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        environment = {"HOME": scratch, "ORSTRUM_TEAM_URL": postgres.empty_database().url}

        def orstrum(*words: str) -> str:
            print(f"\n$ orstrum {' '.join(words)}")
            command = [ORSTRUM, *words]
            return subprocess.check_output(command, env=environment, cwd=scratch, text=True).strip()

        print(orstrum("team", "init", "--contact=#platform"))
        print(orstrum("team", "set", "--day", "6"))
        added, _, url = orstrum("team", "add", "ci").splitlines()
        print(added)

        print(
            f"\n{MACHINES} containers get that login's URL, and make ${REQUEST_USD:.2f} requests."
        )
        names = [f"job-{number}" for number in range(1, MACHINES + 1)]
        machines = [Machine(name, url, REQUEST_USD, REQUEST_SECONDS) for name in names]
        with Fleet(Path(scratch), machines) as fleet:
            fleet.wait()
        served = fleet.served()
        for name in names:
            print(f"  {name}  {'#' * served[name]:8} ${REQUEST_USD * served[name]:.2f}")
        print(f"\nThe last one was told:\n  {fleet.entries('stop')[-1]['text']}")

        print(orstrum("team", "status"))
        print(orstrum("report", "--team", "--by", "session"))


if __name__ == "__main__":
    main()
