"""What happens at a session's or a subagent's ceiling: the stops, the denials and their words."""

from __future__ import annotations

from orstrum.core import ceilings, spending
from orstrum.core.ceilings import SESSION, SUBAGENT, TOOL
from orstrum.core.model.call import Finding
from orstrum.core.model.text import dollars

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event
    from orstrum.core.model.call import Action
    from orstrum.core.model.policy import Policy
    from orstrum.core.shapes import Allowance
    from orstrum.core.state import State


def check_request(state: State, event: Event, allowances: list[Allowance]) -> Finding | None:
    """Stop an agent whose next request does not fit, or recall a subagent before that."""
    for allowance in allowances:
        if not ceilings.fits(allowance):
            whom = "this session" if allowance["key"] == SESSION else "this subagent"
            return finding(state, event, "stop", allowance, f"stopped {whom}")
    for allowance in allowances:
        if allowance["key"] == SUBAGENT:
            told, state.agent.recalled = state.agent.recalled, not ceilings.fits(allowance, 2)
            if state.agent.recalled and not told:
                return _recall(allowance)
    return None


def held_stop(policy: Policy, state: State, event: Event) -> Finding | None:
    """The session's stop, until there is room again for the request that it prevented."""
    session = state.session
    stopped = session.stopped
    if stopped is None or stopped["key"] != SESSION:
        return None
    lifted = spending.raised(policy, session)
    text = f"{stopped['reason']} {_way_on(event, SESSION)}"
    if event.by_user and not lifted:
        # Other agents may have been killed, the context compacted or the model changed.
        allowance = spending.allowances(policy, state, event)[0]
        if stopped["agent"]:
            allowance["estimate"] = max(allowance["estimate"], stopped["estimate"])
        lifted = ceilings.fits(allowance)
        text = finding(state, event, "stop", allowance, "stopped this session").text
    if lifted:
        session.stopped = None
        return None
    limit = spending.ceiling(policy, session, SESSION)
    figures: dict[str, object] = {"held": True, "ceiling": limit}
    return Finding("ceiling", "stop", text, reason=stopped["reason"], key=SESSION, figures=figures)


def finding(state: State, event: Event, action: Action, allowance: Allowance, did: str) -> Finding:
    key = allowance["key"]
    figures = f"{dollars(allowance['spent'])} of {dollars(allowance['ceiling'])} is spent"
    if allowance["reserved"] and key == TOOL:
        figures += f", retries weigh {dollars(allowance['reserved'])} more"
    elif allowance["reserved"]:
        figures += f", {dollars(allowance['reserved'])} is reserved for other requests"
    if allowance["estimate"]:
        figures += f", and the next would cost about {dollars(allowance['estimate'])}"
    reason = f"Orstrum {did} at {key}: {figures}."
    if state.session.billing == "plan":
        reason += " These are API prices; the ceiling binds a subscription too."
    text = f"{reason} {_way_on(event, key)}"
    call_id = event.calls[-1].id if event.calls else ""
    return Finding(
        "ceiling", action, text, reason=reason, key=key, figures=dict(allowance), call_id=call_id
    )


def _way_on(event: Event, key: str) -> str:
    allow = f"{event.host.command} allow 5 adds $5."
    return f"Other tools still work; for the user, {allow}" if key == TOOL else f"To go on, {allow}"


def _recall(allowance: Allowance) -> Finding:
    text = (
        f"Orstrum: this subagent has spent {dollars(allowance['spent'])} of"
        f" {dollars(allowance['ceiling'])} ({SUBAGENT}), and only one more request fits."
        " Report back now with what you have found and what is left."
    )
    return Finding("ceiling", "warn", text, reason=text, key=SUBAGENT, figures=dict(allowance))
