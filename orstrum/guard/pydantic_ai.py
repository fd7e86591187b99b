"""A guard for pydantic-ai: `Agent(model, capabilities=[GuardCapability(guard)])`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_ai import ModelResponse, RunContext, ToolCallPart, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapModelRequestHandler
from pydantic_ai.models import ModelRequestContext

from orstrum.guard import adapter, usage
from orstrum.guard.api import Guard
from orstrum.guard.keeper import Hold


@dataclass
class GuardCapability(AbstractCapability[Any]):
    guard: Guard

    def __post_init__(self) -> None:
        self._responses: list[ModelResponse] = []  # to the request that is under way

    @classmethod
    def get_serialization_name(cls) -> None:
        """A guard is a live object, so no agent spec can name it."""

    def get_ordering(self) -> CapabilityOrdering:
        """It must see each response before another capability can reject or replace it."""
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> "GuardCapability":
        return GuardCapability(self.guard)

    async def wrap_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        handler: WrapModelRequestHandler,
    ) -> ModelResponse:
        async with adapter.arequest(self.guard, _agent_name(ctx)) as hold:
            try:
                return await handler(request_context)
            finally:
                responses = self._responses
                self._responses = []
                asked = request_context.model.model_name
                await adapter.off_the_loop(self.guard, lambda: _record(hold, asked, responses))

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        self._responses.append(response)
        return response

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        await adapter.abegin_tool(self.guard, _agent_name(ctx), call.tool_name)
        return args


def _agent_name(ctx: RunContext[Any]) -> str:
    return (ctx.agent and ctx.agent.name) or adapter.DEFAULT_AGENT


def _record(hold: Hold, asked: str, responses: Sequence[ModelResponse]) -> None:
    """Record one request's responses. There are several where some were rejected."""
    for response in responses:
        model = response.model_name or asked
        if not response.usage.total_tokens:
            raise ValueError(adapter.NO_USAGE.format(model=model, option="the model's settings"))
        counts = usage.with_settings(response.usage, response.provider_details)
        adapter.end_request(hold, model, counts, [call.tool_name for call in response.tool_calls])

    if not responses:
        return
    # A fallback model rejects responses by itself. No hook sees those, but the last lists them.
    *earlier, last = responses
    for attempt in last.failed_attempts or ():
        is_recorded = any(attempt.usage == response.usage for response in earlier)
        if attempt.usage and attempt.usage.total_tokens and not is_recorded:
            adapter.end_request(hold, attempt.model_name, attempt.usage)
