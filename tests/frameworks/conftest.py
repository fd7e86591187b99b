"""These tests run in an environment of their own: `make test-frameworks`."""

import os
from importlib.util import find_spec

import pytest

from tests.support.model_apis import ModelApis

collect_ignore_glob = [] if find_spec("agents") else ["test_*.py"]

OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "LITELLM_MODE": "PRODUCTION",  # otherwise it reads .env files
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
}
if not collect_ignore_glob:
    os.environ.update(OFFLINE)  # some are read on import


@pytest.fixture
def api(home, monkeypatch):
    with ModelApis() as server:
        settings = {
            "ANTHROPIC_API_KEY": "made-up",
            "ANTHROPIC_BASE_URL": server.url,
            "OPENAI_API_KEY": "made-up",
            "OPENAI_BASE_URL": f"{server.url}/v1",
            # Whatever ignores the base URL ends at the scripted API too, which forwards nothing.
            "HTTPS_PROXY": server.url,
            "NO_PROXY": "127.0.0.1",
        }
        for name, value in (OFFLINE | settings).items():
            monkeypatch.setenv(name, value)
        yield server
