"""What a model request costs."""

from functools import lru_cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple, replace

from orstrum.core.model.policy import Prices
from orstrum.core.model.request import Request, Tier
from orstrum.core.pricing import model_ids
from orstrum.core.pricing.table import AS_OF, AS_OF_EPOCH, DEAREST, FAMILIES, MODELS
from orstrum.core.pricing.tariffs import Price, Rates, Tariff

__all__ = ["AS_OF", "are_comparable", "basis", "cost", "normalise", "source"]

# The proportions for a model that only the user has priced: no discount on cache reads, and
# Anthropic's premium on writes.
_UNLISTED = Tariff((Price(Rates(1, 1, cache_read=1, cache_write=1.25, cache_write_1h=2)),))
_REGIONAL_PERCENT = 110
_CACHE_SIZE = 256


class _Terms(Struct, frozen=True):
    """A model's tariff, and what the spelling of its id adds to it."""

    tariff: Tariff
    fast: bool = False
    regional: bool = False


def cost(request: Request, prices: Prices) -> int:
    """In nanodollars, at the rates of the request's time, or today's where it has none."""
    terms = _terms(request.model, prices)
    fast = terms.fast or request.fast
    tier = request.tier
    if fast and tier is Tier.STANDARD:
        tier = Tier.PRIORITY  # what "fast" means outside Anthropic, which lists no such tier
    price = terms.tariff.price(tier, request.at or AS_OF_EPOCH)

    picos = _token_picos(request, price.rates_for(request.context or request.prompt))
    if fast:
        picos = picos * round(terms.tariff.fast_factor * 100) // 100
    if terms.regional or request.us_only:
        picos = picos * _REGIONAL_PERCENT // 100
    if request.web_searches:
        picos += request.web_searches * round(price.search_usd * 10**9)
    return (picos + 500) // 1000


def basis(model: str, prices: Prices) -> Literal["list", "user", "assumed"]:
    if _own_price(model, prices) is not None:
        return "user"
    return "list" if normalise(model) in MODELS else "assumed"


def are_comparable(one: str, other: str, prices: Prices) -> bool:
    """Whether their prices show which model is cheaper. An assumed price shows only its family."""
    assumed = [model for model in (one, other) if basis(model, prices) == "assumed"]
    if not assumed:
        return True
    return all(map(_family, assumed)) and _family(one) != _family(other)


def source(model: str, prices: Prices) -> str:
    """The basis, or the user's very entry, so that it differs once that has been edited."""
    own = _own_price(model, prices)
    return basis(model, prices) if own is None else repr(own)


@lru_cache(_CACHE_SIZE)
def normalise(model: str) -> str:
    """The id as the table would list it. A near miss is never taken for a listed model."""
    names = model_ids.spellings(model)
    return next((name for name in names if name in MODELS), names[-1])


def _token_picos(request: Request, rates: Rates) -> int:
    input, output, cache_read, cache_write, cache_write_1h = _picos_per_token(rates)
    long_lived = min(request.cache_write_1h, request.cache_write)
    return (
        request.input * input
        + request.output * output
        + request.cache_read * cache_read
        + (request.cache_write - long_lived) * cache_write
        + long_lived * cache_write_1h
    )


@lru_cache(_CACHE_SIZE)
def _picos_per_token(rates: Rates) -> tuple[int, ...]:
    """Whole numbers, so that a request's cost is rounded only once."""
    return tuple(round(rate * 10**6) for rate in astuple(rates))


def _terms(model: str, prices: Prices) -> _Terms:
    own = _own_price(model, prices)
    if own is None:
        return _listed_terms(model)
    if isinstance(own, str):
        return _listed_terms(own)
    return _own_terms(model, tuple(own.items()))


def _own_price(model: str, prices: Prices) -> dict[str, float] | str | None:
    own = prices.models
    if not own:
        return None
    entry = own.get(model) or own.get(model_ids.without_route(model)) or own.get(normalise(model))
    if entry is None or isinstance(entry, str):
        return entry
    return entry.model_dump(exclude_none=True)


@lru_cache(_CACHE_SIZE)
def _listed_terms(model: str) -> _Terms:
    name = normalise(model)
    tariff = MODELS.get(name) or _assumed_tariff(name)
    return _Terms(tariff, model_ids.is_fast(model), model_ids.is_regional(model))


def _family(model: str) -> str:
    return next((each for each in model_ids.families(normalise(model)) if each in FAMILIES), "")


def _assumed_tariff(name: str) -> Tariff:
    """Today's prices of a stand-in. What it used to cost says nothing about this model."""
    relatives = (FAMILIES[family] for family in model_ids.families(name) if family in FAMILIES)
    stand_in = MODELS[next(relatives, DEAREST)]
    today = (replace(stand_in.price(tier, AS_OF_EPOCH), since=0, hours=None) for tier in Tier)
    return Tariff(tuple(today), stand_in.fast_factor)


@lru_cache(_CACHE_SIZE)
def _own_terms(model: str, entry: tuple[tuple[str, float], ...]) -> _Terms:
    """The user's rates hold at every date, prompt size and endpoint.

    Rates that the entry leaves out, and the other tiers, keep the list price's proportions.
    """
    own = dict(entry)
    listed = MODELS.get(normalise(model), _UNLISTED)
    standard = listed.price(Tier.STANDARD, AS_OF_EPOCH)
    rates = replace(standard.rates.times(own["input"] / standard.rates.input), **own)
    prices = []
    for tier in Tier:
        factor = listed.price(tier, AS_OF_EPOCH).rates.input / standard.rates.input
        prices.append(Price(rates.times(factor), tier=tier, search_usd=standard.search_usd))
    return _Terms(Tariff(tuple(prices), listed.fast_factor))
