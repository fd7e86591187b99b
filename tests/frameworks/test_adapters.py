"""Each framework's real agent loop, under a guard, against a scripted API."""

import asyncio
import json
import threading
from contextlib import suppress

import agents
import openai
import pydantic
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_anthropic import ChatAnthropic
from langchain_core.caches import InMemoryCache
from langchain_openai import ChatOpenAI
from pydantic_ai.capabilities import ModelFallback
from pydantic_ai.models.fallback import FallbackModel

from orstrum.engine import live
from orstrum.guard import CeilingReached, Guard, adapter
from orstrum.guard.langchain import GuardMiddleware
from orstrum.guard.openai_agents import GuardedRunner
from orstrum.guard.pydantic_ai import GuardCapability
from tests.support.cli import orstrum, write
from tests.support.messages_api import MODEL, THIRTY_CENTS
from tests.support.model_apis import ANSWER, Tokens

GPT = "house-model"  # a name for which no library has rules of its own
PRICES = {"models": {GPT: {"input": 4, "output": 20}}}
HELLO = {"messages": [{"role": "user", "content": "hello"}]}


def search(input: str = "") -> str:
    """Look something up."""
    return "nothing yet"


def openai_agent(kind=agents.OpenAIResponsesModel, name=GPT, **options):
    model = kind(name, openai.AsyncOpenAI())
    return agents.Agent("scout", model=model, tools=[agents.function_tool(search)], **options)


def langchain_agent(guard, model=None):
    model = model or ChatAnthropic(model=MODEL, max_tokens=9000)
    return create_agent(model, [search], name="scout", middleware=[GuardMiddleware(guard)])


def pydantic_agent(guard, model=f"anthropic:{MODEL}"):
    capabilities = [GuardCapability(guard)]
    return pydantic_ai.Agent(model, name="scout", tools=[search], capabilities=capabilities)


async def openai_run(guard):
    return (await GuardedRunner(guard).run(openai_agent(), "hello")).final_output


async def openai_run_sync(guard):
    def run():
        return GuardedRunner(guard).run_sync(openai_agent(), "hello").final_output

    return await asyncio.to_thread(run)


async def openai_stream(guard, agent=None):
    result = GuardedRunner(guard).run_streamed(agent or openai_agent(), "hello")
    async for _ in result.stream_events():
        pass
    return result.final_output


async def langchain_invoke(guard):
    return (await asyncio.to_thread(langchain_agent(guard).invoke, HELLO))["messages"][-1].text


async def langchain_ainvoke(guard):
    return (await langchain_agent(guard, ChatOpenAI(model=GPT)).ainvoke(HELLO))["messages"][-1].text


async def langchain_stream(guard):
    chunks = langchain_agent(guard).stream(HELLO, stream_mode="messages")
    return "".join(chunk.text for chunk, _ in await asyncio.to_thread(list, chunks))


async def langchain_astream(guard, stream_usage=True):
    agent = langchain_agent(guard, ChatOpenAI(model=GPT, stream_usage=stream_usage))
    return "".join([chunk.text async for chunk, _ in agent.astream(HELLO, stream_mode="messages")])


async def pydantic_run(guard):
    return (await pydantic_agent(guard).run("hello")).output


async def pydantic_stream(guard):
    async with pydantic_agent(guard).run_stream("hello") as result:
        return await result.get_output()


async def pydantic_stream_events(guard):
    async with pydantic_agent(guard, f"openai-chat:{GPT}").run_stream_events("hello") as events:
        return [event async for event in events][-1].result.output


OPENAI = [openai_run, openai_stream]
ASYNC = [*OPENAI, langchain_ainvoke, langchain_astream, pydantic_run, pydantic_stream]
ALL = [*ASYNC, openai_run_sync, langchain_invoke, langchain_stream, pydantic_stream_events]
ONE_OF_EACH = [openai_run, langchain_ainvoke, pydantic_run]


def under(usd, **options):
    return Guard(total_usd=usd, prices=PRICES, **options)


@pytest.mark.parametrize("run", ALL)
def test_thirty_cent_requests_under_a_dollar_spend_ninety_cents(api, run):
    guard = under(1)
    message = r"stopped the agent scout at total_usd: \$0.90 of \$1.00 is spent"
    with pytest.raises(CeilingReached, match=message):
        asyncio.run(run(guard))
    assert len(api.requests) == 3
    assert "stream" not in run.__name__ or all(request["stream"] for request in api.requests)
    assert guard.spent_usd("scout") == guard.spent_usd("scout", "search") == 0.9


