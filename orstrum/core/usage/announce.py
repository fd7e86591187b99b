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
) -> None:
    """Send the line, if it is due."""
    decision = modes.choose(policy, inputs)
    if not (usage.agent.has_lost_line or _is_due(usage, event, decision, inputs.now)):
        return
    text = line.budget_line(decision, unmetered=unmetered)
    verdict.audit.append(_for_audit(text, decision, inputs, usage.agent.told, unmetered=unmetered))
    usage.agent.told = decision.mode
    usage.agent.has_lost_line = False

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


def restore_told(usage: Usage, told: Mode | None) -> None:
    """The line has gone to a second terminal, and the agent in the first has yet to hear it."""
    usage.agent.told = told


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
