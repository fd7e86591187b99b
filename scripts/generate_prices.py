"""Write orstrum/core/price_table.py from the data inside the installed genai-prices.

To update the prices: raise the pin in pyproject.toml, install it, set AS_OF, and run
`python scripts/generate_prices.py`. Nothing is fetched.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from genai_prices import types
from genai_prices.data import providers

from orstrum.core.model_ids import canonical, families

AS_OF = date(2027, 1, 2)
TARGET = Path(__file__).parent.parent / "orstrum" / "core" / "price_table.py"

WANTED = {
    "anthropic": r"claude-.*(opus|sonnet|haiku|fable|mythos)",
    "openai": r"gpt-[4-9]|gpt-3\.5-turbo$|o\d|codex",
    "google": r"gemini-([2-9]|helium)",
    "cursor": r"composer|grok",
}
UNWANTED = (
    r"audio|image|live|realtime|search|transcribe|tts|vision"  # not text
    r"|32k|gpt-35|healthcare|law|-text|ft-|:"  # editions that no host offers
)
# Retired previews that would share a name with the released model, but not its price.
SUPERSEDED = ("gemini-2.5-flash-preview", "gpt-5.5-cyber-preview")
# Too old or too special to stand in for a model that nobody has heard of.
NOT_EVERYDAY = r"^o\d|-(pro|cyber|rosalind)$"
USUAL_SEARCH_USD = 10
FAST = {"speed": "fast", "service_tier": "fast"}  # as Anthropic and OpenAI name it

# What genai-prices lacks, from Anthropic's pricing page and the rates that Claude Code applies.
PRICED_ALIKE = {"claude-mythos-5": "claude-fable-5", "claude-mythos-5-1": "claude-fable-5-1"}
FAST_FACTORS = {"claude-opus-4-6": 6, "claude-opus-4-7": 6}
FLAT_SINCE = {"claude-sonnet-4-5": date(2026, 4, 30)}

HEADER = '''\
"""List prices. Written by scripts/generate_prices.py: change that script, not this file."""

# The figures come from genai-prices {version}, under this licence:
#
{licence}

from __future__ import annotations

AS_OF = "{as_of}"
AS_OF_EPOCH = {as_of_epoch}

# Each model has periods, newest first, and a period holds:
#   its start, in epoch seconds
#   dollars per million tokens of input, output, cache read, 5-minute write and 1-hour write
#   dollars per thousand web searches
#   the factor for fast mode
#   the prompt size above which a whole request costs more (0 for none), and those rates
# fmt: off
MODELS: dict[
    str, tuple[tuple[int, tuple[float, ...], float, float, int, tuple[float, ...]], ...]
] = {{
'''


class Period(NamedTuple):
    since: int
    rates: tuple[float, ...]
    search: float
    fast_factor: float
    long_above: int
    long_rates: tuple[float, ...]


def epoch(day: date) -> int:
    return int(datetime.combine(day, time(), UTC).timestamp())


def short(number: float) -> float:
    return int(number) if number == int(number) else float(number)


def sources() -> Iterator[tuple[str, types.ModelInfo]]:
    """Each model that the table takes over, with its provider's id."""
    for provider in providers:
        for model in provider.models if provider.id in WANTED else ():
            wanted = re.match(WANTED[provider.id], model.id) and model.id not in SUPERSEDED
            if wanted and not re.search(UNWANTED, model.id):
                yield provider.id, model


def rates_at(price: types.ModelPrice, prompt: int) -> tuple[float, ...]:
    # A kind of token with no rate of its own costs what the wider kind does.
    write = price.cache_write_mtok or price.input_mtok
    read = price.cache_read_mtok or price.input_mtok
    rates = (price.input_mtok, price.output_mtok, read, write, price.cache_write_1h_mtok or write)
    return tuple(short(types.calc_unit_price(rate, 1, prompt, 1)) for rate in rates)


def fast_factor(model: types.ModelInfo) -> float:
    today = datetime.fromtimestamp(epoch(AS_OF), UTC)
    usual, fast = (rates_at(model.get_prices(today, context), 0) for context in (None, FAST))
    return short(round(fast[0] / usual[0], 2))


def period(model: types.ModelInfo, since: int) -> Period:
    price = model.get_prices(datetime.fromtimestamp(since, UTC))
    (above,) = [tier.start for tier in getattr(price.input_mtok, "tiers", ())] or [0]
    return Period(
        since,
        rates_at(price, 0),
        short(price.web_searches_kcount or USUAL_SEARCH_USD),
        FAST_FACTORS.get(model.id) or fast_factor(model),
        above,
        rates_at(price, above + 1) if above else (),
    )


def periods(model: types.ModelInfo) -> list[Period]:
    changes = model.prices[1:] if isinstance(model.prices, list) else []
    found = [period(model, 0)]
    for change in changes:
        changed = period(model, epoch(change.constraint.start_date))
        if changed[1:] != found[-1][1:]:
            found.append(changed)
    if model.id in FLAT_SINCE:
        since = epoch(FLAT_SINCE[model.id])
        found.append(found[-1]._replace(since=since, long_above=0, long_rates=()))
    return found[::-1]


def other_names(model: types.ModelInfo) -> list[str]:
    """Such as gpt-5-codex, which genai-prices lists under gpt-5."""
    clauses = getattr(model.match, "or_", [model.match])
    names = [clause.equals for clause in clauses if isinstance(clause, types.ClauseEquals)]
    return [canonical(name) for name in names if not re.search(UNWANTED, name)]


def table() -> dict[str, list[Period]]:
    models: dict[str, list[Period]] = {}
    for _, model in sources():
        name = canonical(model.id)
        # A fast or dated id with a price of its own keeps its whole name.
        priced_apart = models.get(name, periods(model)) != periods(model)
        models[model.id if priced_apart else name] = periods(model)
    for _, model in sources():
        for name in other_names(model):
            models.setdefault(name, periods(model))
    models.update({name: models[alike] for name, alike in PRICED_ALIKE.items()})
    return dict(sorted(models.items()))


def newest_by_family(models: dict[str, list[Period]]) -> dict[str, str]:
    def version(name: str) -> list[int]:
        return [int(digits) for digits in re.findall(r"\d+", name)[:2]]

    names = [name for name in models if name == canonical(name)]
    return dict(sorted({families(name)[0]: name for name in sorted(names, key=version)}.items()))


def render() -> str:
    models = table()
    newest = newest_by_family(models)
    everyday = [name for family, name in newest.items() if not re.search(NOT_EVERYDAY, family)]
    dearest = max(everyday, key=lambda name: models[name][0].rates[1])
    licence = metadata.distribution("genai-prices").read_text("licenses/LICENSE")
    header = HEADER.format(
        version=metadata.version("genai-prices"),
        licence="\n".join(f"# {line}".rstrip() for line in licence.splitlines()),
        as_of=AS_OF,
        as_of_epoch=epoch(AS_OF),
    )
    lines = []
    for name, found in models.items():
        line = f'    "{name}": {tuple(map(tuple, found))},'
        if len(found) == 1 and len(line) <= 100:
            lines.append(line)
        else:
            lines += [f'    "{name}": (', *(f"        {tuple(one)}," for one in found), "    ),"]
    lines += ["}", "# fmt: on", "", "# The newest model of each family.", "FAMILIES = {"]
    lines += [f'    "{family}": "{name}",' for family, name in newest.items()]
    lines += ["}", "", "# Of those, the everyday model whose output costs most."]
    return header + "\n".join([*lines, f'DEAREST = "{dearest}"', ""])


if __name__ == "__main__":
    TARGET.write_text(render(), encoding="utf-8")
