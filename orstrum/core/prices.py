"""What a model request costs."""

from __future__ import annotations

from functools import lru_cache

from orstrum.core.price_table import AS_OF, AS_OF_EPOCH, DEAREST, FAMILIES, MODELS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from orstrum.core.policy import Prices
    from orstrum.core.requests import Request

    # As in the table, but in whole picodollars: per token, and per web search.
    Rates = tuple[int, ...]
    Period = tuple[int, Rates, int, float, int, Rates]
    Tariff = tuple[tuple[Period, ...], bool, bool]  # then whether the id says fast, and regional

__all__ = ["AS_OF", "basis", "cost", "normalise", "source"]

_RATE_NAMES = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_UNLISTED_SHARES = (1, 1.25, 2)  # of the input rate: no discount on reads, Anthropic's on writes
_REGIONAL_TENTHS = 11
_CACHED_IDS = 256


def cost(request: Request, prices: Prices) -> int:
    """In nanodollars, at the rates of the request's time, or today's where it has none."""
    own = _own_price(request.model, prices) if prices["models"] else None
    if own is None or isinstance(own, str):
        periods, fast, regional = _tariff(own or request.model)
    else:
        periods, fast, regional = _own_tariff(request.model, tuple(own.items()))

    at = request.at or AS_OF_EPOCH
    for period in periods:
        if at >= period[0]:
            break
    _, rates, search, fast_factor, long_above, long_rates = period
    if long_above and (request.context or request.prompt) > long_above:
        rates = long_rates

    picos = (
        request.input * rates[0]
        + request.output * rates[1]
        + request.cache_read * rates[2]
        + request.cache_write * rates[3]
    )
    if request.cache_write_1h:
        picos += min(request.cache_write_1h, request.cache_write) * (rates[4] - rates[3])
    if fast or request.fast:
        picos = picos * round(fast_factor * 100) // 100
    if regional or request.us_only:
        picos = picos * _REGIONAL_TENTHS // 10
    return (picos + request.web_searches * search + 500) // 1000


def basis(model: str, prices: Prices) -> Literal["list", "user", "assumed"]:
    if _own_price(model, prices) is not None:
        return "user"
    return "list" if normalise(model) in MODELS else "assumed"


def source(model: str, prices: Prices) -> str:
    """The basis, or the user's very entry, so that it differs once that has been edited."""
    own = _own_price(model, prices)
    return basis(model, prices) if own is None else repr(own)


@lru_cache(_CACHED_IDS)
def normalise(model: str) -> str:
    """The id as the table would list it. A near miss is never taken for a listed model."""
    if model in MODELS:
        return model
    from orstrum.core.model_ids import canonical, is_fast

    name = canonical(model)
    return f"{name}-fast" if is_fast(model) and f"{name}-fast" in MODELS else name


def _own_price(model: str, prices: Prices) -> dict[str, float] | str | None:
    return prices["models"].get(model) or prices["models"].get(normalise(model))


@lru_cache(_CACHED_IDS)
def _tariff(model: str) -> Tariff:
    if model in MODELS:
        return _periods(model), False, False
    from orstrum.core.model_ids import families, is_fast, is_regional

    name = normalise(model)
    if name not in MODELS:
        name = next((FAMILIES[line] for line in families(name) if line in FAMILIES), DEAREST)
        # What the stand-in used to cost says nothing about this model.
        return (_today(name),), is_fast(model), is_regional(model)
    return _periods(name), is_fast(model), is_regional(model)


@lru_cache(_CACHED_IDS)
def _own_tariff(model: str, entry: tuple[tuple[str, float], ...]) -> Tariff:
    """The user's rates hold at every date, prompt size and endpoint."""
    own = dict(entry)
    name = normalise(model)
    if name in MODELS:
        _, listed, search, fast_factor, _, _ = _today(name)
        shares = tuple(rate / listed[0] for rate in listed[2:])
    else:
        shares, search, fast_factor = _UNLISTED_SHARES, _today(DEAREST)[2], 1
    for key, share in zip(_RATE_NAMES[2:], shares, strict=True):
        own.setdefault(key, own["input"] * share)
    rates = _picos(tuple(own[key] for key in _RATE_NAMES))
    return ((0, rates, search, fast_factor, 0, ()),), False, False


def _today(name: str) -> Period:
    return next(period for period in _periods(name) if period[0] <= AS_OF_EPOCH)


def _periods(name: str) -> tuple[Period, ...]:
    return tuple(
        (since, _picos(rates), round(search * 10**9), fast_factor, long_above, _picos(long_rates))
        for since, rates, search, fast_factor, long_above, long_rates in MODELS[name]
    )


def _picos(usd_per_million: tuple[float, ...]) -> Rates:
    return tuple(round(rate * 10**6) for rate in usd_per_million)
