"""Write orstrum/core/pricing/table.py from the data inside the installed genai-prices.

To update the prices: raise the pin in pyproject.toml, install it, set AS_OF, and run
`python scripts/generate_prices.py`. Nothing is fetched.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from genai_prices import types
from genai_prices.data import providers
from msgspec.structs import fields, replace

from orstrum.core.model.request import Tier
from orstrum.core.model.units import DAY
from orstrum.core.pricing.model_ids import families, is_fast, resold_name, spellings, version
from orstrum.core.pricing.tariffs import Hours, LongPrompt, Price, Rates, Tariff

AS_OF = date(2027, 1, 2)
TARGET = Path(__file__).parent.parent / "orstrum" / "core" / "pricing" / "table.py"

# Each maker's own models, without those that it resells. Zhipu's prices are converted from
# yuan, and count only for models that it does not also sell in dollars, as Z.AI.
MAKERS = {
    "anthropic": r"claude-.*(opus|sonnet|haiku|fable|mythos)",
    "openai": r"gpt-([4-9]|oss)|gpt-3\.5-turbo$|o\d|codex",
    "google": r"gemini-([2-9]|helium)",
    "x-ai": r"grok",
    "cursor": r"composer|grok",
    "zai": r"glm",
    "zhipuai": r"glm",
    "deepseek": r"deepseek",
    "moonshotai": r"kimi|moonshot",
    "minimax": r"minimax",
    "mistral": r"\w+[sx]tral",
    "meta": r"muse",
    "cohere": r"command-",
    "aws": r"(global\.)?amazon\.nova",
    "arcee": r"trinity",
}
UNWANTED = (
    r"audio|embed|image|live|ocr|realtime|search|sonic|transcribe|tts|vision|voice|voxtral"
    r"|gpt-4-32k|gpt-35|healthcare|law|-text|ft[-:]|:[a-z]"  # editions that no host offers
)
# Retired previews that would share a name with the released model, but not its price.
SUPERSEDED = ("gemini-2.5-flash-preview", "gpt-5.5-cyber-preview")
# Too old or too special to stand in for a model that nobody has heard of.
NOT_EVERYDAY = r"^o\d|-(pro|cyber|rosalind)$"
# How genai-prices asks for each tier.
CONTEXTS = {
    Tier.PRIORITY: {"service_tier": "priority"},
    Tier.ULTRAFAST: {"service_tier": "ultrafast"},
    Tier.FLEX: {"service_tier": "flex"},
    Tier.BATCH: {"processing": "batch"},
}
FAST_MODE = {"speed": "fast"}

# What genai-prices lacks, from the makers' pricing pages and the rates that Claude Code applies.
PRICED_ALIKE = {"claude-mythos-5": "claude-fable-5", "claude-mythos-5-1": "claude-fable-5-1"}
FAST_FACTORS = {"claude-opus-4-6": 6, "claude-opus-4-7": 6}
FLAT_SINCE = {"claude-sonnet-4-5": date(2026, 4, 30)}
ANTHROPIC_BATCH_FACTOR = 0.5  # for every model, though genai-prices omits the retired ones
# OpenAI's 12-hour cache writes, as a multiple of the input rate, by genai-prices' own comments.
USUAL_12H_FACTOR = 2
OTHER_12H_FACTORS = {"gpt-6.1-terra": 2.5}
# By genai-prices' comments, since its data can give a price hours or a date, but not both.
DEEPSEEK_PEAKS = r"deepseek-(v4|flash)"
PEAKS_SINCE = date(2026, 8, 17)
PEAKS_SPARE_WEEKENDS_SINCE = date(2026, 8, 23)
# They spare China's public holidays too, here by python-holidays 0.111: the first and last day.
CHINA_HOLIDAYS = [
    (date(2026, 9, 25), date(2026, 9, 25)),
    (date(2026, 10, 1), date(2026, 10, 7)),
    (date(2027, 1, 1), date(2027, 1, 1)),
    (date(2027, 2, 5), date(2027, 2, 12)),
    (date(2027, 4, 5), date(2027, 4, 5)),
    (date(2027, 5, 1), date(2027, 5, 5)),
    (date(2027, 6, 9), date(2027, 6, 9)),
    (date(2027, 9, 15), date(2027, 9, 15)),
    (date(2027, 10, 1), date(2027, 10, 7)),
]
PROMPTS = (0, 10**7)  # the shortest and the longest, for rates that change with the size

HEADER = '''\
"""List prices. Written by scripts/generate_prices.py: change that script, not this file."""

# The figures come from genai-prices {version}, under this licence:
#
{licence}

# ruff: noqa: E501

from orstrum.core.model.request import Tier
from orstrum.core.pricing.tariffs import Hours, LongPrompt, Price, Rates, Tariff

AS_OF = "{as_of}"
AS_OF_EPOCH = {as_of_epoch}

# fmt: off
CHINA_HOLIDAYS = frozenset({holidays})

MODELS = {{'''


class Source(NamedTuple):
    """A model that the table takes over from genai-prices."""

    maker: str
    model: types.ModelInfo

    def ids(self) -> list[str]:
        """Its id, then other names such as gpt-5-codex, which genai-prices lists under gpt-5."""
        own = self.model.id
        if self.maker == "cursor" and own.startswith("grok"):
            # Cursor's Grok has prices of its own, and only Cursor has a fast one.
            return [f"cursor-{own}", own] if is_fast(own) else [f"cursor-{own}"]
        clauses = getattr(self.model.match, "or_", [self.model.match])
        others = [clause.equals for clause in clauses if isinstance(clause, types.ClauseEquals)]
        return [own, *(name for name in others if not re.search(UNWANTED, name))]


def sources() -> Iterator[Source]:
    by_id = {provider.id: provider for provider in providers}
    in_dollars = {model.id for model in by_id["zai"].models}
    for maker, own in MAKERS.items():
        for model in by_id[maker].models:
            if maker == "zhipuai" and model.id in in_dollars:
                continue
            name = model.id.lower()
            if re.match(own, name) and not re.search(UNWANTED, name) and name not in SUPERSEDED:
                yield Source(maker, model)


def epoch(day: date) -> int:
    return int(datetime.combine(day, time(), UTC).timestamp())


def holidays() -> list[int]:
    spans = (range(epoch(first), epoch(last) + DAY, DAY) for first, last in CHINA_HOLIDAYS)
    return [day for span in spans for day in span]


def rates_at(source: Source, price: types.ModelPrice, prompt: int) -> Rates:
    # A kind of token with no rate of its own costs what the wider kind does.
    read = price.cache_read_mtok or price.input_mtok
    write = price.cache_write_mtok or price.input_mtok
    listed = (price.input_mtok, price.output_mtok, read, write, price.cache_write_1h_mtok or write)
    rates = Rates(*(float(types.calc_unit_price(rate, 1, prompt, 1)) for rate in listed))
    if source.maker == "openai" and price.cache_write_mtok:
        factor = OTHER_12H_FACTORS.get(source.model.id, USUAL_12H_FACTOR)
        return replace(rates, cache_write_1h=rates.input * factor)
    return rates


def converted(source: Source, listed: types.ModelPrice) -> Price:
    price = Price(rates_at(source, listed, 0))
    if listed.web_searches_kcount:
        price = replace(price, search_usd=float(listed.web_searches_kcount))
    if steps := getattr(listed.input_mtok, "tiers", None):
        (step,) = steps
        dearer = rates_at(source, listed, step.start + 1)
        price = replace(price, long=LongPrompt(step.start, dearer))
    return price


def price_on(source: Source, since: int, context: dict[str, str]) -> Price:
    listed = source.model.get_prices(datetime.fromtimestamp(since, UTC), context)
    return replace(converted(source, listed), since=since)


def scaled(price: Price, factor: float) -> Price:
    long = price.long and replace(price.long, rates=price.long.rates.times(factor))
    return replace(price, rates=price.rates.times(factor), long=long)


def start_of(constraint: object) -> int:
    return epoch(constraint.start_date) if isinstance(constraint, types.StartDateConstraint) else 0


def standard_prices(source: Source) -> list[Price]:
    entries = source.model.prices
    if not isinstance(entries, list):
        entries = [types.ConditionalPrice(prices=entries)]
    prices = []
    for entry in entries:
        price = replace(converted(source, entry.prices), since=start_of(entry.constraint))
        if isinstance(entry.constraint, types.TimeOfDateConstraint):
            ends = (entry.constraint.start_time, entry.constraint.end_time)
            price = replace(price, hours=Hours(*(t.hour * 3600 + t.minute * 60 for t in ends)))
        prices.append(price)
    if flat_since := FLAT_SINCE.get(source.model.id):
        prices.append(replace(prices[-1], since=epoch(flat_since), long=None))
    if re.match(DEEPSEEK_PEAKS, source.model.id):
        return with_dated_peaks(prices)
    return prices


def with_dated_peaks(prices: list[Price]) -> list[Price]:
    """Follow each off-peak price with its own peak hours, in the proportion of today's."""
    off_peak = [price for price in prices if not price.hours]
    peaks = {price.hours: price.rates for price in prices if price.hours}
    dated = []
    for price in off_peak:
        dated.append(price)
        if price.since < epoch(PEAKS_SINCE) and price is not off_peak[-1]:
            continue
        for hours, rates in peaks.items():
            peak = scaled(price, rates.input / off_peak[-1].rates.input)
            on_workdays = replace(
                hours,
                weekdays_since=epoch(PEAKS_SPARE_WEEKENDS_SINCE),
                holidays=frozenset(holidays()),
            )
            dated.append(replace(peak, hours=on_workdays))
    return dated


