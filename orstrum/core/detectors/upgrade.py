"""The detectors' memory of a session that was running under release 0.2.0, in today's types."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from orstrum.core.detectors.bloat import ContextMemory, OutputMemory
from orstrum.core.detectors.loops.memory import Denial, FailedEdits, Grounds, LoopMemory, Rule


def loop_memory(stored: Mapping[str, Any]) -> LoopMemory:
    """From an agent's `loops`.

    Calls and files have the fingerprints that they had, so what is counted by them carries over.
    Outputs and errors are now read differently, so their counts start again.
    """
    misses = stored.get("misses", {})
    return LoopMemory(
        retries=dict(stored.get("retries", {})),
        started_job="job" in stored,
        failed_edits={file: FailedEdits(count) for file, count in misses.items()},
        denial=_denial(stored["denial"]) if "denial" in stored else None,
    )


def context_memory(stored: Mapping[str, Any]) -> ContextMemory:
    """From an agent's `bloat`."""
    return ContextMemory(warned_of_large_context="large_context" in stored)


def output_memory(stored: Mapping[str, Any]) -> OutputMemory:
    """From a session's `bloat`."""
    return OutputMemory(warned_of_cut_output="cut_output" in stored)


def _denial(stored: Mapping[str, Any]) -> Denial | None:
    """A denial of all edits to a file lapses, since a new fix is never denied."""
    calls = {
        call: Grounds(Rule.SAME_CALL, count)
        for call, (rule, count) in stored["bars"].items()
        if rule == Rule.SAME_CALL.value
    }
    return Denial(stored["at"], calls, stored["denials"]) if calls else None
