"""`orstrum replay`."""

from __future__ import annotations

import os
import time
from collections import Counter
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

from orstrum.cli import caller, moments, output, timeline
from orstrum.core.samples import DAY
from orstrum.core.text import dollars, plain, to_usd
from orstrum.errors import OrstrumError
from orstrum.policy import layers, places, presets

if TYPE_CHECKING:
    from orstrum.core.calls import Action
    from orstrum.core.model.policy import Policy
    from orstrum.engine.replay import Fired, Outcome, Spent
    from orstrum.hosts.contract import Unreadable

FILE = click.Path(exists=True, dir_okay=False)
NOUNS: dict[Action, str] = {"warn": "warning", "deny": "denial", "stop": "stop"}


@click.command(short_help="Show what the rules would have done in past sessions.")
@click.argument("files", metavar="[FILE]...", nargs=-1, type=FILE)
@click.option(
    "--preset", type=click.Choice(presets.NAMES, case_sensitive=False), help="Judge by this preset."
)
@click.option("--policy", "policy_file", type=FILE, help="Judge by this file over the defaults.")
@click.option(
    "--days",
    type=click.IntRange(1, 36500),
    default=14,
    metavar="N",
    show_default=True,
    help="With no FILE, how far back to look.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def replay(
    files: tuple[str, ...], preset: str | None, policy_file: str | None, days: int, as_json: bool
) -> None:
    """Run Claude Code transcripts through the rules, and list what would have fired.

    With no FILE, this covers the project's recent sessions. With neither --preset nor --policy, it
    judges by the policy in force here. It changes nothing.
    """
    from orstrum.engine import replay as engine

    policy, basis = _policy(preset, policy_file)
    unreadable: Unreadable = {}
    if files:
        paths, period = _transcripts(files, unreadable), ""
    else:
        recent = engine.of_project(caller.directory(), time.time() - days * DAY, unreadable)
        paths = engine.in_order(recent, unreadable)
        period = f" of this project from the last {output.counted(days, 'day')}"
    outcomes, skipped = _run(policy, paths, unreadable)
    for path, why in unreadable.items():
        click.echo(f"Left out: {output.short_path(path)} cannot be read ({why}).", err=True)
    if as_json:
        output.print_json(_json(outcomes, skipped))
    elif files or outcomes:
        _show(outcomes, f"{period}, under {basis}", _caveats(policy, skipped))
    else:
        click.echo(f"There is no Claude Code session{period}.\nName a FILE, or raise --days.")


def _policy(preset: str | None, file: str | None) -> tuple[Policy, str]:
    if preset and file:
        raise click.UsageError("Give --preset or --policy, not both.")
    if preset:
        return presets.preset(preset), f"the {preset} preset"
    if file:
        found = [places.read(file, places.Owner.USER)]
    else:
        found = places.layers(places.here(caller.directory()))
    resolution = layers.resolve(found, {})
    if resolution.errors:
        raise OrstrumError(" ".join(resolution.errors))
    sources = " and ".join(output.short_path(layer.name) for layer in found)
    return resolution.policy, sources or "the default preset"


def _transcripts(files: tuple[str, ...], unreadable: Unreadable) -> list[str]:
    from orstrum.engine import replay as engine

    # Each is read twice, which a pipe does not allow.
    paths = engine.in_order(filter(os.path.isfile, files), unreadable)
    others = [output.short_path(file) for file in sorted({*files} - {*paths, *unreadable})]
    problems = [f"{file} is not a Claude Code transcript with a prompt in it." for file in others]
    if not paths:
        hint = "Transcripts are the .jsonl files under ~/.claude/projects."
        raise OrstrumError("\n".join([*problems, hint]))
    for problem in problems:
        click.echo(f"Left out: {problem}", err=True)
    return paths