@pytest.mark.parametrize("run", ALL)
def test_an_agent_that_finishes_in_time_gives_its_answer(api, run):
    api.calls_left = 2
    guard = under(1)
    assert asyncio.run(run(guard)).endswith(ANSWER)
    assert (guard.spent_usd(), guard.spent_usd(tool="search")) == (0.9, 0.6)


@pytest.mark.parametrize("run", ALL)
def test_a_failed_request_frees_its_hold(api, run):
    api.status = 400
    guard = under(1)
    with pytest.raises(Exception, match="400"):
        asyncio.run(run(guard))
    assert guard.can_call("other", "search", 1)


@pytest.mark.parametrize("run", ASYNC)
def test_a_cancelled_request_frees_its_hold(api, run):
    api.may_answer.clear()
    guard = under(1)

    async def main():
        task = asyncio.create_task(run(guard))
        assert await asyncio.to_thread(api.asked.wait, 60)
        assert not guard.can_call("other", "search", 1)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert guard.can_call("other", "search", 1)


@pytest.mark.parametrize("run", ONE_OF_EACH)
def test_agents_that_run_at_once_share_the_total(api, run):
    api.calls_left = 100
    guard = under(2, tool_usd=None)

    async def main():
        return await asyncio.gather(*(run(guard) for _ in range(8)), return_exceptions=True)

    assert {type(outcome) for outcome in asyncio.run(main())} == {CeilingReached}
    assert (len(api.requests), guard.spent_usd()) == (6, 1.8)


@pytest.mark.parametrize("run", ONE_OF_EACH)
@pytest.mark.parametrize("cheap_agent", ["triage", "scout"])
def test_a_cheap_models_cost_is_no_estimate_for_a_dear_one(api, run, cheap_agent):
    api.calls_left = 0
    guard = under(2, tool_usd=None)
    with adapter.begin_request(guard, cheap_agent) as hold:
        adapter.end_request(hold, "gpt-5-nano", THIRTY_CENTS)

    async def main():
        return await asyncio.gather(*(run(guard) for _ in range(20)), return_exceptions=True)

    asyncio.run(main())
    assert len(api.requests) == 6


@pytest.mark.parametrize("run", ONE_OF_EACH)
def test_cheap_requests_wait_for_each_other_and_are_not_refused(api, run):
    api.calls_left = 0
    api.tokens = Tokens(fresh=2000, output=100)
    guard = under(1)

    async def main():
        return await asyncio.gather(*(run(guard) for _ in range(8)))

    assert asyncio.run(main()) == [ANSWER] * 8
    assert guard.spent_usd() == 0.08


@pytest.mark.parametrize("run", [*ONE_OF_EACH, langchain_invoke])
def test_a_tool_has_its_own_ceiling_and_price(api, run):
    guard = Guard({"search": 1}, prices={**PRICES, "tools": {"search": 0.01}})
    with pytest.raises(CeilingReached, match="denied search to the agent scout at tool_usd"):
        asyncio.run(run(guard))
    assert guard.spent_usd(tool="search") == 0.92  # three responses, and two calls that ran


@pytest.mark.parametrize("run", ONE_OF_EACH)
def test_an_adapter_works_under_the_users_policy(api, run, home):
    write(home / ".config/orstrum/policy.json", {"ceilings": {"session_usd": 1}, "prices": PRICES})
    guard = Guard.from_policy()
    with pytest.raises(CeilingReached, match=r"ceilings.session_usd: \$0.90 of \$1.00"):
        asyncio.run(run(guard))
    guard.close()
    assert json.loads(orstrum("report", "--json").stdout)["total"]["usd"] == 0.9


