"""Figures and foreign text, as every message shows them."""

from __future__ import annotations

NANOS_PER_USD = 10**9


def nanos(usd: float) -> int:
    """Money is summed in whole billionths of a dollar, so that no sum drifts."""
    return round(usd * NANOS_PER_USD)


def to_usd(amount: int) -> float:
    return amount / NANOS_PER_USD


def dollars(amount: int) -> str:
    places = 4 if 0 < amount < NANOS_PER_USD // 100 else 2
    return f"${to_usd(amount):,.{places}f}"


def plain(text: str, limit: int = 80) -> str:
    """Make someone else's text one short line in which no control character takes effect."""
    line = " ".join(text[: limit * 4].split())
    if len(line) > limit:
        line = line[: limit - 1] + "…"
    return "".join(character if character.isprintable() else "?" for character in line)