def _run(policy: Policy, paths: list[str], unreadable: Unreadable) -> tuple[list[Outcome], int]:
    from orstrum.engine import replay as engine
    from orstrum.hosts.claude.steps import Reader

    total = max(engine.size(paths), 1)
    with output.progress("Replaying") as draw:
        reader = Reader(lambda bytes_read: draw(bytes_read / total))
        outcomes = [engine.session(policy, path, reader, unreadable) for path in paths]
    return [outcome for outcome in outcomes if outcome.responses], reader.skipped


def _caveats(policy: Policy, skipped: int) -> list[str]:
    caveats = [f"Skipped {output.counted(skipped, 'unreadable line')}."] if skipped else []
    if policy.scope.paths is not None:
        caveats.append("scope.paths was not judged: that needs the files as they were.")
    if policy.budget.is_set:
        caveats.append("Each session was held against the budget alone.")
    return caveats


def _show(outcomes: list[Outcome], scope: str, caveats: list[str]) -> None:
    from rich.text import Text

    console = output.console()
    flagged = [outcome for outcome in outcomes if outcome.fired]
    for outcome in flagged:
        console.print(Text(f"Session {plain(outcome.session or outcome.file, 70)}", "bold"))
        first = NOUNS[outcome.fired[0].finding.action]
        console.print(f"Spent {_spent(outcome.spent)} in all,")
        console.print(f"of which {_spent(outcome.after_first)} came after the first {first}.\n")
        for _, repeats in groupby(outcome.fired, _sameness):
            timeline.show(console, _entry(list(repeats)))

    responses = output.counted(sum(outcome.responses for outcome in outcomes), "response")
    console.print(f"Replayed {output.counted(len(outcomes), 'session')} ({responses}){scope}.")
    counts = Counter((each.finding.kind, each.finding.action) for o in flagged for each in o.fired)
    if flagged:
        console.print(Text(f"The rules would have fired in {len(flagged):,} of them:", "bold"))
    else:
        console.print(Text("Nothing would have fired.", "bold green"))
    for kind in sorted({kind for kind, _ in counts}):
        each = [output.counted(n, noun) for act, noun in NOUNS.items() if (n := counts[kind, act])]
        console.print(f"  {kind:<16} {', '.join(each)}")
    for caveat in caveats:
        console.print(caveat)


def _sameness(fired: Fired) -> object:
    """Denials in a row are shown as one. Each warning and stop stands alone."""
    finding = fired.finding
    return (fired.agent, finding.kind, finding.key) if finding.action == "deny" else id(fired)


def _entry(repeats: list[Fired]) -> timeline.Entry:
    first, finding = repeats[0], repeats[0].finding
    facts = [("Call", first.call), ("Said", finding.text)]
    if finding.action != "deny":
        until = "by this subagent" if first.agent else "before the user next spoke"
        facts.append(("Then", f"{_spent(first.after)} {until}"))
    title = f"{NOUNS[finding.action].capitalize()}: {finding.kind}"
    return timeline.Entry(first.at, title, finding.action, first.agent, len(repeats), facts)


def _spent(spent: Spent) -> str:
    return f"{spent.tokens:,} tokens ({dollars(spent.nanos)})"


def _json(outcomes: list[Outcome], skipped: int) -> dict[str, Any]:
    findings = [
        {
            "session": outcome.session,
            "agent": fired.agent or None,
            "time": moments.iso(fired.at or None),
            "tool_use_id": fired.finding.call_id or None,
            "call": fired.call or None,
            "kind": fired.finding.kind,
            "action": fired.finding.action,
            "key": fired.finding.key,
            "message": fired.finding.text,
            "spent_after": _spent_json(fired.after),
        }
        for outcome in outcomes
        for fired in outcome.fired
    ]
    sessions = [
        {
            "session": outcome.session,
            "file": outcome.file,
            "responses": outcome.responses,
            "spent": _spent_json(outcome.spent),
            "spent_after_first_finding": _spent_json(outcome.after_first),
        }
        for outcome in outcomes
    ]
    return {"findings": findings, "sessions": sessions, "skipped_lines": skipped}


def _spent_json(spent: Spent) -> dict[str, float]:
    return {"tokens": spent.tokens, "usd": to_usd(spent.nanos)}
