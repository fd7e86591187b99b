"""From signs of a loop to one warning, then to denials, then to the end of the turn."""

from __future__ import annotations

from orstrum.core.detectors.fingerprints import keep
from orstrum.core.detectors.loops import messages
from orstrum.core.detectors.loops.rules import forget

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.calls import Finding
    from orstrum.core.detectors.fingerprints import Memory
    from orstrum.core.detectors.loops.rules import Sign
    from orstrum.core.detectors.loops.step import Step
    from orstrum.core.model.policy import Loop

_DENIAL_SECONDS = 30
_DENIALS_TO_STOP = 3
_QUIET_STEPS = 15  # so many steps, looks aside, without a sign end an episode


def react(memory: Memory, step: Step, signs: list[Sign], rules: Loop, now: float) -> Finding | None:
    """Warn at the first sign of an episode. Later signs can only arm a denial."""
    _settle_denial(memory, step, now)
    episodes = _open_episodes(memory, step)
    if not signs:
        return None
    # Rules see one loop from several sides, so any mark in common makes it the same episode.
    subjects = [step.error, step.cause, *(sign.subject for sign in signs)]
    subjects = [subject for subject in subjects if subject]
    news = memory["news"]
    known = news.get("warned") or any(subject in episodes for subject in subjects)
    news["warned"] = True
    for subject in subjects:
        keep(episodes, subject, [0, _attempt(step) if step.error else ""], 8)
    if not known:
        memory["response"]["warned"] = True
        return messages.warning(step, signs[0])
    heard = not memory["response"]["warned"]  # the rest of that response cannot have ignored it
    if heard and rules.block_ignored and "stopped" not in memory:
        for sign in signs:
            if sign.bars:
                _arm(memory, step, sign, now)
    return None


def gated(memory: Memory, now: float) -> list[str]:
    denial = memory.get("denial")
    # A clock that was set back must not prolong a denial.
    if not denial or abs(now - denial["at"]) >= _DENIAL_SECONDS:
        return []
    return ["*"] if "*" in denial["tools"] else list(denial["tools"])


def deny(memory: Memory, step: Step) -> Finding | None:
    denial = memory["denial"]
    barred = _barred(denial["bars"], step)
    if not barred:
        return None
    # Different calls of one response count as one denial, since the agent has heard none yet.
    if not denial["unheard"] or step.mark in denial["unheard"]:
        denial["denials"] += 1
        denial["unheard"] = []
    denial["unheard"] = [*denial["unheard"][:9], step.mark]
    rule, count = denial["bars"][barred]
    if denial["denials"] >= _DENIALS_TO_STOP:
        return messages.stop(step, rule, count, denial["denials"])
    return messages.denial(step, rule, count, denial["denials"])


def _barred(bars: dict[str, object], step: Step) -> str:
    """The mark under which a step is denied: its own, or that of a file that it would fix."""
    files = [] if step.probes or step.reverts else step.changes
    return next((each for each in (step.mark, *files) if each in bars and step.deniable), "")


def _arm(memory: Memory, step: Step, sign: Sign, now: float) -> None:
    denial = memory.setdefault("denial", {"bars": {}, "tools": [], "denials": 0, "unheard": []})
    denial["at"] = now
    for each in sign.bars:
        keep(denial["bars"], each, [sign.rule, sign.count], 6)
    tool = step.call.tool if step.mark in sign.bars else "*"  # many tools can edit a file
    denial["tools"] = sorted({*denial["tools"], tool})


def _settle_denial(memory: Memory, step: Step, now: float) -> None:
    if not gated(memory, now):
        memory.pop("denial", None)
        return
    denial = memory["denial"]
    if not _barred(denial["bars"], step):
        denial["denials"] = 0  # they are no longer in a row
    elif denial["denials"] >= _DENIALS_TO_STOP:
        # Only a replayed turn goes on past its stop, and one stop is all there is to tell.
        memory["stopped"] = True
    if "stopped" in memory or step.changed or not step.error:
        del memory["denial"]


def _open_episodes(memory: Memory, step: Step) -> dict[str, list[object]]:
    """An episode ends when what was failing succeeds, or after a quiet spell."""
    won = "" if step.error else _attempt(step)
    episodes: dict[str, list[object]] = {}
    for subject, (quiet, attempt) in memory.get("episodes", {}).items():
        if quiet < _QUIET_STEPS and not (won and attempt == won):
            episodes[subject] = [quiet + (not step.reads), attempt]
        else:
            forget(memory, subject)
    memory["episodes"] = episodes
    return episodes


def _attempt(step: Step) -> str:
    """What a step tries: to pass a check, to edit a file, or just this call."""
    return step.check or next(iter(step.changes), step.mark)
