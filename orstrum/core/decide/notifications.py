"""Which decisions are worth telling a user who is not watching."""

from collections.abc import Iterator

from msgspec import Struct

from orstrum.core import outbox, runs
from orstrum.core.decide import questions
from orstrum.core.model.audit import AuditType
from orstrum.core.model.event import Event, TurnEnd
from orstrum.core.model.notification import Notification, NotificationType
from orstrum.core.model.verdict import Action, Finding, Verdict
from orstrum.core.model.window import Mode
from orstrum.core.state import State
from orstrum.core.usage import announce, line, modes, pause

WOKEN = "Orstrum has woken this session, since its window has reopened."
REFUSED = "The provider has refused a request."


class _News(Struct, frozen=True):
    type: NotificationType
    message: str
    cause: str = ""  # the same for each session that meets the same limit


def add(state: State, event: Event, verdict: Verdict) -> None:
    if isinstance(event.kind, TurnEnd) and event.kind.rate_limited:
        _add_for_refusal(state, event, verdict)
    for news in _news(state, event, verdict):
        is_sent = _send(state, news, verdict)
        if is_sent and event.gated and news.type in (NotificationType.STOP, NotificationType.PAUSE):
            outbox.raise_alert(state.session.outbox, news.message)
    outbox.deliver_alert(state.session.outbox, event, verdict)


def _send(state: State, news: _News, verdict: Verdict) -> bool:
    """Return False where the session's run has sent this already."""
    if not runs.take_news(state.session.run, f"{news.type} {news.cause}"):
        return False
    notification = Notification(news.type, state.session_id, state.project, news.message)
    verdict.notifications.append(notification)
    return True


def _add_for_refusal(state: State, event: Event, verdict: Verdict) -> None:
    """A refusal ends the turn before any line can announce the pause that it brings."""
    usage = state.usage
    is_known = usage.agent.told == Mode.PAUSE or state.now < usage.session.refusal_sent_until
    if is_known or event.agent or state.session.life.off:
        return
    inputs = questions.mode_inputs(state)
    decision = modes.choose(state.policy, inputs)
    if decision.mode != Mode.PAUSE:
        return
    pause.note_refusal_sent(usage, decision, state.now)
    notice = announce.pause_notice(state.policy, usage, event, decision, inputs)
    cause = line.budget_line(decision)
    _send(state, _News(NotificationType.PAUSE, f"{REFUSED} {notice}", cause), verdict)


def _news(state: State, event: Event, verdict: Verdict) -> Iterator[_News]:
    for each in verdict.audit:
        if each.type == AuditType.WAKE:
            yield _News(NotificationType.WAKE, WOKEN)
        if each.type != AuditType.MODE or event.agent or each.inputs.get("repeated"):
            continue
        is_change = each.inputs["was"] != each.decision
        # A session's start only restates the mode. Any other repeated pause is a new window's.
        if each.decision == Mode.PAUSE and (is_change or not event.origin):
            if state.now >= state.session.usage.refusal_sent_until:
                yield _News(NotificationType.PAUSE, " ".join(verdict.for_user), each.reason)
        elif each.decision == Mode.WRAP_UP and is_change:
            yield _News(NotificationType.WRAP_UP, each.reason, str(each.inputs["key"]))
    for finding in verdict.findings:
        if finding.action == Action.STOP and not finding.held:
            # Unlike its text, a finding's reason quotes no prompt, command or output.
            yield _News(NotificationType.STOP, finding.stop_sentence, _cause(finding))


def _cause(stop: Finding) -> str:
    """A ceiling that has been raised, or has begun a new period, is another cause."""
    if stop.allowance is None:
        return stop.key
    return f"{stop.key} {stop.allowance.ceiling} {stop.allowance.period}"
