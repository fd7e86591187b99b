"""A guard for pydantic-ai: `Agent(model, capabilities=[GuardCapability(guard)])`."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import ModelResponse, RunContext, ToolCallPart, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapModelRequestHandler
from pydantic_ai.models import ModelRequestContext

from orstrum.guard import adapter, usage
from orstrum.guard.api import Guard
from orstrum.guard.keeper import DEFAULT_AGENT, Hold


@dataclass
class GuardCapability(AbstractCapability[Any]):
    guard: Guard

    @classmethod
    def get_serialization_name(cls) -> None:
        """A guard is a live object, so no agent spec can name it."""

    def get_ordering(self) -> CapabilityOrdering:
        """It must see each request that another capability repeats, and none that one skips."""
        return CapabilityOrdering(position="innermost")

    async def wrap_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        handler: WrapModelRequestHandler,
    ) -> ModelResponse:
        # A FallbackModel is named after all of its models, and asks the first.
        model = request_context.model.model_name.removeprefix("fallback:").partition(",")[0]
        async with adapter.arequest(self.guard, _agent_name(ctx), model) as hold:
            try:
                response = await handler(request_context)
            finally:
                await adapter.off_the_loop(self.guard, lambda: _record(hold, request_context))
        _require_usage(request_context)
        return response

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        await adapter.abegin_tool(self.guard, _agent_name(ctx), call.tool_name)
        return args


def _agent_name(ctx: RunContext[Any]) -> str:
    return (ctx.agent and ctx.agent.name) or DEFAULT_AGENT


def _record(hold: Hold, request: ModelRequestContext) -> None:
    """Record all that a request is billed for, however it has ended.

    No hook hears of a stream that is broken off, or of a response that a fallback model rejects.
    Only the request's private lists, which pydantic-ai keeps for its own limits, have them all.
    """
    attempts = list(request._usage_attempts)
    for response in request._usage_responses:
        attempts += response.failed_attempts or ()
        if response.usage.total_tokens:
            model = response.model_name or request.model.model_name
            counts = usage.with_settings(response.usage, response.provider_details)
            called = [call.tool_name for call in response.tool_calls]
            adapter.end_request(hold, model, counts, called)
    for attempt in attempts:
        if attempt.usage and attempt.usage.total_tokens:
            adapter.end_request(hold, attempt.model_name, attempt.usage)


def _require_usage(request: ModelRequestContext) -> None:
    for response in request._usage_responses:
        if not response.usage.total_tokens:
            model = response.model_name or request.model.model_name
            raise ValueError(adapter.NO_USAGE.format(model=model, option="the model's settings"))
