"""A guard for LangChain: `create_agent(model, tools, middleware=[GuardMiddleware(guard)])`."""

import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain.agents.structured_output import StructuredOutputError
from langchain_core.messages import AIMessage, BaseMessage
from langgraph.config import get_config

from orstrum.guard import adapter, usage
from orstrum.guard.api import Guard
from orstrum.guard.keeper import DEFAULT_AGENT, Hold


class GuardMiddleware(AgentMiddleware[Any, Any, Any]):
    """Put it last among the middleware, so that it sees each retry and each fallback."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        with adapter.begin_request(self._guard, _agent_name(), _model_name(request)) as hold:
            try:
                response = handler(request)
            except Exception as error:
                _record_failure(hold, request, error)
                raise
            _record(hold, request, response.result)
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        async with adapter.arequest(self._guard, _agent_name(), _model_name(request)) as hold:
            try:
                response = await handler(request)
            except Exception as error:
                record = partial(_record_failure, hold, request, error)
                await adapter.off_the_loop(self._guard, record)
                raise
            await adapter.off_the_loop(
                self._guard, partial(_record, hold, request, response.result)
            )
        return response

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> Any:
        adapter.begin_tool(self._guard, _agent_name(), request.tool_call["name"])
        return handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        await adapter.abegin_tool(self._guard, _agent_name(), request.tool_call["name"])
        return await handler(request)


def _agent_name() -> str:
    return str(get_config().get("metadata", {}).get("lc_agent_name") or DEFAULT_AGENT)


def _model_name(request: ModelRequest[Any]) -> str:
    return str(getattr(request.model, "model_name", "") or getattr(request.model, "model", ""))


def _is_from_cache(message: AIMessage) -> bool:
    """LangChain's own cache repeats the first response's tokens, and marks them as free."""
    return dict(message.usage_metadata or {}).get("total_cost") == 0


def _record_failure(hold: Hold, request: ModelRequest[Any], error: Exception) -> None:
    """A structured answer that is invalid, or cut short, is paid for all the same."""
    completion = getattr(error, "completion", None)  # in OpenAI's LengthFinishReasonError
    if isinstance(error, StructuredOutputError):
        _record(hold, request, [error.ai_message])
    elif completion and getattr(completion, "usage", None):
        counts = usage.with_settings(completion.usage, vars(completion))
        adapter.end_request(hold, completion.model, counts)


def _once(value: Any) -> Any:
    """LangChain joins the metadata of a stream's chunks, and some gateways send it twice."""
    return re.sub(r"^(.+?)\1+$", r"\1", value) if isinstance(value, str) else value


def _with_searches(counts: dict[str, Any], message: AIMessage) -> dict[str, Any]:
    billed = (message.response_metadata.get("usage") or {}).get("server_tool_use")
    if billed:  # Anthropic's own count, which a stream loses
        return counts | {"server_tool_use": billed}
    calls = (each for each in message.content_blocks if each["type"] == "server_tool_call")
    return usage.with_searches(
        counts, [each["args"] for each in calls if each["name"] == "web_search"]
    )


def _record(hold: Hold, request: ModelRequest[Any], messages: Sequence[BaseMessage]) -> None:
    for message in messages:
        if not isinstance(message, AIMessage) or _is_from_cache(message):
            continue
        metadata = {key: _once(value) for key, value in message.response_metadata.items()}
        model = str(metadata.get("model_name") or _model_name(request))
        if not (message.usage_metadata and message.usage_metadata["total_tokens"]):
            raise ValueError(adapter.NO_USAGE.format(model=model, option="stream_usage=True"))
        counts = usage.with_settings(message.usage_metadata, metadata, metadata.get("usage"))
        counts = _with_searches(counts, message)
        adapter.end_request(hold, model, counts, [call["name"] for call in message.tool_calls])
