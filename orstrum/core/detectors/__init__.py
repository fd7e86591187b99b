"""The loop, bloat and tampering rules, applied to a step or to a call that is about to run."""

from collections.abc import Sequence
from copy import deepcopy

from msgspec import Struct, field
from msgspec.structs import replace

from orstrum.core.detectors import bloat, loops, tampering
from orstrum.core.model.call import Call
from orstrum.core.model.event import Event, Kind, Step
from orstrum.core.model.policy import Policy
from orstrum.core.model.verdict import Finding
from orstrum.core.ports import Workspace


class SessionMemory(Struct, omit_defaults=True):
    tests: tampering.TamperingMemory = field(default_factory=tampering.TamperingMemory)
    outputs: bloat.OutputMemory = field(default_factory=bloat.OutputMemory)


class AgentMemory(Struct, omit_defaults=True):
    calls: loops.LoopMemory = field(default_factory=loops.LoopMemory)
    context: bloat.ContextMemory = field(default_factory=bloat.ContextMemory)
    failed: list[str] = field(default_factory=list)  # the coming step's calls that have failed


class Rehearsal(Struct, frozen=True):
    """What the tampering rules have made of an event, before its transaction."""

    kind: Kind
    before: tampering.TamperingMemory
    after: tampering.TamperingMemory
    findings: list[Finding]


class Watch(Struct, frozen=True):
    """What the detectors know of one agent, at one moment."""

    policy: Policy
    session: SessionMemory
    agent: AgentMemory
    workspace: Workspace | None
    now: float
    rehearsal: Rehearsal | None = None


class Observed(Struct, frozen=True):
    findings: list[Finding]
    retries: list[int]  # for each call, how often it has failed before


def note_failure(watch: Watch, call: Call) -> None:
    watch.agent.failed.append(call.id)


def with_failures(watch: Watch, calls: Sequence[Call]) -> list[Call]:
    """A step's calls, with the failures that the host has reported apart from the step."""
    failed = watch.agent.failed
    return [replace(call, failed=True) if call.id in failed else call for call in calls]


def observe_step(watch: Watch, event: Event, context_tokens: int) -> Observed:
    policy = watch.policy
    memory = watch.agent
    calls = event.calls
    memory.failed = []
    retries = [loops.retries(memory.calls, call) for call in calls]
    findings = loops.observe(memory.calls, calls, event.cwd, policy.loop, watch.now)
    bloated = [bloat.output(watch.session.outputs, call, policy.bloat) for call in calls]
    bloated.append(bloat.context(memory.context, context_tokens, policy.bloat))
    findings += filter(None, bloated)
    findings += observe_tests(watch, event)
    for finding in findings:
        if calls and not finding.call_id:
            finding.call_id = calls[-1].id
    return Observed(findings, retries)


def observe_tests(watch: Watch, event: Event) -> list[Finding]:
    """Give the tampering rules a step, the user's prompt or the end of a turn."""
    if not watch.policy.tampering.enabled:
        return []
    done = watch.rehearsal
    # Another agent of the session may have changed the memory since the rehearsal.
    if done and done.kind == event.kind and done.before == watch.session.tests:
        watch.session.tests = done.after
        return done.findings
    return tampering.observe(watch.session.tests, event, watch.workspace)


def rehearse(watch: Watch, event: Event) -> Rehearsal | None:
    """Do the slow part, which is to ask the workspace and to parse, and change no memory."""
    if isinstance(event.kind, Step):
        event = replace(event, kind=Step(with_failures(watch, event.calls)))
    before = watch.session.tests
    if not (watch.policy.tampering.enabled and tampering.needs_workspace(before, event)):
        return None
    after = deepcopy(before)
    findings = tampering.observe(after, event, watch.workspace)
    return Rehearsal(event.kind, before, after, findings)


def observe_missed(watch: Watch, event: Event) -> list[Finding]:
    """Judge earlier calls that failed without an event, each as an attempt of its own."""
    findings = []
    for call in event.missed:
        findings += loops.observe(
            watch.agent.calls, [call], event.cwd, watch.policy.loop, watch.now
        )
    return findings


def check_call(watch: Watch, event: Event, call: Call) -> Finding | None:
    denial = loops.check(watch.agent.calls, call, event.cwd, watch.policy.loop, watch.now)
    if denial and not event.host.reports_refusals:
        loops.note_denials_heard(watch.agent.calls)  # no step will follow to say so
    return denial


def deniable(watch: Watch) -> list[str]:
    """During a denial every call is checked, since a new edit by any tool lifts it."""
    return ["*"] if loops.is_denying(watch.agent.calls, watch.now) else []


def note_compaction(watch: Watch) -> None:
    loops.note_compaction(watch.agent.calls, watch.now)


def hear_user(watch: Watch) -> None:
    """A prompt restarts the loop counts."""
    watch.agent.calls = loops.LoopMemory()


def lift_denial(watch: Watch) -> None:
    loops.lift(watch.agent.calls)
