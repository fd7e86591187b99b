"""`orstrum status`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from orstrum import colours
from orstrum.cli import session_choice, time_options
from orstrum.cli.render import output
from orstrum.core import spending
from orstrum.core.ceilings import SUBAGENT
from orstrum.core.forecast import forecast
from orstrum.core.model.text import dollars, nanos, plain, to_usd
from orstrum.core.usage import line
from orstrum.core.usage.readings import FIVE_HOURS, WEEK
from orstrum.queries import status as query
from orstrum.store import database, sessions

if TYPE_CHECKING:
    from orstrum.core.shapes import Allowance, Window

STOPPED, WINDING_DOWN = 4, 3
BAR_WIDTH = 20


@click.command()
@session_choice.session_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--check", is_flag=True, help="Exit 4 after a stop, 3 in wrap_up or pause, else 0.")
@session_choice.with_incidents
def status(session: str | None, as_json: bool, check: bool) -> None:
    """Show the mode, the usage windows, the ceilings and the policy."""
    with database.connect() as db:
        named = session_choice.named(db, session)
        session = named or next(iter(session_choice.in_project(db)), None)
        stored = sessions.load(db, session) if session else None
        running = stored is not None and stored.is_open()
        now = query.of(
            db, stored, session_choice.directory(), pinned=bool(named) or check or running
        )
    if as_json:
        output.print_json(_json(now))
    else:
        _show(now)
    for error in now.pin.errors:
        click.echo(f"Policy error: {error}", err=True)
    if check:
        winding_down = now.choice.mode in ("wrap_up", "pause") and not now.stored.state.off
        raise SystemExit(STOPPED if now.stored.state.stopped else WINDING_DOWN * winding_down)


def _line(now: query.Standing) -> str:
    unmetered = now.stored.state.unmetered
    return line.budget_line(now.choice, now.situation["allowances"], unmetered=unmetered)


def _show(now: query.Standing) -> None:
    from rich.table import Table
    from rich.text import Text

    style, session = colours.MODES[now.choice.mode], now.stored.state
    console, table = output.console(), Table.grid(padding=(0, 2))
    for justify in ("left", "left", "right", "left"):
        table.add_column(justify=justify, overflow="fold")

    def row(label: str, share: float | None, figure: str, detail: str) -> None:
        width = min(BAR_WIDTH, console.width // 4)
        bar = Text(output.bar(share or 0, width, track=True), style if share else "dim")
        table.add_row(Text(label, "bold"), bar, figure, detail)

    for label, length, windows in (
        ("week", WEEK, now.situation["weeks"] + now.other_models),
        ("5h", FIVE_HOURS, now.situation["five_hours"]),
    ):
        for window in windows:
            whose = "budget" if window["source"] == "metered" else plain(window["model"], 12)
            detail = _detail(window, length, now.situation["now"])
            row(
                f"{label} {whose}".strip(),
                window["percent"] / 100,
                f"{int(window['percent'])}%",
                detail,
            )
        if not windows:
            row(label, None, "?", "no figure yet")
    ceilings = [("session", each) for each in now.situation["allowances"]]
    for name, allowance in [*ceilings, *now.tools.items()]:
        spent, ceiling = allowance["spent"], allowance["ceiling"]
        share = spent / ceiling if ceiling else 1
        if session.unmetered:
            row(plain(name, 18), None, "?", f"not measured (ceiling {dollars(ceiling)})")
        else:
            detail = f"{dollars(spent)} of {dollars(ceiling)}"
            row(plain(name, 18), share, f"{int(100 * share)}%", detail)

    console.print(Text(_line(now), f"bold {style}"), soft_wrap=True)
    console.print("", table, "", sep="\n")
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="bold", width=7)
    facts.add_column(overflow="fold")
    for label, fact in _facts(now):
        facts.add_row(label, fact)
    if facts.rows:
        console.print(facts)
    sources = ["the default preset", *map(output.short_path, now.pin.sources)]
    console.print(
        Text.assemble(("Policy   ", "bold"), "\n         then ".join(sources)), soft_wrap=True
    )


def _detail(window: Window, length: float, now: float) -> str:
    parts = [window["source"]]
    if window["source"] != "metered":
        age = None if window["at"] is None else output.span(now - window["at"])
        parts = [f"{window['source']}, {f'{age} old' if age else 'age unknown'}"]
    if window["resets_at"]:
        verb = "reopens" if window["source"] == "metered" else "resets"
        parts.insert(0, f"{verb} {line.clock(window['resets_at'], now)}")
    text = " · ".join(parts)
    if heading := forecast(window, length, now):
        at_reset, full_at = heading
        outcome = f"full at {line.clock(full_at, now)}" if full_at else f"{at_reset:.0f}% by then"
        text += f"\nat this pace, {outcome}"
    return text


def _facts(now: query.Standing) -> list[tuple[str, str]]:
    session, rules, facts = now.stored.state, now.policy.ceilings, []
    if session.stopped:
        facts.append(("Stopped", session.stopped["reason"]))
    if now.stored.id:
        state = ", ended" if session.ended else ", modes and detectors off" if session.off else ""
        facts.append(("Session", f"{plain(now.stored.id)} ({now.stored.host}{state})"))
    if each := spending.ceiling(now.policy, session, SUBAGENT):
        facts.append(("Ceiling", f"{dollars(each)} for each subagent"))
    if rate := rules.alert_usd_per_minute:
        facts.append(("Alert", f"above {dollars(nanos(rate))} a minute"))
    for name, allowed in now.policy.scope:
        for patterns in allowed.root if allowed else ():
            facts.append(("Scope", f"{name}: {plain(', '.join(patterns), 300) or 'none'}"))
    return facts + [("Note", note) for note in now.notes]


def _json(now: query.Standing) -> dict[str, Any]:
    session, at = now.stored.state, now.situation["now"]
    ceilings = [_ceiling_json(each) for each in now.situation["allowances"]]
    if each := spending.ceiling(now.policy, session, SUBAGENT):
        ceilings.append({"key": SUBAGENT, "ceiling_usd": to_usd(each), "spent_usd": None})
    ceilings += [{**_ceiling_json(each), "tool": tool} for tool, each in now.tools.items()]
    for ceiling in ceilings:
        if session.unmetered:
            ceiling["spent_usd"] = None
    return {
        "line": _line(now),
        "mode": now.choice.mode,
        "source": now.choice.source,
        "week": _window_json(now.choice.week, WEEK, at),
        "five_hour": _window_json(now.choice.five_hour, FIVE_HOURS, at),
        "session": now.stored.id or None,
        "stopped": bool(session.stopped),
        "stop_reason": session.stopped["reason"] if session.stopped else None,
        "off": session.off,
        "ceilings": ceilings,
        "policy": now.policy.as_json(),
        "policy_sources": now.pin.sources,
        "errors": now.pin.errors,
        "notes": now.notes,
    }


def _ceiling_json(allowance: Allowance) -> dict[str, Any]:
    return {
        "key": allowance["key"],
        "ceiling_usd": to_usd(allowance["ceiling"]),
        "spent_usd": to_usd(allowance["spent"]),
    }


def _window_json(window: Window | None, length: float, now: float) -> dict[str, Any] | None:
    if window is None:
        return None
    heading = forecast(window, length, now)
    return {
        "percent": window["percent"],
        "resets_at": time_options.iso(window["resets_at"]),
        "source": window["source"],
        "measured_at": time_options.iso(window["at"]),
        "model": window["model"] or None,
        "forecast_percent": round(heading[0]) if heading else None,
        "forecast_full_at": time_options.iso(heading[1]) if heading else None,
    }
