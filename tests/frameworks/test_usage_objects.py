"""One response costs the same, whichever library has received it."""

import dataclasses
import json

import agents
import anthropic
import litellm
import openai
import pydantic_ai
import pytest
from google import genai
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from msgspec.structs import replace
from pydantic import TypeAdapter

from orstrum.guard import Guard
from tests.support.messages_api import MODEL
from tests.support.model_apis import Tokens

GPT = "gpt-6.1-sol"
RATES = {"input": 4, "output": 20, "cache_read": 0.4, "cache_write": 5, "cache_write_1h": 8}
HELLO = [{"role": "user", "content": "hello"}]
EVERY_KIND = Tokens(1000, 700, reasoning=300, read=50_000, short_write=2000, long_write=3000)
# Some APIs have only one kind of cache write, and some have none.
SHORT_WRITES = replace(EVERY_KIND, long_write=0)
NO_WRITES = replace(SHORT_WRITES, short_write=0)
COSTS = [(EVERY_KIND, 0.072), (SHORT_WRITES, 0.048), (NO_WRITES, 0.038)]


def anthropic_message(api):
    return anthropic.Anthropic().messages.create(model=MODEL, max_tokens=9, messages=HELLO).usage


def anthropic_stream(api):
    with anthropic.Anthropic().beta.messages.stream(model=MODEL, max_tokens=9, messages=HELLO) as s:
        return s.get_final_message().usage


def openai_response(api):
    return openai.OpenAI().responses.create(model=GPT, input="hello").usage


def openai_chat(api):
    return openai.OpenAI().chat.completions.create(model=GPT, messages=HELLO).usage


def deepseek(api):
    return openai.OpenAI().chat.completions.create(model="deepseek-chat", messages=HELLO).usage


def google(api):
    with genai.Client(api_key="made-up", http_options={"base_url": api.url}) as client:
        return client.models.generate_content(model="gemini", contents="hello").usage_metadata


def litellm_anthropic(api):
    return litellm.completion(f"anthropic/{MODEL}", HELLO, api_base=api.url).usage


def litellm_deepseek(api):
    options = {"api_base": f"{api.url}/v1", "api_key": "made-up"}
    return litellm.completion("deepseek/deepseek-chat", HELLO, **options).usage


def litellm_google(api):
    options = {"api_base": api.url, "api_key": "made-up"}
    return litellm.completion("gemini/gemini-2.5-pro", HELLO, **options).usage


def langchain_anthropic(api):
    return ChatAnthropic(model=MODEL, max_tokens=9).invoke("hello").usage_metadata


def langchain_openai(api):
    return ChatOpenAI(model=GPT).invoke("hello").usage_metadata


def pydantic_ai_response(api):
    return pydantic_ai.Agent(f"anthropic:{MODEL}").run_sync("hello").response.usage


def pydantic_ai_run(api):
    return pydantic_ai.Agent(f"anthropic:{MODEL}").run_sync("hello").usage


def pydantic_ai_openai(api):
    return pydantic_ai.Agent(f"openai:{GPT}").run_sync("hello").response.usage


def openai_agents_run(api):
    model = agents.OpenAIResponsesModel(GPT, openai.AsyncOpenAI())
    return agents.Runner.run_sync(agents.Agent("a", model=model), "hello").context_wrapper.usage


LIBRARIES = {
    anthropic_message: EVERY_KIND,
    anthropic_stream: EVERY_KIND,
    openai_response: EVERY_KIND,
    openai_chat: SHORT_WRITES,
    deepseek: NO_WRITES,
    google: NO_WRITES,
    litellm_anthropic: EVERY_KIND,
    litellm_deepseek: NO_WRITES,
    litellm_google: NO_WRITES,
    langchain_anthropic: EVERY_KIND,
    langchain_openai: SHORT_WRITES,
    pydantic_ai_response: EVERY_KIND,
    pydantic_ai_run: EVERY_KIND,
    pydantic_ai_openai: SHORT_WRITES,  # it drops the lifetimes of OpenAI's writes
    openai_agents_run: EVERY_KIND,
}


def plain_forms(usage):
    """The dicts that a user would make of a usage object."""
    if isinstance(usage, dict):
        return [json.loads(json.dumps(usage))]
    if dataclasses.is_dataclass(usage):
        return [dataclasses.asdict(usage), TypeAdapter(type(usage)).dump_python(usage, mode="json")]
    return [usage.model_dump(), usage.model_dump(mode="json", by_alias=True, exclude_none=True)]


@pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")  # from within LiteLLM
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_response_costs_the_same_through_each_library_and_as_a_dict(api, library):
    api.tokens = LIBRARIES[library]
    expected = next(usd for tokens, usd in COSTS if tokens == api.tokens)
    usage = library(api)
    guard = Guard(prices={"models": {"mine": RATES}})
    for form in (usage, *plain_forms(usage)):
        assert guard.record("a", "search", "mine", form) == expected, form
