"""When to ask the host's own program for the account's usage."""

from collections.abc import Mapping

from orstrum.core.model.audit import AuditEvent, AuditType
from orstrum.core.model.event import Event, Start
from orstrum.core.model.policy import Policy
from orstrum.core.model.units import MINUTE
from orstrum.core.model.verdict import Verdict
from orstrum.core.model.window import Reading
from orstrum.core.usage import readings
from orstrum.core.usage.state import AccountUsage


def ask_if_due(
    policy: Policy, account: AccountUsage, event: Event, now: float, verdict: Verdict
) -> None:
    minutes = policy.usage.refresh_minutes
    if not (minutes and event.can_refresh):
        return
    if abs(now - account.refreshed_at) >= minutes * MINUTE:
        account.refreshed_at = now
        verdict.refresh_usage = True
    elif isinstance(event.kind, Start):
        reason = "The host was asked for its usage recently enough."
        inputs = {"key": "usage.refresh_minutes"}
        skip = AuditEvent(
            AuditType.SKIP, "refresh", reason, inputs, measured_at=account.refreshed_at
        )
        verdict.audit.append(skip)


def take_answer(
    account: AccountUsage, answer: Mapping[str, Reading], error: str, now: float
) -> None:
    account.refresh_error = error
    for window, reading in answer.items():
        readings.offer(account, window, reading, now)