@pytest.mark.parametrize("run", ASYNC)
@pytest.mark.parametrize("status", [200, 400])
def test_an_adapter_never_waits_for_the_ledger_on_the_event_loop(
    api, run, status, home, monkeypatch
):
    ceilings = {"session_usd": 1, "tool_usd": {"*": 5}}
    write(home / ".config/orstrum/policy.json", {"ceilings": ceilings, "prices": PRICES})
    api.calls_left = 1
    api.status = status
    guard = Guard.from_policy()
    threads = set()
    handle = live.handle

    def watched(*arguments):
        threads.add(threading.current_thread())
        return handle(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(live, "handle", watched)
        with suppress(openai.BadRequestError, pydantic_ai.ModelHTTPError):
            asyncio.run(run(guard))
    assert threads
    assert threading.current_thread() not in threads
    assert guard.spent_usd() == {200: 0.6, 400: 0}[status]
    guard.close()


def test_a_stream_without_usage_is_never_free(api):
    with pytest.raises(ValueError, match="stream_usage=True"):
        asyncio.run(langchain_astream(under(1), stream_usage=False))
    with pytest.raises(ValueError, match="include_usage=True"):
        asyncio.run(openai_stream(under(1), openai_agent(agents.OpenAIChatCompletionsModel)))
    assert len(api.requests) == 2


def test_the_runs_own_hooks_and_model_are_honoured(api):
    heard = []

    class Own(agents.RunHooks):
        async def on_llm_start(self, context, agent, system_prompt, input_items):
            heard.append("request")

        async def on_tool_end(self, context, agent, tool, result):
            heard.append(result)

    api.calls_left = 1
    guard = under(1)
    config = agents.RunConfig(model=openai_agent().model)
    agent = openai_agent(name="gpt-5-nano")
    asyncio.run(GuardedRunner(guard).run(agent, "hello", hooks=Own(), run_config=config))
    assert heard == ["request", "nothing yet", "request"]
    assert guard.spent_usd() == 0.6


def test_an_agent_that_serves_as_a_tool_is_guarded_too(api):
    guard = under(1)
    inner = GuardedRunner(guard).as_tool(openai_agent(), "search", "Look it up.")
    outer = openai_agent().clone(name="lead", tools=[inner])
    with pytest.raises(CeilingReached):
        asyncio.run(GuardedRunner(guard).run(outer, "hello"))
    assert (guard.spent_usd("lead"), guard.spent_usd("scout")) == (0.3, 0.6)


def test_a_failed_request_of_such_an_agent_frees_its_hold(api):
    class Broken(agents.OpenAIResponsesModel):
        async def get_response(self, *details, **named):
            raise ConnectionError

    api.calls_left = 1
    guard = under(1)
    runner = GuardedRunner(guard)
    inner = runner.as_tool(openai_agent(Broken), "search", "Look it up.")
    outer = openai_agent().clone(name="lead", tools=[inner])
    assert asyncio.run(runner.run(outer, "hello")).final_output == ANSWER
    assert guard.spent_usd() == 0.6
    assert guard.can_call("other", "search", 0.4)


def test_a_chain_of_fallbacks_is_estimated_at_its_first_models_prices(api):
    api.calls_left = 0
    guard = under(2)
    with adapter.begin_request(guard, "triage") as hold:
        adapter.end_request(hold, "gpt-5-nano", THIRTY_CENTS)
    agent = pydantic_agent(guard, FallbackModel(f"anthropic:{MODEL}", "anthropic:claude-haiku-4-5"))

    async def main():
        await asyncio.gather(*(agent.run("hello") for _ in range(20)), return_exceptions=True)

    asyncio.run(main())
    assert len(api.requests) == 6


def test_a_response_that_a_fallback_model_rejects_is_counted(api):
    api.calls_left = 0

    def is_from_claude(response: pydantic_ai.ModelResponse) -> bool:
        return response.model_name == MODEL

    model = FallbackModel(f"anthropic:{MODEL}", f"openai:{GPT}", fallback_on=is_from_claude)
    guard = under(1)
    asyncio.run(pydantic_agent(guard, model).run("hello"))
    assert (len(api.requests), guard.spent_usd()) == (2, 0.6)


@pytest.mark.parametrize("run", [*OPENAI, openai_run_sync])
def test_a_response_that_is_cut_short_fails_its_run_and_is_counted(api, run):
    api.calls_left = 0
    api.is_cut_short = True
    guard = under(1)
    for _ in range(3):
        with pytest.raises(agents.ModelBehaviorError):
            asyncio.run(run(guard))
    assert guard.spent_usd("scout") == 0.9
    with pytest.raises(CeilingReached):
        asyncio.run(run(guard))


@pytest.mark.parametrize("is_async", [False, True])
def test_retries_of_a_response_that_does_not_fit_its_schema_stop_at_the_ceiling(api, is_async):
    schema = pydantic.create_model("search", missing=int)
    guard = under(1)
    retries = ModelRetryMiddleware(max_retries=6, initial_delay=0, on_failure="error")
    agent = create_agent(
        ChatOpenAI(model=GPT),
        response_format=ToolStrategy(schema, handle_errors=False),
        middleware=[retries, GuardMiddleware(guard)],
    )
    with pytest.raises(CeilingReached):
        asyncio.run(agent.ainvoke(HELLO)) if is_async else agent.invoke(HELLO)
    assert (len(api.requests), guard.spent_usd()) == (3, 0.9)


def test_an_answer_from_langchains_cache_costs_nothing(api):
    api.calls_left = 0
    guard = under(1)
    agent = langchain_agent(guard, ChatOpenAI(model=GPT, cache=InMemoryCache()))
    for _ in range(5):
        agent.invoke(HELLO)
    assert (len(api.requests), guard.spent_usd()) == (1, 0.3)


def test_a_stream_that_is_left_early_is_counted_as_far_as_it_went(api):
    api.calls_left = 0
    guard = under(1)

    async def main():
        async with pydantic_agent(guard).run_stream("hello"):
            pass

    asyncio.run(main())
    assert guard.spent_usd() >= 0.2  # the prompt
    assert guard.can_call("other", "search", 0.7)


def test_failed_responses_of_agents_that_serve_as_tools_are_counted_once(api):
    class CutShort(agents.OpenAIResponsesModel):
        async def get_response(self, *details, **named):
            api.is_cut_short = True
            try:
                return await super().get_response(*details, **named)
            finally:
                api.is_cut_short = False

    api.calls_left = 1
    guard = under(2)
    runner = GuardedRunner(guard)
    inner = runner.as_tool(openai_agent(CutShort), "search", "Look it up.")
    result = asyncio.run(runner.run(openai_agent().clone(name="lead", tools=[inner]), "hello"))
    assert (guard.spent_usd("lead"), guard.spent_usd("scout")) == (0.6, 0.3)
    assert len(result.context_wrapper.usage.request_usage_entries) == len(api.requests) == 3


@pytest.mark.parametrize(("own", "usd"), [(None, 0.3), ({"model": "gpt-5-nano"}, 0.0045)])
def test_an_agent_as_a_tool_is_priced_as_the_model_that_it_inherits(api, own, usd):
    api.calls_left = 1
    guard = under(2)
    runner = GuardedRunner(guard)
    inner = runner.as_tool(openai_agent(name="gpt-5-nano"), "search", "Look.", run_config=own)
    outer = openai_agent().clone(name="lead", tools=[inner])
    asyncio.run(runner.run(outer, "hello", run_config=agents.RunConfig(model=outer.model)))
    assert api.requests[1]["model"] == ("gpt-5-nano" if own else GPT)
    assert guard.spent_usd("scout") == usd


@pytest.mark.parametrize("failures", [0, 1])
def test_a_long_prompt_keeps_its_price_after_a_retry(api, failures):
    errors = [ConnectionError()] * failures

    class Flaky(agents.OpenAIResponsesModel):
        async def get_response(self, *details, **named):
            if errors:
                raise errors.pop()
            return await super().get_response(*details, **named)

    api.calls_left = 0
    api.tokens = Tokens(fresh=300_000, output=1000)
    backoff = {"initial_delay": 0}
    retry = agents.ModelRetrySettings(max_retries=1, policy=lambda _: True, backoff=backoff)
    agent = openai_agent(Flaky, "gpt-5.4", model_settings=agents.ModelSettings(retry=retry))
    guard = Guard()
    asyncio.run(GuardedRunner(guard).run(agent, "hello"))
    assert guard.spent_usd() == 1.5225


@pytest.mark.parametrize("error", [KeyError, asyncio.CancelledError])
@pytest.mark.parametrize(("model", "usd"), [(f"anthropic:{MODEL}", 0.2), (f"openai-chat:{GPT}", 0)])
def test_a_stream_that_is_broken_off_is_counted_as_far_as_it_is_known(api, error, model, usd):
    api.calls_left = 0
    guard = under(1)

    async def main():
        async with pydantic_agent(guard, model).run_stream("hello"):
            raise error

    with pytest.raises(error):
        asyncio.run(main())
    assert guard.spent_usd() == usd
    assert guard.can_call("other", "search", 0.8)


@pytest.mark.parametrize("is_capability", [False, True])
@pytest.mark.parametrize("rejected", [{MODEL}, {MODEL, GPT}])
def test_each_response_in_a_chain_of_fallbacks_is_counted_once(api, is_capability, rejected):
    def is_rejected(response: pydantic_ai.ModelResponse) -> bool:
        return response.model_name in rejected

    guard = under(1)
    model = f"anthropic:{MODEL}"
    capabilities = [GuardCapability(guard)]
    if is_capability:
        capabilities.append(ModelFallback(f"openai:{GPT}", fallback_on=is_rejected))
    else:
        model = FallbackModel(model, f"openai:{GPT}", fallback_on=is_rejected)
    with suppress(pydantic_ai.FallbackExceptionGroup):
        asyncio.run(pydantic_ai.Agent(model, capabilities=capabilities).run("hello"))
    assert (len(api.requests), guard.spent_usd()) == (2, 0.6)
