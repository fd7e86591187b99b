"""python -m benchmarks [NAME]... Exits 1 if a target is missed."""

import importlib
import sys

missed = False
for name in sys.argv[1:] or (
    "step",
    "interfaces",
    "server",
    "report",
    "guard",
    "detectors",
    "team",
    "fleet",
):
    print(f"\n== {name}", flush=True)
    missed |= not importlib.import_module(f"benchmarks.{name}").main()
sys.exit(missed)
