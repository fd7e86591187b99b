"""The records that the price table is made of."""

from msgspec import Struct
from msgspec.structs import astuple

from orstrum.core.model.request import Tier
from orstrum.core.model.units import DAY

EPOCH_WEEKDAY = 3  # counted from Monday
SATURDAY = 5


class Rates(Struct, frozen=True, cache_hash=True):
    """Dollars per million tokens. The names are those of `Request` and of `prices.models`."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float

    def times(self, factor: float) -> "Rates":
        return Rates(*(rate * factor for rate in astuple(self)))


class LongPrompt(Struct, frozen=True):
    """The rates for a whole request whose prompt has more tokens than `above`."""

    above: int
    rates: Rates


class Hours(Struct, frozen=True):
    """A part of each day, in seconds after midnight UTC."""

    start: int
    end: int
    weekdays_since: int = 0  # from this time on, the hours do not hold at weekends
    holidays: frozenset[int] = frozenset()  # the UTC midnight of each day on which they do not hold

    def hold_at(self, moment: float) -> bool:
        days, seconds = divmod(moment, DAY)
        if 0 < self.weekdays_since <= moment and (days + EPOCH_WEEKDAY) % 7 >= SATURDAY:
            return False
        return self.start <= seconds < self.end and days * DAY not in self.holidays


class Price(Struct, frozen=True):
    """What a model costs in one tier, from a date on and during certain hours."""

    rates: Rates
    long: LongPrompt | None = None
    tier: Tier = Tier.STANDARD
    since: int = 0  # in epoch seconds
    hours: Hours | None = None
    search_usd: float = 10  # per thousand web searches

    def holds_at(self, moment: float) -> bool:
        if self.hours and not self.hours.hold_at(moment):
            return False
        return not self.since or self.since <= moment

    def rates_for(self, prompt: int) -> Rates:
        if self.long and prompt > self.long.above:
            return self.long.rates
        return self.rates


class Tariff(Struct, frozen=True):
    """All of a model's prices. Within a tier, the last price that holds is the one in force."""

    prices: tuple[Price, ...]
    fast_factor: float = 1  # what Anthropic's fast mode multiplies the rates by

    def price(self, tier: Tier, moment: float) -> Price:
        """A tier that the model is not sold in costs the standard price."""
        for price in reversed(self.prices):
            if price.tier is tier and price.holds_at(moment):
                return price
        return self.price(Tier.STANDARD, moment)
