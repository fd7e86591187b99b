"""Usage as plain data. tests/frameworks has the libraries' own objects."""

from collections import namedtuple
from dataclasses import make_dataclass

import pytest

from orstrum.guard import Guard
from tests.support.messages_api import MODEL, THIRTY_CENTS

RATES = {"input": 10, "output": 100, "cache_read": 1, "cache_write": 20, "cache_write_1h": 40}
OPENAI = {"prompt_tokens": 5000, "completion_tokens": 100}
PLAIN = {"input_tokens": 5000, "output_tokens": 100}


def cost(usage, model="mine"):
    return Guard(prices={"models": {"mine": RATES}}).record("a", "search", model, usage)


@pytest.mark.parametrize(
    ("usage", "usd"),
    [
        ({**PLAIN, "cache_read_input_tokens": 4000}, 0.064),  # beside the input
        ({**PLAIN, "cache_read_tokens": 4000}, 0.024),  # within it
        ({**PLAIN, "input_token_details": {"cache_read": 3000, "cache_creation": 1000}}, 0.043),
        ({**PLAIN, "input_token_details": {"ephemeral_1h_input_tokens": 1000}}, 0.09),
        ({**PLAIN, "cache_write_tokens": 2000, "cache_write_1h_tokens": 1000}, 0.1),
        ({**OPENAI, "cache_creation_input_tokens": 1000}, 0.07),
        ({**OPENAI, "prompt_cache_hit_tokens": 4000, "prompt_cache_miss_tokens": 1000}, 0.024),
        ({**OPENAI, "cost": 9.5, "queue_time": 0.2, "is_byok": True, "id": "x"}, 0.06),
        (
            {
                **OPENAI,
                "total_tokens": 5200,
                "completion_tokens_details": {"reasoning_tokens": 100},
            },
            0.07,
        ),
        (
            {"promptTokenCount": 900, "toolUsePromptTokenCount": 100, "thoughtsTokenCount": 100},
            0.02,
        ),
        ({**OPENAI, "prompt_tokens_details": {"cache_type": "ephemeral"}}, 0.06),
        ({"inputTokens": 5000, "outputTokens": 100, "totalTokens": 5100}, 0.06),  # Bedrock
        ({"inputTokens": 5000, "cacheReadInputTokens": 4000, "cacheWriteInputTokens": 500}, 0.064),
        ({**OPENAI, "prompt_tokens_details": {"audio_tokens": 0, "cached_tokens": None}}, 0.06),
        ({"prompt_tokens": 5000, "total_tokens": 5000}, 0.05),  # an embedding
        ({"input_tokens": 0, "output_tokens": 0}, 0),
        (namedtuple("Usage", PLAIN)(**PLAIN), 0.06),
        (make_dataclass("Usage", PLAIN, slots=True)(**PLAIN), 0.06),
    ],
)
def test_each_count_is_priced_once(usage, usd):
    assert cost(usage) == usd


@pytest.mark.parametrize(
    ("usage", "complaint"),
    [
        ({**PLAIN, "cached_tokens": 4000}, "cached_tokens"),
        ({**PLAIN, "mystery_units": 5}, "mystery_units"),
        ({**PLAIN, "input_token_details": {"novel": 5}}, "input_token_details.novel"),
        ({**PLAIN, "details": {"advisor_input_tokens": 5}}, "advisor"),
        ({**OPENAI, "prompt_tokens_details": {"audio_tokens": 5}}, "audio_tokens"),
        (
            {
                "promptTokenCount": 9,
                "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 9}],
            },
            "audio_tokens",
        ),
        ({**PLAIN, "cache_read_input_tokens": 9, "cache_write_tokens": 9}, "may or may not"),
        ({**PLAIN, "cache_read_tokens": 6000}, "should include"),
        ({**PLAIN, "prompt_tokens": 4000}, "two different counts"),
        ({**PLAIN, "completion_tokens": 200}, "should be equal"),
        ({**OPENAI, "total_tokens": 5500}, "400 tokens that no count explains"),
        ({**PLAIN, "output_tokens": "many"}, "token count"),
        ({"input_tokens": None, "output_tokens": 100}, "final message"),
        (None, "Of a stream"),
    ],
)
def test_what_is_not_understood_raises_and_is_not_priced_in_part(usage, complaint):
    guard = Guard()
    with pytest.raises(ValueError, match=complaint):
        guard.record("a", "search", MODEL, usage)
    assert guard.spent_usd() == 0


@pytest.mark.parametrize("prefix", ["", "anthropic:", "anthropic/", "gateway/anthropic:", "acme:"])
def test_a_models_name_may_carry_its_provider(prefix):
    assert cost(THIRTY_CENTS, prefix + MODEL) == 0.3
    assert cost(PLAIN, prefix + "mine") == 0.06


def test_a_fine_tuned_model_does_not_take_its_bases_price():
    with pytest.raises(ValueError, match="no price"):
        cost(PLAIN, "ft:mine:acme")


def test_a_tier_is_read_wherever_its_library_puts_it():
    flex = cost({**OPENAI, "service_tier": "flex"}, "gpt-5")
    assert flex == cost(OPENAI, "gpt-5") / 2
    assert cost({**PLAIN, "input_token_details": {"flex": 5000}}, "gpt-5") == flex


def test_a_runs_sum_of_short_prompts_is_not_priced_as_a_long_one():
    one = {"input_tokens": 100_000, "output_tokens": 0}
    ten = {"input_tokens": 1_000_000, "output_tokens": 0}
    model = "gemini-3.1-pro"
    assert cost({**ten, "requests": 10}, model) == 10 * cost(one, model) < cost(ten, model)


def test_an_advisors_pass_is_added_once_also_where_the_totals_hold_the_others():
    passes = [
        {"type": "compaction", "input_tokens": 1000},
        {"type": "advisor_message", "model": MODEL, **THIRTY_CENTS},
        {"type": "message", "input_tokens": 4000, "output_tokens": 100},
    ]
    assert cost({"input_tokens": 4000, "output_tokens": 100, "iterations": passes}) == 0.36
    assert cost({**OPENAI, "iterations": passes}) == 0.36