def tier_prices(source: Source, tier: Tier, standard: list[Price]) -> list[Price]:
    context = CONTEXTS[tier]
    if source.maker == "anthropic" and tier is Tier.BATCH:
        return [scaled(price, ANTHROPIC_BATCH_FACTOR) for price in standard]
    variants = [each for each in source.model.price_variants or () if each.when == context]
    if not variants:
        return []
    starts = {start_of(variant.constraint) for variant in variants}
    first = price_on(source, min(starts), context)
    starts |= {price.since for price in standard if price.since > first.since}
    # A tier's first date is the day on which genai-prices checked it. The tier was sold before
    # then too, and is taken to have stood in the same proportion to the standard price.
    usual = price_on(source, first.since, {})
    earlier = [
        replace(first, since=price.since)
        if price.rates == usual.rates
        else scaled(price, first.rates.input / usual.rates.input)
        for price in standard
        if price.since < first.since
    ]
    return earlier + [price_on(source, since, context) for since in sorted(starts)]


def changes_only(prices: list[Price]) -> list[Price]:
    kept = prices[:1]
    for price in prices[1:]:
        if price != replace(kept[-1], since=price.since):
            kept.append(price)
    return kept


def tariff(source: Source) -> Tariff:
    standard = standard_prices(source)
    prices = changes_only(standard)
    for tier in CONTEXTS:
        found = changes_only(tier_prices(source, tier, standard))
        prices += [replace(price, tier=tier) for price in found]
    fast = price_on(source, epoch(AS_OF), FAST_MODE)
    usual = price_on(source, epoch(AS_OF), {})
    factor = FAST_FACTORS.get(source.model.id) or round(fast.rates.input / usual.rates.input, 2)
    return Tariff(tuple(prices), factor)


