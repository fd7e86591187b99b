"""The parts of a reply that several hosts have in common."""

from msgspec import Struct

from orstrum.core.model.event import (
    BeforeCall,
    Command,
    Event,
    Prompt,
    Step,
)
from orstrum.core.model.verdict import Action, Verdict
from orstrum.hosts.contract import Json

END_TURN = (
    "Make no more calls, except one that hands back or ends your task: report where the work"
    " stands, and end your turn now."
)


class Messages(Struct, frozen=True):
    for_agent: str
    for_user: str


def refuses_prompt(event: Event, verdict: Verdict) -> bool:
    return isinstance(event.kind, Prompt | Command) and bool(verdict.action)


def refuses_call(event: Event, verdict: Verdict) -> bool:
    return isinstance(event.kind, BeforeCall) and bool(verdict.action)


def objection(event: Event, verdict: Verdict) -> str:
    """The words of a denial or a stop. An agent that its host lets carry on is asked to end."""
    if verdict.action == Action.STOP and event.host.requests_after_stop:
        return f"{verdict.reason} {END_TURN}"
    return verdict.reason


def messages(event: Event, verdict: Verdict) -> Messages:
    """What to tell the agent and the user. Where a step cannot be stopped, both hear the stop."""
    for_agent = list(verdict.for_agent)
    for_user = list(verdict.for_user)
    if isinstance(event.kind, Step) and verdict.action and event.host.requests_after_stop:
        for_agent.append(objection(event, verdict))
        for_user.append(verdict.reason)
    return Messages("\n".join(for_agent), "\n".join(for_user))


def relayed(verdict: Verdict, already_told: str) -> list[str]:
    """Requests that the agent pass on the user's notices, for a host that would not show them."""
    return [f"Tell the user: {each}" for each in verdict.for_user if each not in already_told]


def nested(event: Event, verdict: Verdict, **specific: str) -> Json:
    """The shape that hosts took over from Claude Code, with the event's own fields inside."""
    told = messages(event, verdict)
    answer: Json = {}
    if told.for_user:
        answer["systemMessage"] = told.for_user
    if told.for_agent:
        specific["additionalContext"] = told.for_agent
    if specific:
        answer["hookSpecificOutput"] = {"hookEventName": event.name, **specific}
    return answer


def asking_or_ending(event: Event, verdict: Verdict) -> Json:
    """The nested shape, for a host that can put a call to the user and can end a turn."""
    denial = {}
    if refuses_call(event, verdict):
        denial = permission(verdict.action, verdict.reason)
    answer = nested(event, verdict, **denial)
    if verdict.action == Action.STOP:
        answer |= ended(verdict)
    return answer


def permission(action: Action | None, reason: str) -> dict[str, str]:
    decision = "ask" if action == Action.ASK else "deny"
    return {"permissionDecision": decision, "permissionDecisionReason": reason}


def ended(verdict: Verdict) -> Json:
    return {"continue": False, "stopReason": verdict.reason}
