"""A guard for the OpenAI Agents SDK: `await GuardedRunner(guard).run(agent, "…")`."""

from typing import Any

from agents import (
    Agent,
    AgentsException,
    ModelResponse,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Runner,
    RunResult,
    RunResultStreaming,
    Tool,
)
from agents.models import get_default_model

from orstrum.core.model.reservation import NO_TOOL
from orstrum.guard import adapter
from orstrum.guard.api import Guard
from orstrum.guard.keeper import CeilingReached, Hold


class GuardedRunner:
    """The SDK's `Runner`, with the same arguments.

    Hooks alone would not do. They are told neither of a failed request, whose hold must be freed,
    nor of a model that the run's config puts in the place of the agent's.
    """

    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        hooks = self._add_hooks(options)
        try:
            return await Runner.run(starting_agent, input, **options)
        finally:
            hooks.release()

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        hooks = self._add_hooks(options)
        try:
            return Runner.run_sync(starting_agent, input, **options)
        finally:
            hooks.release()

    def run_streamed(
        self, starting_agent: Agent[Any], input: Any, **options: Any
    ) -> RunResultStreaming:
        hooks = self._add_hooks(options)
        result = Runner.run_streamed(starting_agent, input, **options)
        if result.run_loop_task:
            result.run_loop_task.add_done_callback(lambda _: hooks.release())
        return result

    def _add_hooks(self, options: dict[str, Any]) -> "GuardHooks":
        config: RunConfig | dict[str, Any] = options.get("run_config") or {}
        model = config.get("model") if isinstance(config, dict) else config.model
        hooks = GuardHooks(self._guard, options.get("hooks"), model)
        options["hooks"] = hooks
        return hooks


class _ToolDenied(CeilingReached, AgentsException):
    """The SDK wraps any error from before a tool in a `UserError`, unless it is one of its own."""


class GuardHooks(RunHooks[Any]):
    """For a run that the SDK starts by itself: `agent.as_tool(…, hooks=GuardHooks(guard))`."""

    def __init__(
        self, guard: Guard, others: RunHooks[Any] | None = None, model: object = None
    ) -> None:
        self._guard = guard
        self._others: RunHooks[Any] = others or RunHooks()  # a run takes only one set of hooks
        self._model = model
        self._holds: dict[RunContextWrapper[Any], Hold] = {}

    def release(self) -> None:
        while self._holds:
            self._holds.popitem()[1].release()

    async def on_llm_start(
        self, context: RunContextWrapper[Any], agent: Agent[Any], *details: Any, **named: Any
    ) -> None:
        if unanswered := self._holds.pop(context, None):
            unanswered.release()
        self._holds[context] = await adapter.abegin_request(self._guard, agent.name)
        await self._others.on_llm_start(context, agent, *details, **named)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        chosen = self._model or agent.model or get_default_model()
        model = str(getattr(chosen, "model", chosen))
        called = [item.name for item in response.output if item.type == "function_call"]
        keeper = self._guard.keeper
        # A run that is resumed can report a response whose request these hooks never saw.
        hold = self._holds.pop(context, None) or Hold(keeper, keeper.new_claim(agent.name, NO_TOOL))
        with hold:
            if not (response.usage.input_tokens or response.usage.output_tokens):
                option = "ModelSettings(include_usage=True)"
                raise ValueError(adapter.NO_USAGE.format(model=model, option=option))
            adapter.end_request(hold, model, response.usage, called)
        await self._others.on_llm_end(context, agent, response)

    async def on_tool_start(self, context: RunContextWrapper[Any], agent: Any, tool: Tool) -> None:
        try:
            adapter.begin_tool(self._guard, agent.name, tool.name)
        except CeilingReached as error:
            raise _ToolDenied(str(error), error.blocked) from None
        await self._others.on_tool_start(context, agent, tool)

    async def on_tool_end(self, *details: Any, **named: Any) -> None:
        await self._others.on_tool_end(*details, **named)

    async def on_agent_start(self, *details: Any, **named: Any) -> None:
        await self._others.on_agent_start(*details, **named)

    async def on_agent_end(self, *details: Any, **named: Any) -> None:
        await self._others.on_agent_end(*details, **named)

    async def on_handoff(self, *details: Any, **named: Any) -> None:
        await self._others.on_handoff(*details, **named)
