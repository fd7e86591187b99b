"""Messages that must wait, because whoever they are for is not listening."""

from msgspec import Struct, field

from orstrum.core.model.event import Event, Prompt
from orstrum.core.model.verdict import Finding, Verdict


class Letter(Struct, frozen=True, omit_defaults=True):
    text: str
    about: str = ""  # the subagent whose parent should get it; otherwise it is for the main agent


class Outbox(Struct, omit_defaults=True):
    notices: list[str] = field(default_factory=list)  # for the user
    alert: str = ""  # for the host's own notifications
    letters: list[Letter] = field(default_factory=list)  # for agents
    parents: dict[str, str] = field(default_factory=dict)  # of subagents that another one started


def notify(outbox: Outbox, *notices: str | None) -> None:
    """Tell the user at the next chance."""
    for notice in notices:
        if notice and notice not in outbox.notices:
            outbox.notices.append(notice)


def withdraw(outbox: Outbox, opening: str) -> None:
    """Drop the waiting notices that begin with these words, since they are no longer true."""
    outbox.notices = [notice for notice in outbox.notices if not notice.startswith(opening)]


def warn(outbox: Outbox, event: Event, finding: Finding, verdict: Verdict) -> None:
    """Give a warning now, and keep it for whoever cannot hear this reply.

    The warning's text may quote evidence, so what is kept is its reason.
    """
    verdict.add(finding)
    reason = finding.reason.removeprefix("Orstrum: ")
    if not event.can_message:
        _post(outbox, Letter(f"Orstrum ({finding.kind}): {reason}"))
    elif event.agent and event.host.hides_subagents and finding.kind != "ceiling":
        notify(outbox, f"Orstrum warned a subagent ({finding.kind}): {reason}")


def tell_parent(outbox: Outbox, subagent: str, reason: str) -> None:
    """The host tells a stopped subagent's parent only that it has completed."""
    text = f"Subagent {subagent} did not finish, so its work may be partial. {reason}"
    outbox.letters = [letter for letter in outbox.letters if letter.about != subagent]
    _post(outbox, Letter(text, subagent))


def keep_notification(outbox: Outbox, prompt: Prompt) -> None:
    """The host discards a notification that is refused."""
    if prompt.task_output:
        text = (
            f"While the session was stopped, background task {prompt.task} ended."
            f" Its output is in {prompt.task_output}"
        )
        _post(outbox, Letter(text))


def note_subagents(outbox: Outbox, event: Event) -> None:
    """Remember the subagents that another subagent has started."""
    for call in event.calls:
        if event.agent and call.kind == "agent" and call.subagent:
            outbox.parents[call.subagent] = event.agent


def end_agent(outbox: Outbox, agent: str) -> None:
    """From now on the main agent gets the letters about this agent's subagents."""
    outbox.parents = {child: each for child, each in outbox.parents.items() if each != agent}


def deliver_letters(outbox: Outbox, event: Event, verdict: Verdict) -> None:
    for letter in list(outbox.letters):
        if event.by_user or outbox.parents.get(letter.about, "") == event.agent:
            outbox.letters.remove(letter)
            verdict.for_agent.append(letter.text)


def deliver_notices(outbox: Outbox, verdict: Verdict) -> None:
    verdict.for_user += outbox.notices
    outbox.notices = []


def raise_alert(outbox: Outbox, message: str) -> None:
    outbox.alert = message


def deliver_alert(outbox: Outbox, event: Event, verdict: Verdict) -> None:
    """Pass the alert on with the first reply that can raise it. A user who speaks needs none."""
    if event.can_alert and not verdict.wait:
        verdict.alert = outbox.alert
        outbox.alert = ""
    elif event.by_user:
        outbox.alert = ""


def _post(outbox: Outbox, letter: Letter) -> None:
    if letter not in outbox.letters:
        outbox.letters.append(letter)
