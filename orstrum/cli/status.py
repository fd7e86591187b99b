"""`orstrum status`."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Any

import click
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from orstrum import colours
from orstrum.cli import session_choice, time_options
from orstrum.cli.render import glances, output, terminal
from orstrum.core.model.ceiling import Allowance, CeilingKey
from orstrum.core.model.text import clock, dollars, plain
from orstrum.core.model.units import FIVE_HOURS, WEEK, nanos, to_usd
from orstrum.core.model.window import Mode, Source, Window
from orstrum.core.usage import line
from orstrum.core.usage.windows import forecast
from orstrum.errors import OrstrumError
from orstrum.invocation import Invocation
from orstrum.queries import overview
from orstrum.queries import status as query
from orstrum.store import database, sessions

STOPPED, WINDING_DOWN = 4, 3
BAR_WIDTH = 20
WATCH_SECONDS = 2


@click.command()
@session_choice.session_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--check", is_flag=True, help="Exit 4 after a stop, 3 in wrap_up or pause, else 0.")
@click.option("--all", "every", is_flag=True, help="List the live and recent sessions.")
@click.option("--watch", is_flag=True, help="Keep that list, and the bars, on screen.")
@session_choice.with_incidents
def status(session: str | None, as_json: bool, check: bool, every: bool, watch: bool) -> None:
    """Show the mode, the usage windows, the ceilings and the policy."""
    if watch and (as_json or check):
        raise click.UsageError("--watch is for a screen, and cannot go with --json or --check.")
    if every and not watch and (session or check):
        raise click.UsageError("--session and --check are about one session. Leave out --all.")
    if watch:
        _watch(session)
    elif every:
        _list(as_json)
    else:
        _of_one(session, as_json, check)


def _list(as_json: bool) -> None:
    with database.connect() as db:
        found = overview.of_all(db, Invocation.current())
    if as_json:
        output.print_json({"sessions": [glances.as_json(each) for each in found]})
    else:
        console = terminal.console()
        console.print(glances.table(found, console.width))


def _watch(session: str | None) -> None:
    if session_choice.prompt_event():
        raise OrstrumError("--watch needs a terminal of its own. Here, use status --all.")
    console = terminal.console()
    with suppress(KeyboardInterrupt):
        if not console.is_terminal:
            while True:
                console.print(_screen(session, console), "")
                time.sleep(WATCH_SECONDS)
        with Live(
            _screen(session, console), console=console, screen=True, auto_refresh=False
        ) as live:
            while True:
                live.refresh()
                time.sleep(WATCH_SECONDS)
                live.update(_screen(session, console))


def _screen(session: str | None, console: Console) -> Group:
    """The bars of the named session, or else of the latest, above the list."""
    with database.connect() as db:
        found = overview.of_all(db, Invocation.current())
        record = found[0].record if found else None
        if session is not None:
            record = sessions.load(db, session_choice.by_prefix(db, session))
        pinned = record is not None
        standing = query.of(db, record, session_choice.directory(), pinned=pinned)
    heading = Text(f"Orstrum at {time.strftime('%H:%M:%S')} · Ctrl-C ends this", "bold")
    return Group(heading, "", _bars(standing, console), "", glances.table(found, console.width))


def _of_one(session: str | None, as_json: bool, check: bool) -> None:
    with database.connect() as db:
        named = session_choice.named(db, session)
        session = named or next(iter(session_choice.in_project(db)), None)
        stored = sessions.load(db, session) if session else None
        if stored:
            stored = query.catch_up(db, stored)
        running = stored is not None and stored.is_open()
        standing = query.of(
            db, stored, session_choice.directory(), pinned=bool(named) or check or running
        )
    if as_json:
        output.print_json(_json(standing))
    else:
        _show(standing)
    for error in standing.pin.errors:
        click.echo(f"Policy error: {error}", err=True)
    if check:
        winding_down = (
            standing.decision.mode in (Mode.WRAP_UP, Mode.PAUSE)
            and not standing.record.state.life.off
        )
        if standing.record.state.stops.current or standing.pin.errors:
            raise SystemExit(STOPPED)
        raise SystemExit(WINDING_DOWN if winding_down else 0)


def _line(standing: query.Standing) -> str:
    unmetered = standing.record.state.spend.unmetered
    return line.budget_line(standing.decision, unmetered=unmetered)


def _bars(standing: query.Standing, console: Console) -> Table:
    style, session = colours.MODES[standing.decision.mode], standing.record.state
    table = Table.grid(padding=(0, 2))
    for justify in ("left", "left", "right", "left"):
        table.add_column(justify=justify, overflow="fold")

    def row(label: str, share: float | None, figure: str, detail: str) -> None:
        width = min(BAR_WIDTH, console.width // 4)
        bar = Text(output.bar(share or 0, width, track=True), style if share else "dim")
        table.add_row(Text(label, "bold"), bar, figure, detail)

    for label, length, windows in (
        ("week", WEEK, [*standing.inputs.weeks, *standing.other_models]),
        ("5h", FIVE_HOURS, standing.inputs.five_hours),
    ):
        for window in windows:
            whose = "budget" if window.source == Source.METERED else plain(window.model, 12)
            detail = _detail(window, length, standing.inputs.now)
            row(
                f"{label} {whose}".strip(),
                window.percent / 100,
                f"{int(window.percent)}%",
                detail,
            )
        if not windows:
            row(label, None, "?", "no figure yet")
    ceilings = [(each.key.label, each) for each in standing.inputs.allowances]
    for name, allowance in [*ceilings, *standing.tools.items()]:
        spent, ceiling = allowance.spent, allowance.ceiling
        share = spent / ceiling if ceiling else 1
        if session.spend.unmetered:
            row(
                plain(name, 18),
                None,
                "?",
                f"not measured (ceiling {allowance.key.amount(ceiling)})",
            )
        else:
            detail = f"{allowance.key.amount(spent)} of {allowance.key.amount(ceiling)}"
            if allowance.period:
                detail += f" · ends {clock(allowance.period.ends_at, standing.inputs.now)}"
            row(plain(name, 18), share, f"{int(100 * share)}%", detail)
    return table


def _show(standing: query.Standing) -> None:
    console = terminal.console()
    style = colours.MODES[standing.decision.mode]
    console.print(Text(_line(standing), f"bold {style}"), soft_wrap=True)
    console.print("", _bars(standing, console), "", sep="\n")
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="bold", width=7)
    facts.add_column(overflow="fold")
    for label, fact in _facts(standing):
        facts.add_row(label, fact)
    if facts.rows:
        console.print(facts)
    sources = ["the default preset", *map(output.short_path, standing.pin.sources)]
    console.print(
        Text.assemble(("Policy   ", "bold"), "\n         then ".join(sources)), soft_wrap=True
    )


def _detail(window: Window, length: float, now: float) -> str:
    parts = [str(window.source)]
    if window.source != Source.METERED:
        age = None if window.at is None else output.span(now - window.at)
        parts = [f"{window.source}, {f'{age} old' if age else 'age unknown'}"]
    if window.resets_at:
        verb = "reopens" if window.source == Source.METERED else "resets"
        parts.insert(0, f"{verb} {clock(window.resets_at, now)}")
    text = " · ".join(parts)
    if heading := forecast(window, length, now):
        at_reset = heading.percent_at_reset
        full_at = heading.full_at
        outcome = f"full at {clock(full_at, now)}" if full_at else f"{at_reset:.0f}% by then"
        text += f"\nat this pace, {outcome}"
    return text


def _facts(standing: query.Standing) -> list[tuple[str, str]]:
    session, rules, facts = standing.record.state, standing.policy.ceilings, []
    if session.stops.current:
        facts.append(("Stopped", session.stops.current.reason))
    if standing.record.id:
        state = (
            ", ended"
            if session.life.ended
            else ", modes and detectors off"
            if session.life.off
            else ""
        )
        facts.append(("Session", f"{plain(standing.record.id)} ({standing.record.host}{state})"))
    if each := standing.subagent_ceiling:
        facts.append(("Ceiling", f"{dollars(each)} for each subagent"))
    if rate := rules.alert_usd_per_minute:
        facts.append(("Alert", f"above {dollars(nanos(rate))} a minute"))
    for name, allowed in standing.policy.scope:
        for patterns in allowed.root if allowed else ():
            facts.append(("Scope", f"{name}: {plain(', '.join(patterns), 300) or 'none'}"))
    return facts + [("Note", note) for note in standing.notes]


def _json(standing: query.Standing) -> dict[str, Any]:
    session, at = standing.record.state, standing.inputs.now
    ceilings = [_ceiling_json(each) for each in standing.inputs.allowances]
    if each := standing.subagent_ceiling:
        ceilings.append(
            {"key": CeilingKey.SUBAGENT, "ceiling_usd": to_usd(each), "spent_usd": None}
        )
    ceilings += [{**_ceiling_json(each), "tool": tool} for tool, each in standing.tools.items()]
    for ceiling in ceilings:
        if session.spend.unmetered:
            ceiling["spent_usd"] = None
    return {
        "line": _line(standing),
        "mode": standing.decision.mode,
        "source": standing.decision.source,
        "week": _window_json(standing.decision.week, WEEK, at),
        "five_hour": _window_json(standing.decision.five_hour, FIVE_HOURS, at),
        "session": standing.record.id or None,
        "stopped": bool(session.stops.current),
        "stop_reason": session.stops.current.reason if session.stops.current else None,
        "off": session.life.off,
        "ceilings": ceilings,
        "policy": standing.policy.as_json(),
        "policy_sources": standing.pin.sources,
        "errors": standing.pin.errors,
        "notes": standing.notes,
    }


def _ceiling_json(allowance: Allowance) -> dict[str, Any]:
    unit = "percent" if allowance.key.in_points else "usd"  # both are kept in billionths
    entry = {
        "key": allowance.key,
        f"ceiling_{unit}": to_usd(allowance.ceiling),
        f"spent_{unit}": to_usd(allowance.spent),
    }
    if allowance.period:
        entry["ends_at"] = time_options.iso(allowance.period.ends_at)
    return entry


def _window_json(window: Window | None, length: float, now: float) -> dict[str, Any] | None:
    if window is None:
        return None
    heading = forecast(window, length, now)
    return {
        "percent": window.percent,
        "resets_at": time_options.iso(window.resets_at),
        "source": window.source,
        "measured_at": time_options.iso(window.at),
        "model": window.model or None,
        "forecast_percent": round(heading.percent_at_reset) if heading else None,
        "forecast_full_at": time_options.iso(heading.full_at) if heading else None,
    }
