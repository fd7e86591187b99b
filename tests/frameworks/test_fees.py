"""What a response costs beyond its plain tokens, and responses that end in an odd way."""

import asyncio

import agents
import openai
import pydantic
import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy
from langchain_openai import ChatOpenAI

from orstrum.guard import Guard
from orstrum.guard.langchain import GuardMiddleware
from orstrum.guard.openai_agents import GuardedRunner
from tests.frameworks.test_adapters import (
    GPT,
    HELLO,
    langchain_agent,
    langchain_astream,
    langchain_stream,
    openai_agent,
    openai_run,
    openai_stream,
    under,
)


@pytest.fixture(autouse=True)
def one_request(api):
    api.calls_left = 0


async def langchain_responses(guard):
    await langchain_agent(guard, ChatOpenAI(model=GPT, use_responses_api=True)).ainvoke(HELLO)


@pytest.mark.parametrize("run", [openai_run, openai_stream, langchain_responses])
def test_openais_searches_cost_their_fee_and_an_opened_page_does_not(api, run):
    def add_searches(whole, events):
        actions = [{"type": "search", "query": "x"}] * 3 + [{"type": "open_page", "url": "x"}]
        for number, action in enumerate(actions):
            call = {"type": "web_search_call", "id": f"ws{number}", "status": "completed"}
            whole["output"].insert(0, call | {"action": action})

    api.amend = add_searches
    asyncio.run(run(guard := under(1)))
    assert guard.spent_usd() == 0.33


def test_anthropics_count_of_searches_reaches_langchains_guard(api):
    searches = {"web_search_requests": 5, "web_fetch_requests": 1}
    api.amend = lambda whole, events: whole["usage"].update(server_tool_use=searches)
    langchain_agent(guard := under(1)).invoke(HELLO)
    assert guard.spent_usd() == 0.35


def test_anthropics_searches_are_counted_in_langchains_stream(api):
    def add_search(whole, events):
        call = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
        query = {"type": "input_json_delta", "partial_json": '{"query": "x"}'}
        events[-2:-2] = [
            {"type": "content_block_start", "index": 5, "content_block": call},
            {"type": "content_block_delta", "index": 5, "delta": query},
            {"type": "content_block_stop", "index": 5},
        ]

    api.amend = add_search
    asyncio.run(langchain_stream(guard := under(1)))
    assert guard.spent_usd() == 0.31


@pytest.mark.parametrize(("tier", "factor"), [("priority", 2), ("flex", 0.5), ("auto", 1)])
@pytest.mark.parametrize("field", ["extra_args", "extra_body"])
@pytest.mark.parametrize("set_on", ["the agent", "the run"])
def test_the_tier_that_an_agent_asks_for_sets_its_price(tier, factor, field, set_on):
    def cost(agent_options, **run_options):
        agent = openai_agent(name="gpt-5.4", **agent_options)
        asyncio.run(GuardedRunner(guard := Guard()).run(agent, "hello", **run_options))
        return guard.spent_usd()

    asking = {"model_settings": agents.ModelSettings(**{field: {"service_tier": tier}})}
    in_tier = cost(asking) if set_on == "the agent" else cost({}, run_config=asking)
    assert in_tier == pytest.approx(factor * cost({}))


@pytest.mark.parametrize("is_async", [False, True])
def test_a_structured_answer_that_is_cut_short_is_paid_for(api, is_async):
    api.amend = lambda whole, events: whole["choices"][0].update(finish_reason="length")
    answer = ProviderStrategy(pydantic.create_model("Answer", total=int))
    middleware = [GuardMiddleware(guard := under(1))]
    agent = create_agent(ChatOpenAI(model=GPT), response_format=answer, middleware=middleware)
    with pytest.raises(openai.LengthFinishReasonError):
        asyncio.run(agent.ainvoke(HELLO)) if is_async else agent.invoke(HELLO)
    assert guard.spent_usd() == 0.3


def test_a_stream_that_ends_twice_keeps_its_models_name(api):
    ending = {"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": "stop"}
    api.amend = lambda whole, events: events[-1].update(choices=[ending])
    asyncio.run(langchain_astream(guard := under(1)))
    assert guard.spent_usd() == 0.3
