"""Warnings, denials and stops: holding them, and getting word to whoever is not listening."""

from __future__ import annotations

from orstrum.core import enforcement, halts
from orstrum.core.ceilings import SESSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event, Verdict
    from orstrum.core.model.call import Finding
    from orstrum.core.model.policy import Policy
    from orstrum.core.shapes import Objection
    from orstrum.core.state import Session, State

# The user may ask what happened before they `allow` it. After that, they have moved on.
PROMPTS_REMEMBERED = 2


def warn(session: Session, event: Event, finding: Finding, verdict: Verdict) -> None:
    """Its text may quote evidence, so what has to wait for a listener is its reason."""
    verdict.add(finding)
    reason = finding.reason.removeprefix("Orstrum: ")
    if event.deaf:
        session.mail[finding.kind] = f"Orstrum ({finding.kind}): {reason}"
    elif event.agent and event.host.hides_subagents and finding.kind != "ceiling":
        notice = f"Orstrum warned a subagent ({finding.kind}): {reason}"
        session.notices += [] if notice in session.notices else [notice]


def make(state: State, event: Event, finding: Finding, verdict: Verdict, subject: str = "") -> None:
    """Deny or stop, and remember it for `allow`, for `status` and for a subagent's parent."""
    session, note = state.session, verdict.add(finding)
    figures = {name: each for name, each in finding.figures.items() if isinstance(each, int)}
    note.ceiling, note.total = figures.get("ceiling"), figures.get("spent")
    if finding.action == "ask" or figures.get("held"):
        return
    objection: Objection = {
        "key": finding.key,
        "reason": finding.reason,
        "agent": event.agent,
        "subject": subject,
        "ceiling": figures.get("ceiling", 0),
        "estimate": figures.get("estimate", 0),
        "prompts": session.prompts,
    }
    session.latest = objection
    if finding.action != "stop":
        return
    if finding.key == SESSION or not event.agent:
        session.stopped = objection
    if event.agent:  # the host tells the parent only that it has completed
        tell_parent(session, event.agent, finding.reason)


def tell_parent(session: Session, agent: str, reason: str) -> None:
    session.mail[agent] = f"Subagent {agent} did not finish, so its work may be partial. {reason}"


def held(policy: Policy, state: State, event: Event) -> Finding | None:
    """A stop that still stands."""
    return enforcement.held_stop(policy, state, event) or halts.held(state, event)


def hear_user(session: Session) -> None:
    """A prompt ends every stop but a ceiling's."""
    if session.stopped and session.stopped["key"] != SESSION:
        session.stopped = None
    if session.latest and session.prompts - session.latest["prompts"] > PROMPTS_REMEMBERED:
        session.latest = None


def note_family(session: Session, event: Event) -> None:
    """Remember which subagents were started by another, for as long as that one runs."""
    if event.kind == "agent_end":
        session.parents = {k: v for k, v in session.parents.items() if v != event.agent}
    elif event.agent:
        for call in event.calls:
            if call.kind == "agent" and call.subagent:
                session.parents[call.subagent] = event.agent


def deliver_mail(session: Session, event: Event, verdict: Verdict) -> None:
    for name in list(session.mail):
        if session.parents.get(name, "") == event.agent or event.by_user:
            verdict.for_agent.append(session.mail.pop(name))