def table() -> dict[str, Tariff]:
    """Each model under its plainest name that no model with another price has taken."""
    entries = []
    for source in sources():
        for rank, id in enumerate(source.ids()):
            names = [name for name in spellings(id) if keeps_edition(name, id)]
            entries.append((names, rank > 0, tariff(source)))
    models: dict[str, Tariff] = {}
    for names, _, own in sorted(entries, key=lambda entry: (len(set(entry[0])), entry[1])):
        taken = next((index for index, name in enumerate(names) if name in models), len(names))
        already_right = taken < len(names) and models[names[taken]] == own
        if taken and not already_right:
            models[names[taken - 1]] = own
    models.update({name: models[alike] for name, alike in PRICED_ALIKE.items()})
    models.update({name: dearest_offer(each) for name, each in resold_offers().items()})
    return dict(sorted(models.items()))


def resold_offers() -> dict[str, list[types.ModelPrice]]:
    """What each provider asks today for each model that has no maker's price."""
    offers = defaultdict(list)
    for provider in providers:
        for model in provider.models:
            name = resold_name(model.id)
            price = model.get_prices(datetime.fromtimestamp(epoch(AS_OF), UTC))
            is_priced = price.input_mtok and price.output_mtok
            if name and is_priced and not re.search(UNWANTED, name):
                offers[name].append(price)
    return offers


