"""Notice an agent going round in circles: warn once, and deny what ignores the warning.

`memory` is one agent's own. It starts empty, holds only marks and counts, and survives JSON.
Most steps are healthy, so what only a failure or a loop needs is imported when one occurs.
"""

from __future__ import annotations

from orstrum.core.detectors.fingerprints import RESPONSE_CALLS, call_mark, keep
from orstrum.core.detectors.loops import rules as loop_rules
from orstrum.core.detectors.loops.step import Step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.calls import Call, Finding
    from orstrum.core.detectors.fingerprints import Memory
    from orstrum.core.model.policy import Loop


def observe(memory: Memory, call: Call, rules: Loop, now: float) -> Finding | None:
    """Judge a call that has run. Pass every call in order, with one `now` for a whole response."""
    if "denial" in memory:
        memory["denial"]["unheard"] = []
    if call.refused:
        return None
    if call.kind == "note" and call.tool.lower().startswith("ask"):
        memory.clear()  # the user's answer to a question restarts the counts, as a prompt does
    step = Step(call, memory)
    step.read_outcome()
    _count_retries(memory, step)
    signs = [] if call.kind in ("note", "handback") else loop_rules.signs(memory, step, rules, now)
    if not (signs or memory.get("episodes") or "denial" in memory):
        return None
    from orstrum.core.detectors.loops import escalation

    return escalation.react(memory, step, signs, rules, now)


def check(memory: Memory, call: Call, rules: Loop, now: float) -> Finding | None:
    """Judge a call that is about to run."""
    memory.pop("response", None)  # the last one is over, even if a recording's clock stood still
    if not (rules.block_ignored and gated(memory, now)):
        return None
    from orstrum.core.detectors.loops import escalation

    return escalation.deny(memory, Step(call, memory))


def gated(memory: Memory, now: float) -> list[str]:
    """The tools that `check` could deny now, or `["*"]` for any."""
    if "denial" not in memory:
        return []
    from orstrum.core.detectors.loops import escalation

    return escalation.gated(memory, now)


def lift(memory: Memory) -> bool:
    """End a denial on the user's word, which restarts the counts as a prompt does."""
    if "denial" not in memory:
        return False
    memory.clear()
    return True


def retries(memory: Memory, call: Call) -> int:
    """How often this same call has failed since it last succeeded. Ask before `observe`."""
    counts: dict[str, int] = memory.get("retries", {})
    return counts.get(call_mark(call), 0) if counts else 0


def _count_retries(memory: Memory, step: Step) -> None:
    counts = memory.setdefault("retries", {})
    earlier = counts.pop(step.mark, 0)
    if step.call.failed:
        keep(counts, step.mark, earlier + 1, RESPONSE_CALLS)
