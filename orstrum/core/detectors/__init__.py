"""The loop, bloat and tampering rules, applied to a step or to a call that is about to run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import TypeAdapter

from orstrum.core.access import tripwire
from orstrum.core.detectors import bloat, loops, tampering, upgrade
from orstrum.core.detectors.fingerprints import bounded
from orstrum.core.events import Event
from orstrum.core.model.call import Call, Finding
from orstrum.core.model.policy import Policy
from orstrum.core.state import State

Memory = TypeVar("Memory")

_LOOP_MEMORY = TypeAdapter(loops.LoopMemory)
_TAMPERING_MEMORY = TypeAdapter(tampering.TamperingMemory)
_OUTPUT_MEMORY = TypeAdapter(bloat.OutputMemory)
_CONTEXT_MEMORY = TypeAdapter(bloat.ContextMemory)


def observe(
    policy: Policy, state: State, event: Event, now: float
) -> tuple[list[Finding], list[int]]:
    """A step's warnings, and for each of its calls, how many times it has failed before."""
    session = state.session
    agent = state.agent
    calls = [
        replace(call, failed=True) if call.id in agent.failed else call for call in event.calls
    ]
    agent.failed = []

    with _loop_memory(state) as memory:
        retries = [loops.retries(memory, call) for call in calls]
        loops.note_compaction(memory, agent.compacted_at)
        findings = loops.observe(memory, calls, event.cwd, policy.loop, now)
    findings += _bloat(policy, state, event)
    step = copy(event)
    step.calls = calls
    findings += _tampering(policy, state, step)
    for finding in findings:
        if calls and not finding.call_id:
            finding.call_id = calls[-1].id
    # The rules keep watching while they are off, since retries still weigh against ceilings.
    return [] if session.off else findings, retries


def observe_turn(policy: Policy, state: State, event: Event) -> list[Finding]:
    """Give the tampering rules the user's prompt and the end of a turn."""
    if event.kind not in ("prompt", "turn_end"):
        return []
    findings = _tampering(policy, state, event)
    return [] if state.session.off else findings


def observe_missed(policy: Policy, state: State, event: Event, now: float) -> list[Finding]:
    """Judge earlier calls that failed without an event, each as an attempt of its own."""
    findings = []
    for call in event.missed:
        with _loop_memory(state) as memory:
            findings += loops.observe(memory, [call], event.cwd, policy.loop, now)
    return [] if state.session.off else findings


def check(policy: Policy, state: State, event: Event, call: Call, now: float) -> Finding | None:
    if gated_tools(state, now):
        with _loop_memory(state) as memory:
            denial = loops.check(memory, call, event.cwd, policy.loop, now)
            if denial and not event.host.reports_refusals:
                loops.note_denials_heard(memory)  # no step will follow to say so
        if denial:
            return denial
    # Not suspended by `off`: it is what keeps an agent from raising its own ceiling.
    text = bounded(call.arguments).lower()
    if state.machine and ("orstrum" in text + event.cwd.lower() or "disableallhooks" in text):
        return tripwire.check(call, event.cwd, state.machine.own_files(), state.machine.home)
    return None


def gated_tools(state: State, now: float) -> list[str]:
    """During a denial every call is checked, since a new edit by any tool lifts it."""
    if state.session.off or not state.agent.loops.get("denial"):
        return []
    with _loop_memory(state) as memory:
        return ["*"] if loops.is_denying(memory, now) else []


def lift_denial(state: State) -> None:
    with _loop_memory(state) as memory:
        loops.lift(memory)


def _tampering(policy: Policy, state: State, event: Event) -> list[Finding]:
    if not policy.tampering.enabled:
        return []
    session = state.session
    workspace = state.machine.workspace(session.started_at) if state.machine else state.workspace
    with _typed(session.tampering, _TAMPERING_MEMORY, tampering.from_release_2) as memory:
        return tampering.observe(memory, event, workspace)


def _bloat(policy: Policy, state: State, event: Event) -> list[Finding]:
    rules = policy.bloat
    with _typed(state.session.bloat, _OUTPUT_MEMORY, upgrade.output_memory) as outputs:
        found = [bloat.output(outputs, call, rules) for call in event.calls]
    with _typed(state.agent.bloat, _CONTEXT_MEMORY, upgrade.context_memory) as context:
        found.append(bloat.context(context, _context_tokens(state, event), rules))
    return [finding for finding in found if finding]


def _context_tokens(state: State, event: Event) -> int:
    if event.context_tokens:
        return event.context_tokens
    recent = state.ledger.recent(event.agent)
    return recent[-1].context or recent[-1].prompt if recent else 0


@contextmanager
def _loop_memory(state: State) -> Iterator[loops.LoopMemory]:
    with _typed(state.agent.loops, _LOOP_MEMORY, upgrade.loop_memory) as memory:
        yield memory


@contextmanager
def _typed(
    stored: dict[str, Any],
    adapter: TypeAdapter[Memory],
    from_last_release: Callable[[dict[str, Any]], Memory],
) -> Iterator[Memory]:
    """The state holds each memory as JSON. Lend it out as a dataclass, and write it back."""
    memory = adapter.validate_python(stored) if "typed" in stored else from_last_release(stored)
    yield memory
    stored.clear()
    stored.update(adapter.dump_python(memory, mode="json", exclude_defaults=True), typed=True)