def dearest_offer(offers: list[types.ModelPrice]) -> Tariff:
    """The highest of each rate. A provider that lists no cache rate is taken to report no hits."""

    def highest(kind: str) -> float:
        listed = filter(None, (getattr(offer, f"{kind}_mtok") for offer in offers))
        rates = (types.calc_unit_price(rate, 1, size, 1) for rate in listed for size in PROMPTS)
        return float(max(rates, default=0))

    fresh = highest("input")
    write = max(fresh, highest("cache_write"))
    rates = Rates(fresh, highest("output"), highest("cache_read") or fresh, write, write)
    return Tariff((Price(rates),))


def keeps_edition(name: str, id: str) -> bool:
    """A fast edition, or Cursor's, must not be listed as the ordinary model."""
    return is_fast(name) == is_fast(id) and name.startswith("cursor-") == id.startswith("cursor-")


def output_rate(model: Tariff) -> float:
    return model.price(Tier.STANDARD, epoch(AS_OF)).rates.output


def newest_by_family(models: dict[str, Tariff]) -> dict[str, str]:
    plain = [name for name in models if name == spellings(name)[-1]]
    plain.sort(key=lambda name: (version(name), output_rate(models[name])))
    # Some resold brands name every model after a line, so that no model stands for the brand.
    brands = {families(name)[-1]: name for name in plain if resold_name(name)}
    return dict(sorted((brands | {families(name)[0]: name for name in plain}).items()))


def literal(value: object) -> str:
    """A record as Python source. Fields that have a default are named, or else left out."""
    if isinstance(value, Tier):
        return f"Tier.{value.name}"
    if isinstance(value, frozenset):
        return "CHINA_HOLIDAYS"
    if isinstance(value, float):
        return f"{value:.10g}"
    if not isinstance(value, Price | Rates | LongPrompt | Hours):
        return repr(value)
    arguments = []
    for field in fields(value):
        given = getattr(value, field.name)
        if field.required:
            arguments.append(literal(given))
        elif given != field.default:
            arguments.append(f"{field.name}={literal(given)}")
    return f"{type(value).__name__}({', '.join(arguments)})"


def entry_lines(name: str, model: Tariff) -> list[str]:
    fast = f", fast_factor={literal(model.fast_factor)}" if model.fast_factor != 1 else ""
    prices = [f"{literal(price)}," for price in model.prices]
    if len(prices) == 1:
        return [f'    "{name}": Tariff(({prices[0]}){fast}),']
    return [f'    "{name}": Tariff((', *(f"        {price}" for price in prices), f"    ){fast}),"]


def render() -> str:
    models = table()
    newest = newest_by_family(models)
    everyday = [name for family, name in newest.items() if not re.search(NOT_EVERYDAY, family)]
    dearest = max(everyday, key=lambda name: output_rate(models[name]))
    licence = metadata.distribution("genai-prices").read_text("licenses/LICENSE")
    header = HEADER.format(
        version=metadata.version("genai-prices"),
        licence="\n".join(f"# {line}".rstrip() for line in licence.splitlines()),
        as_of=AS_OF,
        as_of_epoch=epoch(AS_OF),
        holidays=holidays(),
    )
    lines = [header]
    for name, model in models.items():
        lines += entry_lines(name, model)
    lines += ["}", "# fmt: on", "", "# The newest model of each family.", "FAMILIES = {"]
    lines += [f'    "{family}": "{name}",' for family, name in newest.items()]
    lines += ["}", "", "# Of those, the everyday model whose output costs most."]
    return "\n".join([*lines, f'DEAREST = "{dearest}"', ""])


if __name__ == "__main__":
    TARGET.write_text(render(), encoding="utf-8")
