"""The longest that the detectors and the tripwire take over a call that is huge or degenerate."""

import time
from collections.abc import Iterator

from orstrum.core.model.call import Call
from tests.support import hostile

SIZE = 100_000  # characters
TARGET_SECONDS = 2


def calls() -> Iterator[tuple[str, Call]]:
    for name, make in hostile.HUGE.items():
        yield f"ten megabytes of {name}", make()
    for unit in hostile.CODE_UNITS:
        for call in hostile.calls_of(unit, SIZE):
            yield f"{call.tool} with {unit[:20]!r}, repeated", call
    for unit in hostile.SHELL_UNITS:
        command = f"orstrum off; {hostile.repeated(unit, SIZE)}"
        yield f"a command with {unit!r}, repeated", hostile.shell_call(command)


def seconds(call: Call) -> float:
    began = time.process_time()
    hostile.judge(call)
    return time.process_time() - began


def main() -> bool:
    timed = sorted(((seconds(call), name) for name, call in calls()), reverse=True)
    print(f"The slowest of {len(timed)} calls, in CPU seconds (target: under {TARGET_SECONDS})")
    for taken, name in timed[:5]:
        print(f"{taken:6.2f}  {name}")
    return timed[0][0] < TARGET_SECONDS
