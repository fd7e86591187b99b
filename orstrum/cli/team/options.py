"""The values that `orstrum team` takes, as people type them."""

import re
from decimal import Decimal

import click

from orstrum.core.model.units import NANOS_PER_USD
from orstrum.team import projects

MAX_USD = 10**7
MAX_NAME_CHARACTERS = 200
_DOLLARS = re.compile(r"\$?(\d*|\d+(,\d{3})+)(\.\d*)?", re.ASCII)


def usd(text: str) -> int:
    """Dollars as people type them: 50, 12.50, $50 or 1,000. A budget of 0 stops all work."""
    text = text.strip()
    if _DOLLARS.fullmatch(text) and text.strip("$."):
        amount = Decimal(text.removeprefix("$").replace(",", ""))
        if amount <= MAX_USD:
            return int(amount * NANOS_PER_USD)
    raise ValueError(f"give dollars from 0 to {MAX_USD:,}, such as 50 or 12.50")


def name(text: str) -> str:
    if not (text.strip() and text.isprintable() and len(text) <= MAX_NAME_CHARACTERS):
        raise ValueError(f"give one line of at most {MAX_NAME_CHARACTERS} characters")
    return text.strip()


def project_name(text: str) -> str:
    return name(projects.from_option(text))


project = click.option(
    "--project",
    type=project_name,
    metavar="NAME",
    help="A git remote, or the end of one: acme/shop.",
)
member = click.option("--member", type=name, metavar="NAME", help="A person or a fleet.")
