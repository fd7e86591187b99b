"""Warn of a context that has grown too large, and of a tool's output that would make it so."""

from __future__ import annotations

from orstrum.core.calls import Finding
from orstrum.core.text import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.calls import Call
    from orstrum.core.model.policy import Bloat

# A context hovers as the host drops old thinking, so a small dip does not count as shrinking.
_SHRUNK_SHARE = 0.9


def output(memory: dict[str, object], call: Call, rules: Bloat) -> Finding | None:
    """`memory` lasts for the session. Output that the host cut cost little: that is told once."""
    limit_kb = rules.tool_output_kb
    if call.size <= limit_kb * 1024 or (call.cut and "cut_output" in memory):
        return None
    if call.cut:
        memory["cut_output"] = True
    size_kb = -(-call.size // 1024)
    evidence = f"{size_kb:,} KB of output, over the limit of {limit_kb:,} KB"
    return Finding(
        "output_bloat",
        "warn",
        f"`{plain(call.command or call.tool, 60)}` gave {evidence}"
        f"{', and most of it was cut' if call.cut else ''}. "
        "Ask for less, or send it to a file and search that.",
        reason=f"one call gave {evidence}",
        key="bloat.tool_output_kb",
        figures={"bytes": call.size, "limit_kb": limit_kb},
        call_id=call.id,
    )


def context(memory: dict[str, object], tokens: int, rules: Bloat) -> Finding | None:
    """`memory` is one agent's own. A count of zero means that the size is not known."""
    limit = rules.context_tokens
    if 0 < tokens <= limit * _SHRUNK_SHARE:
        memory.pop("large_context", None)
    if tokens <= limit or "large_context" in memory:
        return None
    memory["large_context"] = True
    evidence = f"context holds {tokens:,} tokens, over the limit of {limit:,}"
    return Finding(
        "context_bloat",
        "warn",
        f"The {evidence}, and every request pays for them again. "
        "At the next natural break, compact it or go on in a fresh session.",
        reason=f"the {evidence}",
        key="bloat.context_tokens",
        figures={"tokens": tokens, "limit_tokens": limit},
    )
