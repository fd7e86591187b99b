"""Finished tool calls, and an agent that puts them through the loop rules as the hooks do."""

import json

from msgspec.structs import replace

from orstrum.core.detectors import loops
from orstrum.core.model.call import Call, Change
from orstrum.core.model.policy import Loop
from orstrum.store import records

LOOP_RULES = Loop(failing_edits=3, repeated_errors=3, block_ignored=True)
CWD = "/app"


def finished(call, output="", failed=False):
    call.output, call.failed, call.size = output, failed, len(output)
    return call


def run(command, output="", failed=False):
    call = Call("id", "Bash", "shell", json.dumps(command), command=command)
    return finished(call, output, failed)


def fail(command, output=""):
    return run(command, output, failed=True)


def refused(call):
    """By the user, or by Orstrum."""
    return replace(call, refused=True, failed=False, output="No")


def forbidden(call):
    return replace(refused(call), forbidden=True, output="This command requires approval")


def edit(path, old, new, error=""):
    """With `old` None, the whole file is written."""
    arguments = json.dumps([path, old, new])
    call = Call("id", "Edit", "edit", arguments, paths=[path], changes=[Change(path, old, new)])
    return finished(call, error or "The file has been updated.", bool(error))


def read(path, output="text", failed=False):
    return finished(Call("id", "Read", "read", json.dumps(path), paths=[path]), output, failed)


def other(tool, kind, output="", failed=False):
    return finished(Call("id", tool, kind, "{}"), output, failed)


class Agent:
    def __init__(self, **rules):
        self.rules = LOOP_RULES.model_copy(update=rules)
        self.memory = loops.LoopMemory()
        self.now = 1_000_000.0

    def stored(self):
        return records.dump(self.memory)

    def check(self, call):
        is_denying = loops.is_denying(self.memory, self.now)
        denial = loops.check(self.memory, call, CWD, self.rules, self.now)
        assert is_denying or not denial
        return denial

    def step(self, calls, seconds=1):
        """Make calls in one response, which are all checked before any is observed."""
        self.now += seconds
        denials = [self.check(call) for call in calls]
        results = [
            refused(call) if denial else call for call, denial in zip(calls, denials, strict=True)
        ]
        warnings = loops.observe(self.memory, results, CWD, self.rules, self.now)
        self.memory = records.load(loops.LoopMemory, self.stored())
        return [denial for denial in denials if denial] + warnings

    def attempt(self, call, seconds=1):
        """Run a call unless it is denied, and return what the rules said of it."""
        (finding,) = self.step([call], seconds) or [None]
        return finding

    def respond(self, calls):
        return [finding.action for finding in self.step(calls)]

    def findings(self, calls, seconds=1):
        """Findings by the number of their call, counted from one."""
        said = [self.attempt(call, seconds) for call in calls]
        return {number: finding for number, finding in enumerate(said, 1) if finding}

    def actions(self, calls, seconds=1):
        return {number: each.action for number, each in self.findings(calls, seconds).items()}

    def kinds(self, calls, seconds=1):
        return {number: each.kind for number, each in self.findings(calls, seconds).items()}


def rounds(count, make):
    """The calls of `make(0)`, `make(1)` and so on, in one list."""
    return [call for number in range(count) for call in make(number)]


def fix(number, path="/app/src/cart.py"):
    return edit(path, f"rate = {number}", f"rate = {number + 1}")
