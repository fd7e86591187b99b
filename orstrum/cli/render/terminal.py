"""Styled output through rich, which is slow to load and so stands apart from `output`."""

from rich.console import Console, ConsoleOptions, ConsoleRenderable, RenderHook, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text


def console() -> Console:
    """Markup is off, since names from users and hosts are printed. Style with `rich.text.Text`."""
    made = Console(markup=False, emoji=False, highlight=False)
    made.push_render_hook(_TrimLines())
    return made


class _TrimLines(RenderHook):
    """rich pads lines with spaces, which wrap into blank lines when a host shows them narrower."""

    def process_renderables(self, renderables: list[ConsoleRenderable]) -> list[ConsoleRenderable]:
        return [_Trimmed(each) if isinstance(each, Table | Text) else each for each in renderables]


class _Trimmed:
    def __init__(self, content: ConsoleRenderable) -> None:
        self._content = content

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in Segment.split_lines(console.render(self._content, options)):
            text = Text.assemble(*((each.text, each.style or "") for each in line))
            text.rstrip()
            yield from text.render(console, end="\n")
