"""Finished tool calls, and an agent that puts them through the loop rules as the hooks do."""

import json

from orstrum.core.calls import Call, Change
from orstrum.core.detectors import loops

LOOP_RULES = {"failing_edits": 3, "repeated_errors": 3, "block_ignored": True}


def finished(call, output="", failed=False):
    call.output, call.failed, call.size = output, failed, len(output)
    return call


def run(command, output="", failed=False):
    call = Call("id", "Bash", "shell", json.dumps(command), command=command)
    return finished(call, output, failed)


def fail(command, output=""):
    return run(command, output, failed=True)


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
        self.rules = {**LOOP_RULES, **rules}
        self.memory = {}
        self.now = 1_000_000.0

    def attempt(self, call, seconds=1):
        """Run a call unless it is denied, and return what the rules said of it."""
        self.now += seconds
        gate = loops.gated(self.memory, self.now)
        denial = loops.check(self.memory, call, self.rules, self.now)
        assert not denial or "*" in gate or call.tool in gate
        call.refused = bool(denial)
        warning = loops.observe(self.memory, call, self.rules, self.now)
        call.refused = False
        self.memory = json.loads(json.dumps(self.memory))
        return denial or warning

    def respond(self, calls):
        """Make calls in one response, which are all checked before any is observed."""
        self.now += 1
        said = [loops.check(self.memory, call, self.rules, self.now) for call in calls]
        for call, denial in list(zip(calls, said, strict=True)):
            call.refused = bool(denial)
            said.append(loops.observe(self.memory, call, self.rules, self.now))
            call.refused = False
        return [finding.action for finding in said if finding]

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
