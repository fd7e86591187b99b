"""`orstrum allow`, `off`, `on` and `reload`."""

import re

import click

from orstrum import hosts
from orstrum.cli import session_choice
from orstrum.core.model.text import plain
from orstrum.core.model.units import nanos
from orstrum.engine import overrides
from orstrum.queries import status
from orstrum.store import database
from orstrum.store.sessions import SessionRecord


def usd(value: str) -> float:
    """An amount as people type it: 5, 2.50 or $5."""
    figure = value.strip().strip("$")
    if not re.fullmatch(r"\d{0,6}(\.\d{0,4})?", figure) or not figure.strip("0."):
        raise ValueError("give dollars from 0.0001 to under a million, such as 5 or 2.50")
    return float(figure)


@click.command()
@click.argument("amount", type=usd, required=False)
@session_choice.session_option
def allow(amount: float | None, session: str | None) -> None:
    """Lift the latest stop or denial, or add dollars to a ceiling.

    After a stop at a ceiling, give the AMOUNT to add, as in: orstrum allow 5. It is in dollars, or
    in points for a share of the plan's week. A denial in a loop or out of scope needs no amount.
    """
    session = session_choice.target(session, _awaits_allow, any_of_one_stop=True)
    done = overrides.allow(session, None if amount is None else nanos(amount))
    click.echo(f"Session {plain(session)}: {done}")


def _awaits_allow(stored: SessionRecord) -> bool:
    """A program that has ended cannot go on. Only a period's ceiling is left for its next run."""
    with database.connect() as db:
        if status.stop_is_over(db, stored):
            return False
    block = stored.state.stops.current or stored.state.stops.latest
    if block and block.key == "policy":  # only an edit ends that
        return False
    if block and stored.state.life.ended and not hosts.events(stored.host).TRAITS.has_prompt:
        return bool(block.allowance and block.allowance.period)
    return block is not None


@click.command()
@session_choice.session_option
def off(session: str | None) -> None:
    """Suspend a session's modes and detectors. Ceilings stay."""
    click.echo(overrides.switch(session_choice.target(session), off=True))


@click.command()
@session_choice.session_option
def on(session: str | None) -> None:
    """Restore a session's modes and detectors."""
    session = session_choice.target(
        session, lambda stored: stored.state.life.off and not stored.state.life.ended
    )
    click.echo(overrides.switch(session, off=False))


@click.command()
@session_choice.session_option
def reload(session: str | None) -> None:
    """Apply an edited policy to a running session."""
    click.echo(overrides.reload(session_choice.target(session)))
