"""Styled output through rich, which is slow to load and so stands apart from `output`."""

from rich.console import Console


def console() -> Console:
    """Markup is off, since names from users and hosts are printed. Style with `rich.text.Text`."""
    return Console(markup=False, emoji=False, highlight=False)
