"""The parts of a reply that several hosts have in common."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.events import Event, Verdict
    from orstrum.hosts.contract import Json

END_TURN = "Make no more calls: report where the work stands, and end your turn now."


def refuses_prompt(event: Event, verdict: Verdict) -> bool:
    return event.kind in ("prompt", "command") and bool(verdict.action)


def objection(event: Event, verdict: Verdict) -> str:
    """A denial or a stop, in words for an agent whose host will let it carry on."""
    goes_on = verdict.action == "stop" and event.host.requests_after_stop
    return f"{verdict.reason} {END_TURN}" if goes_on else verdict.reason


def messages(event: Event, verdict: Verdict) -> tuple[str, str]:
    """What to tell the agent, and the user. Where a step cannot be stopped, both hear the stop."""
    for_agent, for_user = verdict.for_agent, verdict.for_user
    if event.kind == "step" and verdict.action and event.host.requests_after_stop:
        for_agent, for_user = [*for_agent, objection(event, verdict)], [*for_user, verdict.reason]
    return "\n".join(for_agent), "\n".join(for_user)


def nested(event: Event, verdict: Verdict, **specific: str) -> Json:
    """The shape that hosts took over from Claude Code, with the event's own fields inside."""
    for_agent, for_user = messages(event, verdict)
    answer: Json = {"systemMessage": for_user} if for_user else {}
    if for_agent:
        specific["additionalContext"] = for_agent
    if specific:
        answer["hookSpecificOutput"] = {"hookEventName": event.name, **specific}
    return answer


def asking_or_ending(event: Event, verdict: Verdict) -> Json:
    """That shape, for a host that can put a call to the user and can end a turn."""
    refuses_call = event.kind == "gate" and verdict.action
    denial = permission(verdict.action, verdict.reason) if refuses_call else {}
    answer = nested(event, verdict, **denial)
    return answer | ended(verdict) if verdict.action == "stop" else answer


def permission(action: str, reason: str) -> dict[str, str]:
    decision = "ask" if action == "ask" else "deny"
    return {"permissionDecision": decision, "permissionDecisionReason": reason}


def ended(verdict: Verdict) -> Json:
    return {"continue": False, "stopReason": verdict.reason}
