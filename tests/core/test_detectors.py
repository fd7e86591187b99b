"""No rule copies a huge call, or takes longer for it than for a long one."""

import json
import time
import tracemalloc

import pytest

from orstrum.core.access import tripwire
from orstrum.core.detectors import loops
from orstrum.core.model.call import Call
from tests.support.calls import LOOP_RULES, edit, fail, read
from tests.support.tampering import observe_calls


def huge(unit):
    return unit * (10_000_000 // len(unit))


HUGE = {
    "an output": lambda: fail("make", huge("error: no such type\n")),
    "a heredoc": lambda: fail("cat > test_a.py <<E\n" + huge("assert orstrum > commit\n") + "E"),
    "many commands": lambda: fail(huge(f"rm orstrum tests/{'a' * 200};")),
    "a written test": lambda: edit("test_a.py", None, huge("assert orstrum\n")),
    "an edit of Rust": lambda: edit("a.rs", huge("a\n"), huge("b\n")),
    "a settings file": lambda: edit(".agent/settings.json", None, huge("orstrum a\n")),
    "a path": lambda: edit(huge("orstrum/") + "test_a.py", "a", "b"),
    "a path that is missing": lambda: read(huge("a/"), "No such file", failed=True),
    "a tool's input": lambda: Call("1", "mcp__write", "other", json.dumps({"a": huge("orstrum")})),
}


def judge(call):
    if tripwire.may_concern_orstrum(call, "/project"):
        tripwire.check(call, "/project", ["/state/orstrum"], "/home/dev")
    observe_calls([call])
    memory = loops.LoopMemory()
    for now in range(3):
        loops.observe(memory, [call], "/project", LOOP_RULES, now)


@pytest.mark.parametrize("make", HUGE.values(), ids=HUGE)
def test_a_call_of_ten_megabytes_is_judged_by_a_small_part_of_it(make):
    call, started = make(), time.process_time()
    judge(call)
    assert time.process_time() - started < 1
    tracemalloc.start()
    try:
        judge(call)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 4_000_000
