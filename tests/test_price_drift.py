"""The shipped table against the genai-prices release that it was generated from."""

import sys
from datetime import datetime

import pytest

if sys.version_info < (3, 11):
    pytest.skip("genai-prices needs Python 3.11", allow_module_level=True)

from genai_prices import Usage, calc_price

from orstrum.core.prices import AS_OF, basis, cost
from orstrum.core.requests import Request
from scripts import generate_prices

LIST_PRICES = {"models": {}, "tools": {}}
DAYS = ["2025-01-15", "2026-02-11", "2026-08-01", "2026-11-28", "2026-12-15", AS_OF]
PROMPTS = [9_000, 100_000, 100_001, 200_000, 200_001, 272_000, 272_001]


def both_prices(provider, model, day, prompt, fast=False):
    moment = datetime.fromisoformat(f"{day}T12:00:00+00:00")
    request = Request(model, input=prompt - 8000, output=700, cache_read=5000, cache_write=3000)
    request.cache_write_1h = 1000
    request.at = moment.timestamp()
    request.fast = fast
    usage = Usage(
        input_tokens=prompt,
        output_tokens=700,
        cache_read_tokens=5000,
        cache_write_tokens=3000,
        cache_write_1h_tokens=1000,
    )
    theirs = calc_price(
        usage,
        model,
        provider_id=provider,
        genai_request_timestamp=moment,
        price_context=generate_prices.FAST if fast else None,
    )
    return cost(request, LIST_PRICES), round(theirs.total_price * 10**9)


def test_the_table_is_what_the_script_writes():
    shipped = generate_prices.TARGET.read_text(encoding="utf-8")
    assert shipped == generate_prices.render(), "Run: python scripts/generate_prices.py"


@pytest.mark.parametrize("day", DAYS)
def test_every_model_costs_what_genai_prices_calculates(day):
    for provider, model in generate_prices.sources():
        assert basis(model.id, LIST_PRICES) == "list"
        corrected = model.id in generate_prices.FLAT_SINCE
        for prompt in PROMPTS[:4] if corrected else PROMPTS:
            ours, theirs = both_prices(provider, model.id, day, prompt)
            assert ours == theirs, (model.id, prompt)


@pytest.mark.parametrize(
    ("provider", "model", "fast"),
    [
        ("anthropic", "claude-opus-5-6", True),
        ("anthropic", "claude-fable-5-2", True),
        ("anthropic", "claude-sonnet-4-20250514", False),
        ("aws", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", False),
        ("aws", "global.anthropic.claude-opus-5-5", False),
        ("google", "claude-haiku-4-5@20251001", False),
        ("openai", "gpt-5.5", True),
        ("openai", "gpt-6.3-astra", True),
        ("openai", "gpt-5.1-codex-max", False),
    ],
)
def test_routes_and_fast_mode_cost_what_genai_prices_calculates(provider, model, fast):
    ours, theirs = both_prices(provider, model, AS_OF, 50_000, fast)
    assert ours == theirs
