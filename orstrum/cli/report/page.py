"""The report as one page of HTML, which runs no script and loads nothing."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from orstrum import __version__
from orstrum.cli import time_options
from orstrum.cli.render.layout import compact
from orstrum.cli.render.output import counted
from orstrum.cli.report import advice, caveats, labels, page_charts
from orstrum.cli.report.labels import Row
from orstrum.cli.report.markup import Element, tag
from orstrum.core.model.policy import Policy
from orstrum.core.model.text import dollars, plain
from orstrum.errors import OrstrumError
from orstrum.queries import report_charts
from orstrum.queries.groupings import Grouping
from orstrum.queries.report import MAIN_AGENT, Summary
from orstrum.store.report_sums import Totals

DOCTYPE = "<!doctype html>"
STYLE_SHEET = Path(__file__).with_name("page.css")
LOADS_NOTHING = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
SPLITS = {
    Grouping.PROJECT: "Projects",
    Grouping.SESSION: "Sessions",
    Grouping.AGENT: "Subagents",
    Grouping.TOOL: "Tools",
    Grouping.BRANCH: "Branches",
    Grouping.MODEL: "Models",
    Grouping.HOST: "Hosts",
}
ROWS_OPEN = 6
ROWS_FOLDED = 50
MAX_ACTIONS = 30


def write(file: Path, summary: Summary, policy: Policy) -> None:
    if _is_something_else(file):
        raise OrstrumError(
            f"{plain(str(file), 400)} exists and is not a web page. Give a name that ends in .html."
        )
    file.write_text(f"{DOCTYPE}\n{_document(summary, policy).html}\n", encoding="utf-8")


def _is_something_else(file: Path) -> bool:
    """Whether a slip of the shell's completion is about to destroy a file."""
    if file.suffix.lower() in (".html", ".htm") or not file.is_file():
        return False
    with file.open("rb") as stream:
        return stream.read(len(DOCTYPE)) not in (b"", DOCTYPE.encode())


def _document(summary: Summary, policy: Policy) -> Element:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=LOADS_NOTHING),
        tag("link", rel="icon", href="data:,"),  # or else a browser asks for one
        tag("title", f"Orstrum: spend {labels.period(summary)}"),
        tag("style", Element(STYLE_SHEET.read_text(encoding="utf-8"))),
    )
    made = f"Made by Orstrum {__version__} on {time_options.local(summary.now)}."
    body = tag(
        "body",
        _header(summary),
        tag(
            "main",
            _section("Over time", list(_charts(summary, policy))),
            _section("Avoidable costs", list(_avoidable(summary, policy))),
            _section("Where it went", list(_splits(summary))),
            _section("What Orstrum did", [_actions(summary)]),
        ),
        tag("footer", (tag("p", note) for note in [*caveats.sentences(summary), made])),
    )
    return tag("html", head, body, lang="en")


def _section(title: str, cards: Sequence[Element]) -> list[Element]:
    return [tag("section", tag("h2", title), tag("div.cards", cards))] if cards else []


def _header(summary: Summary) -> Element:
    total = summary.total
    name = tag("p.name", "Orstrum report")
    if total == Totals():
        return tag("header", name, tag("h1.nothing", labels.no_spend(summary)))
    figures = {
        "Requests": f"{total.requests:,}",
        "Sessions": f"{len(summary.sessions):,}",
        "Input tokens": compact(total.input),
        "Output tokens": compact(total.output),
        "Cache reads": compact(total.cache_read),
        "Cache writes": compact(total.cache_write),
    }
    return tag(
        "header",
        name,
        tag("h1", labels.cost(total)),
        tag("p.muted", f"{labels.period(summary)}, at API prices"),
        tag("dl", (tag("div", tag("dt", key), tag("dd", each)) for key, each in figures.items())),
    )


def _charts(summary: Summary, policy: Policy) -> Iterator[Element]:
    for series in report_charts.series(summary, policy):
        yield page_charts.spend(series)
    gauges = report_charts.gauges(summary, policy)
    for gauge in gauges:
        yield page_charts.gauge(labels.gauge_title(gauge, gauges), gauge, policy)


def _avoidable(summary: Summary, policy: Policy) -> Iterator[Element]:
    names = labels.session_names(summary)
    for each in advice.worth_showing(summary, policy):
        yield tag(
            "article",
            tag("p.amount", dollars(each.nanos), tag("small", f" {each.share:.0%} of the spend")),
            tag("h3", each.title),
            tag("p", each.fix),
            _table([Row(names.get(id, ""), Totals(nanos=n)) for id, n in each.sessions.items()], 0),
            (tag("p", note) for note in advice.offset_notes(each)),
        )


def _splits(summary: Summary) -> Iterator[Element]:
    for by, title in SPLITS.items():
        rows = labels.rows(summary, by)
        if by is Grouping.AGENT:
            rows = [row for row in rows if row.label != MAIN_AGENT]
        if not rows:
            continue
        most = rows[0].sums.nanos
        parts = [tag("h3", title), _table(rows[:ROWS_OPEN], most)]
        if rest := rows[ROWS_OPEN:]:
            pooled = labels.pool(rest, "more")
            heading = tag("summary", f"{pooled.label}: {labels.cost(pooled.sums)}")
            parts.append(tag("details", heading, _table(labels.top(rest, ROWS_FOLDED), most)))
        yield tag("article", parts)


def _table(rows: Sequence[Row], full_bar_nanos: int) -> Element:
    """Without `full_bar_nanos` there are no bars."""
    lines = []
    for row in rows:
        name = [tag("span", row.label)]
        if row.detail:
            name.append(tag("small", row.detail))
        if full_bar_nanos and not row.pooled:
            name.append(tag("div.bar", style=f"width:{row.sums.nanos / full_bar_nanos:.1%}"))
        cost = [tag("span", labels.cost(row.sums))]
        if row.sums.requests:
            cost.append(tag("small", counted(row.sums.requests, "request")))
        lines.append(tag("tr", tag("th", name, scope="row"), tag("td", cost)))
    return tag("table", tag("tbody", lines))


def _actions(summary: Summary) -> Element:
    notes = [tag("p.muted", note) for note in labels.action_notes(summary, MAX_ACTIONS)]
    if not summary.actions:
        return tag("article", notes or [tag("p", labels.NOTHING_DONE)])
    items = [
        tag(
            "li",
            tag(f"strong.{action.type}", action.type),
            tag("small", labels.action_facts(action)),
            tag("p", labels.action_reason(action)),
        )
        for action in reversed(labels.gravest(summary.actions, MAX_ACTIONS))
    ]
    return tag("article", tag("h3", labels.action_counts(summary.actions)), tag("ol", items), notes)
