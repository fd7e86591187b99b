"""What a guard's calls cost, as requests for the ledger."""

import time
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from orstrum.core.ceilings import tools
from orstrum.core.model.policy import Prices
from orstrum.core.model.request import Request
from orstrum.core.pricing import prices as pricing
from orstrum.guard import usage


class Costs(Struct, frozen=True):
    prices: Prices
    advice: str  # how to price a model, with a place for its name

    def of_usage(self, model: str, counts: object) -> list[Request]:
        requests = usage.requests(model, counts)
        for request in requests:
            request.model = self._priced_name(request.model)
            request.at = time.time()
            request.nanos = pricing.cost(request, self.prices)
        return requests

    def on_other_model(self, response: Request, model: str) -> int:
        """What a response's tokens would cost on another model, which has none of them cached."""
        cold = replace(response, input=response.input + response.cache_read, cache_read=0)
        return pricing.cost(replace(cold, model=model), self.prices)

    def known(self, model: str) -> str:
        """The name under which a model has a price, or "" for one such as a gateway's alias."""
        try:
            return model and self._priced_name(model)
        except ValueError:
            return ""

    def fee(self, tool: str) -> int:
        """The fixed price of one call."""
        return tools.fee(self.prices, tool) if tool and self.prices.tools else 0

    def fees(self, tool: str) -> list[Request]:
        fee = self.fee(tool)
        return [Request("", at=time.time(), nanos=fee, side=True)] if fee else []

    def _priced_name(self, model: str) -> str:
        """The name under which a model has a price. A guard never assumes one."""
        if pricing.basis(model, self.prices) != "assumed":
            return model
        provider, _, name = model.partition(":")
        is_fine_tuned = provider == "ft"
        if not is_fine_tuned and pricing.basis(name, self.prices) == "user":
            return name
        raise ValueError(
            f"There is no price for the model {model!r}. Give it in dollars per million tokens:"
            f" {self.advice.format(model=model)}"
        )


def attribute(requests: Sequence[Request], agent: str, called: Sequence[str]) -> int:
    """Put requests down to an agent and its tools, and return what they cost together."""
    cost = 0
    for request in requests:
        request.agent = agent
        request.calls = {str(number): tool for number, tool in enumerate(called)}
        cost += request.nanos
    return cost
