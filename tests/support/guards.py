"""Python programs that spend under `Guard.from_policy()`, each in a process of its own."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager
from datetime import datetime, timezone

from tests.support.messages_api import MODEL, THIRTY_CENTS

# It says when it is ready, waits for its input to end, and spends $0.30 a time until it is stopped.
PROGRAM = f"""
import sys
from orstrum.guard import CeilingReached, Guard, adapter

guard = Guard.from_policy()
print("ready", flush=True)
sys.stdin.read()
try:
    while True:
        with adapter.begin_request(guard, "worker") as hold:
            adapter.end_request(hold, {MODEL!r}, {THIRTY_CENTS})
except CeilingReached as error:
    print(error.blocked.key, guard.spent_usd())
"""


def zone_at_noon():
    """A value of TZ in which it is about noon, so that the day cannot turn during a test."""
    return f"NOON{datetime.now(timezone.utc).hour - 12:+}"


class Spenders:
    def __init__(self, processes):
        self.processes = processes

    def start(self):
        for process in self.processes:
            process.stdin.close()

    def finish(self):
        """The keys of the ceilings that stopped them, and what they have spent together."""
        endings = [process.stdout.read().split() for process in self.processes]
        assert [process.wait() for process in self.processes] == [0] * len(endings)
        return {key for key, _ in endings}, round(sum(float(usd) for _, usd in endings), 2)


@contextmanager
def spenders(count, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        processes = []
        for _ in range(count):
            process = subprocess.Popen([sys.executable, "-c", PROGRAM], **pipes, **options)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        for process in processes:
            assert process.stdout.readline() == "ready\n"
        yield Spenders(processes)
