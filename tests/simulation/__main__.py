"""A long simulation: `python -m tests.simulation [STEPS [FIRST_SEED]]`, by default a million."""

import sys

from tests.simulation.stores import InMemory, InSqlite
from tests.simulation.world import STEPS_PER_WORLD, simulate


def main(steps="1000000", first_seed="0"):
    for number in range(int(steps) // STEPS_PER_WORLD):
        seed = int(first_seed) + number
        simulate([seed], InMemory if seed % 10 else InSqlite)
        if number % 50 == 49:
            print(f"{(number + 1) * STEPS_PER_WORLD:,} steps, and no wrong answer", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
