"""The commands of a line, with those that it hands to another shell."""

from __future__ import annotations

from orstrum.core.marks import bounded
from orstrum.core.shell import parse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from orstrum.core.shell import Command

_SHELLS = {"sh", "bash", "zsh", "dash", "eval"}


def all_commands(line: str, depth: int = 3) -> Iterator[Command]:
    echoed: list[str] = []
    for command in parse(bounded(line)):
        yield command
        if command.program in _SHELLS and depth:
            words = command.words[1:] or (echoed if command.after == "|" else [])
            script = " ".join(word for word in words if word[:1] != "-")
            yield from all_commands(f"{script}\n{command.stdin}", depth - 1)
        echoed = command.words[1:] if command.program in ("echo", "printf") else []
