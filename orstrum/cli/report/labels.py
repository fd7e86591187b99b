"""The words and rows that the terminal and the page share, with foreign names made plain."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from msgspec import Struct

from orstrum.cli import time_options
from orstrum.cli.render import output
from orstrum.cli.render.output import counted
from orstrum.core.model.request import UNNAMED_SUBAGENTS
from orstrum.core.model.text import dollars, plain
from orstrum.hosts.python import events as python
from orstrum.queries.groupings import Grouping
from orstrum.queries.report import SessionFacts, Summary
from orstrum.queries.report_charts import Gauge
from orstrum.store import report_sums
from orstrum.store.report_actions import Action, ActionType
from orstrum.store.report_sums import Totals

ID_CHARACTERS = 8
NOTHING_DONE = "Orstrum warned of nothing and stopped nothing."


class Row(Struct, frozen=True):
    label: str
    sums: Totals
    detail: str = ""
    pooled: bool = False  # it stands for several, so a bar would mislead


def period(summary: Summary) -> str:
    """The words that follow an amount, such as "since Sat 2 Jan, 06:03 in ~/shop"."""
    selection = summary.selection
    words = ["in all history"]
    if selection.since:
        words = [f"since {time_options.local(selection.since)}"]
    if selection.until < summary.now:
        words.append(f"until {time_options.local(selection.until)}")
    if selection.project:
        words.append(f"in {output.short_path(selection.project)}")
    if selection.host:
        words.append(f"on {selection.host}")
    return " ".join(words)


def cost(sums: Totals) -> str:
    """A star marks an amount that includes an assumed price."""
    return dollars(sums.nanos) + ("*" if sums.assumed_nanos else "")


def no_spend(summary: Summary) -> str:
    if summary.unmeasured:
        return f"Spend {period(summary)} was not measured."
    sentence = f"No spend was found {period(summary)}."
    if earlier := report_sums.last_before(summary.db, summary.selection):
        sentence += f" The last before that was on {time_options.local(earlier)}: see --all."
    return sentence


def gauge_title(gauge: Gauge, gauges: Sequence[Gauge]) -> str:
    if gauge.budget_nanos:
        return f"Spend so far against the week's budget of {dollars(gauge.budget_nanos)}"
    title = "The weekly limit, at its highest each day"
    if sum(bool(each.account) for each in gauges) > 1:
        title += f" · {output.short_path(gauge.account)}"
    return title


def rows(summary: Summary, by: Grouping) -> list[Row]:
    """The rows with their keys as a person knows them."""
    if by is Grouping.DAY:
        return [Row(f"{day} {day:%a}", sums) for day, sums in summary.days.items()]
    found = summary.rows(by)
    if by is Grouping.SESSION:
        names = session_names(summary)
        facts = summary.sessions
        return [Row(names[id], sums, _session_detail(facts[id])) for id, sums in found.items()]
    if by is Grouping.AGENT:
        names = _agent_names(summary)
        return [Row(names.get(id, id), sums) for id, sums in found.items()]
    return [Row(output.short_path(key), sums) for key, sums in found.items()]


def top(rows: Sequence[Row], count: int) -> list[Row]:
    if len(rows) <= count + 1:
        return list(rows)
    return [*rows[:count], pool(rows[count:], "more")]


def pool(rows: Sequence[Row], word: str) -> Row:
    return Row(f"{len(rows):,} {word}", report_sums.add(row.sums for row in rows), pooled=True)


def session_names(summary: Summary) -> dict[str, str]:
    projects = {spender.session: spender.project for spender in summary.spenders}
    return _with_projects(_short_ids(projects), projects)


def action_counts(actions: Iterable[Action]) -> str:
    times: Counter[ActionType] = Counter()
    for action in actions:
        times[action.type] += action.times
    return ", ".join(counted(times[type], type) for type in ActionType if times[type])


def gravest(actions: Iterable[Action], count: int) -> list[Action]:
    """So many of the gravest and latest, in the order of time."""
    ranked = sorted(actions, key=lambda action: (list(ActionType).index(action.type), -action.at))
    return sorted(ranked[:count], key=lambda action: action.at)


def action_facts(action: Action) -> str:
    facts = [time_options.local(action.at), f"session {action.session[:ID_CHARACTERS]}"]
    if action.agent:
        facts.append(f"subagent {plain(action.agent, 20)}")
    if action.times > 1:
        facts.append(f"{action.times:,} times")
    return plain(" · ".join(facts), 200)


def action_reason(action: Action) -> str:
    reason = plain(action.reason, 400)
    if action.key and action.key not in reason:
        reason += f" ({plain(action.key)})"
    return reason


def action_notes(summary: Summary, shown: int) -> list[str]:
    """What a list of actions leaves out."""
    notes = []
    if (hidden := len(summary.actions) - shown) > 0:
        notes.append(f"{hidden:,} more: orstrum why --session ID, or orstrum report --json")
    if summary.pruned_until:
        until = time_options.local(summary.pruned_until)
        notes.append(f"Warnings and stops before {until} were pruned.")
    return notes


def _session_detail(facts: SessionFacts) -> str:
    parts = [" ".join(time_options.day(facts.date).split())]
    if facts.branch:
        parts.append(plain(facts.branch))
    if facts.week_percent is not None:
        parts.append(f"{facts.week_percent:.1f}% of the week")
    return " · ".join(parts)


def _agent_names(summary: Summary) -> dict[str, str]:
    """Of the subagents. One whose id recurs in several projects is shown without any."""
    projects: dict[str, str] = {}
    for spender in summary.spenders:
        if spender.agent and projects.setdefault(spender.agent, spender.project) != spender.project:
            projects[spender.agent] = ""
    # A Python program names its agents, where a host gives them ids.
    named = {each.agent: each.agent for each in summary.spenders if each.host == python.TRAITS.name}
    names = _short_ids(projects) | named | {UNNAMED_SUBAGENTS: "(unnamed)"}
    return _with_projects(names, projects)


def _with_projects(names: dict[str, str], projects: dict[str, str]) -> dict[str, str]:
    """Each id's name, and the name of its project's folder."""
    return {id: plain(f"{names[id]} {os.path.basename(path)}") for id, path in projects.items()}


def _short_ids(ids: Iterable[str]) -> dict[str, str]:
    """The start of each id: enough to tell it from the others, as `--session` needs."""
    lengths = dict.fromkeys(sorted(ids), ID_CHARACTERS)
    for first, second in pairwise(lengths):
        while first[: lengths[second]] == second[: lengths[second]]:
            lengths[second] += 1
        lengths[first] = max(lengths[first], lengths[second])
    return {id: id[:length] for id, length in lengths.items()}
