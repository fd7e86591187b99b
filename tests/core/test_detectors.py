"""No input makes a rule fail, copy a huge call, or work without bound. Benchmarks time them."""

import tracemalloc

import pytest

from tests.support import hostile
from tests.support.hostile import function_calls, judge


@pytest.mark.parametrize("make", hostile.HUGE.values(), ids=hostile.HUGE)
def test_a_call_of_ten_megabytes_is_judged_by_a_small_part_of_it(make):
    call = make()
    assert function_calls(judge, call) < 1_000_000
    tracemalloc.start()
    try:
        judge(call)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 4_000_000


@pytest.mark.parametrize("unit", hostile.CODE_UNITS, ids=range(len(hostile.CODE_UNITS)))
def test_degenerate_input_gives_at_most_short_findings(unit):
    for call in hostile.calls_of(unit, size=300):
        assert all(len(finding.text) < 500 for finding in judge(call))


@pytest.mark.parametrize(
    ("start", "unit", "command"),
    [
        ("open('test_a.py').write(s)\n", "s = s.replace('a', 'b')\n", "python a;"),
        ("--- a/test_a.py\n+++ b/test_a.py\n", "@@\n-a\n+b\n", "git apply a;"),
    ],
    ids=["program", "patch"],
)
def test_what_a_line_saves_and_runs_many_times_is_read_once(start, unit, command):
    def work(length, runs):
        line = f"cat > a <<E\n{start}{unit * length}E\n{command * runs}"
        return function_calls(judge, hostile.shell_call(line))

    assert work(800, 200) < 3 * (work(800, 1) + work(1, 200))
