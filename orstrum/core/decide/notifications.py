"""Which decisions are worth telling a user who is not watching."""

from collections.abc import Iterator

from orstrum.core import outbox
from orstrum.core.model.audit import AuditType
from orstrum.core.model.event import Event, Wake
from orstrum.core.model.notification import Notification, NotificationType
from orstrum.core.model.verdict import Action, Verdict
from orstrum.core.model.window import Mode
from orstrum.core.state import State

WOKEN = "Orstrum has woken this session, since its window has reopened."


def add(state: State, event: Event, verdict: Verdict) -> None:
    for type, message in _news(state, event, verdict):
        verdict.notifications.append(Notification(type, state.session_id, state.project, message))
        if event.gated and type in (NotificationType.STOP, NotificationType.PAUSE):
            outbox.raise_alert(state.session.outbox, message)
    outbox.deliver_alert(state.session.outbox, event, verdict)


def _news(state: State, event: Event, verdict: Verdict) -> Iterator[tuple[NotificationType, str]]:
    if isinstance(event.kind, Wake) and not verdict.action and state.agent.usage.told != Mode.PAUSE:
        yield NotificationType.WAKE, WOKEN
    for each in verdict.audit:
        if each.type != AuditType.MODE or event.agent:
            continue
        is_change = each.inputs["was"] != each.decision
        # A session's start only restates the mode. Any other repeated pause is a new window's.
        if each.decision == Mode.PAUSE and (is_change or not event.origin):
            yield NotificationType.PAUSE, " ".join(verdict.for_user)
        elif each.decision == Mode.WRAP_UP and is_change:
            yield NotificationType.WRAP_UP, each.reason
    for finding in verdict.findings:
        if finding.action == Action.STOP and not finding.held:
            # Unlike its text, a finding's reason quotes no prompt, command or output.
            yield NotificationType.STOP, finding.stop_sentence
