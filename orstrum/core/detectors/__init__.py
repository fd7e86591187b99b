"""The loop, bloat and tampering rules, applied to a step or to a call that is about to run."""

from __future__ import annotations

from orstrum.core.detectors import bloat, loops, tampering
from orstrum.core.detectors.fingerprints import bounded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.calls import Call, Finding
    from orstrum.core.events import Event
    from orstrum.core.model.policy import Policy
    from orstrum.core.shapes import Workspace
    from orstrum.core.state import State


def observe(
    policy: Policy, state: State, event: Event, now: float
) -> tuple[list[Finding], list[int]]:
    """A step's warnings, and for each of its calls, how many times it has failed before."""
    session, agent = state.session, state.agent
    findings: list[Finding | None] = []
    retries = []
    for call in event.calls:
        call.failed = call.failed or call.id in agent.failed
        retries.append(0 if call.refused else loops.retries(agent.loops, call))
        findings.append(loops.observe(agent.loops, call, policy.loop, now))
        findings.append(bloat.output(session.bloat, call, policy.bloat))
    agent.failed = []
    if tokens := _context_tokens(state, event):
        findings.append(bloat.context(agent.bloat, tokens, policy.bloat))
    if policy.tampering.enabled:
        machine = state.machine

        def workspace() -> Workspace | None:
            return machine.workspace(event.cwd, session.started_at) if machine else None

        findings += tampering.observe(session.tampering, event.calls, event.cwd, workspace)
    found = [finding for finding in findings if finding]
    for finding in found:
        finding.call_id = finding.call_id or (event.calls[-1].id if event.calls else "")
    # The rules keep watching while they are off, since retries still weigh against ceilings.
    return [] if session.off else found, retries


def observe_turn(policy: Policy, state: State, event: Event) -> list[Finding]:
    """Give the tampering rules the user's prompt and the end of a turn."""
    if event.kind not in ("prompt", "turn_end") or not policy.tampering.enabled:
        return []
    session, machine = state.session, state.machine
    workspace = machine.workspace(event.cwd, session.started_at) if machine else None
    findings = tampering.observe_turn(session.tampering, event, workspace)
    return [] if session.off else findings


def observe_missed(policy: Policy, state: State, event: Event, now: float) -> list[Finding]:
    found = [loops.observe(state.agent.loops, call, policy.loop, now) for call in event.missed]
    return [finding for finding in found if finding and not state.session.off]


def check(policy: Policy, state: State, event: Event, call: Call, now: float) -> Finding | None:
    memory, rules = state.agent.loops, policy.loop
    if not state.session.off and (denial := loops.check(memory, call, rules, now)):
        if not event.host.reports_refusals:  # no step will tell that the agent has heard it
            call.refused = True
            loops.observe(memory, call, rules, now)
        return denial
    # Not suspended by `off`: it is what keeps an agent from raising its own ceiling.
    text = bounded(call.arguments).lower()
    if state.machine and ("orstrum" in text + event.cwd.lower() or "disableallhooks" in text):
        from orstrum.core.access import tripwire

        return tripwire.check(call, event.cwd, state.machine.own_files(), state.machine.home)
    return None


def gated_tools(state: State, now: float) -> list[str]:
    return [] if state.session.off else loops.gated(state.agent.loops, now)


def _context_tokens(state: State, event: Event) -> int:
    if event.context_tokens:
        return event.context_tokens
    recent = state.ledger.recent(event.agent)
    return recent[-1].context or recent[-1].prompt if recent else 0
