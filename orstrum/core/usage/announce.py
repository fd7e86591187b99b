"""When the budget line is sent, and to whom."""

from collections.abc import Sequence

from msgspec import to_builtins

from orstrum.core.model.audit import AuditEvent, AuditType
from orstrum.core.model.ceiling import Allowance
from orstrum.core.model.event import Event
from orstrum.core.model.policy import Policy
from orstrum.core.model.verdict import Verdict
from orstrum.core.model.window import Billing, Mode
from orstrum.core.usage import line, modes, pause
from orstrum.core.usage.modes import ModeDecision, ModeInputs
from orstrum.core.usage.state import Usage

HOW_TO_SET_A_LIMIT = (
    "This session is billed by the token, so it has no plan limits to follow. To give it one, set"
    " budget.week_usd in .orstrum/policy.json, or run {command} start --session-usd 5."
)


def is_wrapping_up(usage: Usage, allowances: Sequence[Allowance]) -> bool:
    """Whether these ceilings have called for wrap_up, and none has been raised since."""
    return 0 < _sum_of(allowances) == usage.agent.wrapping_up_under


def remember_wrap_up(policy: Policy, usage: Usage, inputs: ModeInputs) -> None:
    called_for = [modes.ceiling_mode(policy, each, inputs) for each in inputs.allowances]
    usage.agent.wrapping_up_under = _sum_of(inputs.allowances) if Mode.WRAP_UP in called_for else 0


def announce(
    policy: Policy,
    usage: Usage,
    event: Event,
    inputs: ModeInputs,
    verdict: Verdict,
    *,
    unmetered: bool,
    other_processes: Sequence[int],
) -> None:
    """Send the line, if it is due. Each process that has the session open hears it for itself."""
    decision = modes.choose(policy, inputs)
    is_due = _is_due(usage, event, decision, inputs.now)
    if not (is_due or usage.agent.has_lost_line or event.host_pid in usage.agent.not_told_in):
        return
    text = line.budget_line(decision, unmetered=unmetered)
    note = _for_audit(text, decision, inputs, usage.agent.told, unmetered=unmetered)
    if not is_due:
        note.inputs = {**note.inputs, "repeated": True}
    verdict.audit.append(note)
    _note_told(usage, event, decision.mode, other_processes)

    if decision.mode != Mode.NORMAL:
        verdict.for_agent.append(f"{text}\n{line.instruction(decision, inputs.now, event.zone)}")
    elif not event.agent:
        verdict.for_agent.append(text)
    if event.agent:
        return
    usage.session.awaits_reading = decision.window is None
    verdict.for_user.append(text)
    if decision.mode == Mode.PAUSE:
        verdict.for_user.append(pause_notice(policy, usage, event, decision, inputs))


def pause_notice(
    policy: Policy, usage: Usage, event: Event, decision: ModeDecision, inputs: ModeInputs
) -> str:
    """When the pause ends, and whether work will restart by itself then."""
    ends_at = pause.ends_at(decision, inputs.now)
    bar = pause.bar_to_waking(policy, ends_at, inputs.deadline, event.zone)
    if pause.is_waived(usage, event):
        bar = "you have taken over in this pause"
    return line.pause_notice(decision, policy, event.host, inputs.now, event.zone, bar)


def forget_mode(usage: Usage) -> None:
    """Have the line sent again at the next chance."""
    usage.agent.told = None


def note_compaction(usage: Usage) -> None:
    """Have the line repeated at the next chance, which is no change of mode."""
    usage.agent.has_lost_line = True


def suggest_a_limit(usage: Usage, event: Event, inputs: ModeInputs, verdict: Verdict) -> None:
    """Tell an API-billed user who has set no limit, once, how to set one."""
    if usage.session.billing != Billing.API or usage.account.told_of_limits or event.agent:
        return
    if not (inputs.weeks or inputs.five_hours or inputs.allowances):
        usage.account.told_of_limits = True
        verdict.for_user.append(HOW_TO_SET_A_LIMIT.format(command=event.host.command))


def _note_told(usage: Usage, event: Event, mode: Mode, others: Sequence[int]) -> None:
    agent = usage.agent
    if event.host_pid in agent.not_told_in:
        agent.not_told_in.remove(event.host_pid)
        if not pause.is_waived(usage, event):
            agent.pause_steps = 0  # its grace begins now
    if mode != agent.told and not event.agent:
        agent.not_told_in = list(others)
    agent.told = mode
    agent.has_lost_line = False


def _is_due(usage: Usage, event: Event, decision: ModeDecision, now: float) -> bool:
    if event.agent:
        return decision.mode != (usage.agent.told or Mode.NORMAL)
    if decision.mode != usage.agent.told:
        return True
    if event.origin or pause.has_passed(usage, event, now):
        return True
    return usage.session.awaits_reading and decision.window is not None


def _for_audit(
    text: str, decision: ModeDecision, inputs: ModeInputs, was: Mode | None, *, unmetered: bool
) -> AuditEvent:
    figures = {"key": decision.key, "was": was, **to_builtins(inputs)}
    if unmetered:
        figures["unmetered"] = True
    event = AuditEvent(AuditType.MODE, decision.mode, text, figures)
    if decision.window:
        event.measured_at = decision.window.at
    if decision.ceiling and not decision.ceiling.key.in_points:
        event.total = None if unmetered else decision.ceiling.spent
        event.ceiling = decision.ceiling.ceiling
    return event


def _sum_of(allowances: Sequence[Allowance]) -> int:
    return sum(allowance.ceiling for allowance in allowances)
