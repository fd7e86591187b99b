"""A guard for the OpenAI Agents SDK: `await GuardedRunner(guard).run(agent, "…")`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import update_wrapper
from inspect import isawaitable
from typing import Any

from agents import (
    Agent,
    AgentsException,
    FunctionTool,
    ModelResponse,
    ModelSettings,
    RetryPolicyContext,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Runner,
    RunResult,
    RunResultStreaming,
    Tool,
    Usage,
)
from agents.models import get_default_model
from agents.tool_context import ToolContext
from agents.usage import RequestUsage

from orstrum.guard import adapter, usage
from orstrum.guard.api import Guard
from orstrum.guard.keeper import Hold
from orstrum.guard.refusals import CeilingReached

Config = RunConfig | dict[str, Any] | None

_RUN: ContextVar["_Run"] = ContextVar("orstrum_run")


class GuardedRunner:
    """The SDK's `Runner`, with the same arguments.

    Hooks alone would not do. They are told neither of a failed request, whose hold must be freed,
    nor of a model that the run's config puts in the place of the agent's.
    """

    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        with _running(options.get("run_config")) as run:
            try:
                return await Runner.run(starting_agent, input, **self._with_hooks(options))
            finally:
                await adapter.off_the_loop(self._guard, run.end_request)

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        with _running(options.get("run_config")) as run:
            try:
                return Runner.run_sync(starting_agent, input, **self._with_hooks(options))
            finally:
                run.end_request()

    def run_streamed(
        self, starting_agent: Agent[Any], input: Any, **options: Any
    ) -> RunResultStreaming:
        with _running(options.get("run_config")) as run:
            result = Runner.run_streamed(starting_agent, input, **self._with_hooks(options))
        if task := result.run_loop_task:
            task.add_done_callback(lambda _: adapter.soon(self._guard.keeper, run.end_request))
        return result

    def as_tool(self, agent: Agent[Any], *arguments: Any, **options: Any) -> FunctionTool:
        """`agent.as_tool(…)` under the guard. Such a tool starts a run of its own at each call."""
        tool = agent.as_tool(*arguments, **self._with_hooks(options))
        invoke = tool.on_invoke_tool

        async def invoke_and_release(call: ToolContext[Any], input: str) -> Any:
            # Calls that run at once share the outer run's usage, where none could tell its part.
            shared = call.usage
            call.usage = Usage()
            own = options.get("run_config")
            with _running(call.run_config if own is None else own) as run:
                try:
                    return await invoke(call, input)
                finally:
                    adapter.soon(self._guard.keeper, run.end_request)
                    shared.add(call.usage)
                    call.usage = shared

        tool.on_invoke_tool = invoke_and_release
        return tool

    def _with_hooks(self, options: dict[str, Any]) -> dict[str, Any]:
        return options | {"hooks": _GuardHooks(self._guard, options.get("hooks"))}


class _ToolDenied(CeilingReached, AgentsException):
    """The SDK wraps any error from before a tool in a `UserError`, unless it is one of its own."""


class _Request:
    """A request, which the SDK may send several times."""

    def __init__(
        self, hold: Hold, run: "_Run", agent: Agent[Any], context: RunContextWrapper[Any]
    ) -> None:
        self._hold = hold
        self._model = run.model_of(agent)
        self._extras = run.extras_of(agent)
        self._usage = context.usage
        self._earlier = len(context.usage.request_usage_entries)
        self._retried: list[int] = []  # the tokens of each attempt that is recorded already

    async def retry(self, error: Exception) -> None:
        # The SDK has no public word of what a failed attempt has cost until the request ends.
        if paid := getattr(error, "_terminal_usage", None):
            self._retried.append(paid.total_tokens)
            await adapter.aend_request(self._hold, self._model, self._priced(paid))
            await adapter.arenew(self._hold)

    def answer(self, response: ModelResponse) -> None:
        total = response.usage
        called = [item.name for item in response.output if item.type == "function_call"]
        searches = [item.action for item in response.output if item.type == "web_search_call"]
        with self._hold:
            attempts: Sequence[RequestUsage | Usage] = total.request_usage_entries or [total]
            self._record(attempts[:-1])
            if not (attempts[-1].input_tokens or attempts[-1].output_tokens):
                option = "ModelSettings(include_usage=True)"
                raise ValueError(adapter.NO_USAGE.format(model=self._model, option=option))
            counts = usage.with_searches(self._priced(attempts[-1]), searches)
            adapter.end_request(self._hold, self._model, counts, called)

    def fail(self) -> None:
        """The hooks never hear of a response that is cut short, but the run's usage shows it."""
        with self._hold:
            self._record(self._usage.request_usage_entries[self._earlier :])

    def _record(self, attempts: Sequence[RequestUsage | Usage]) -> None:
        for attempt in attempts:
            if attempt.total_tokens in self._retried:
                self._retried.remove(attempt.total_tokens)
            elif attempt.total_tokens:
                adapter.end_request(self._hold, self._model, self._priced(attempt))

    def _priced(self, attempt: RequestUsage | Usage) -> dict[str, Any]:
        """The SDK drops the tier that a response was served in, so the one asked for counts."""
        return usage.with_settings(attempt, self._extras)


class _Run:
    def __init__(self, config: Config) -> None:
        self._config = config if isinstance(config, dict) else vars(config or RunConfig())
        self.request: _Request | None = None  # the one that is under way
        _check_retries(self._config.get("model_settings"))

    def model_of(self, agent: Agent[Any]) -> str:
        chosen = self._config.get("model") or agent.model or get_default_model()
        return str(getattr(chosen, "model", chosen))

    def extras_of(self, agent: Agent[Any]) -> dict[str, Any]:
        """The arguments that the SDK passes on to the provider unread, such as `service_tier`."""
        settings = agent.model_settings.resolve(self._config.get("model_settings"))
        body = settings.extra_body if isinstance(settings.extra_body, Mapping) else {}
        return {**(settings.extra_args or {}), **body}

    def take_request(self) -> _Request | None:
        request = self.request
        self.request = None
        return request

    def end_request(self) -> None:
        if request := self.take_request():
            request.fail()


@contextmanager
def _running(config: Config) -> Iterator[_Run]:
    """Every task of a run that starts in this block inherits it."""
    run = _Run(config)
    token = _RUN.set(run)
    try:
        yield run
    finally:
        _RUN.reset(token)


class _CheckedPolicy:
    """The user's retry policy, which is all that the SDK calls between a request's attempts.

    It decides as before. In a guarded run, a retry must also fit.
    """

    def __init__(self, policy: Callable[..., Any]) -> None:
        update_wrapper(self, policy)  # the SDK marks its own policies with attributes
        self._unchecked = policy

    async def __call__(self, attempt: RetryPolicyContext) -> Any:
        decision = self._unchecked(attempt)
        if isawaitable(decision):
            decision = await decision
        run = _RUN.get(None)
        if getattr(decision, "retry", decision) and run and run.request:
            await run.request.retry(attempt.error)
        return decision


def _check_retries(settings: ModelSettings | dict[str, Any] | None) -> None:
    retry = settings.get("retry") if isinstance(settings, dict) else settings and settings.retry
    fields = retry if isinstance(retry, dict) else getattr(retry, "__dict__", {})
    policy = fields.get("policy")
    if policy and not isinstance(policy, _CheckedPolicy):
        fields["policy"] = _CheckedPolicy(policy)


class _GuardHooks(RunHooks[Any]):
    """Checks and records a run's requests, and passes each event on to the user's own hooks."""

    def __init__(self, guard: Guard, others: RunHooks[Any] | None) -> None:
        self._guard = guard
        self._others: RunHooks[Any] = others or RunHooks()  # a run takes only one set of hooks

    async def on_agent_start(self, context: Any, agent: Agent[Any]) -> None:
        _check_retries(agent.model_settings)  # before the run's settings are merged with them
        await self._others.on_agent_start(context, agent)

    async def on_llm_start(
        self, context: RunContextWrapper[Any], agent: Agent[Any], *details: Any, **named: Any
    ) -> None:
        run = _RUN.get()
        _check_retries(agent.model_settings)  # a run that is resumed starts no agent
        await adapter.off_the_loop(self._guard, run.end_request)  # an earlier one may have failed
        hold = await adapter.abegin_request(self._guard, agent.name, run.model_of(agent))
        run.request = _Request(hold, run, agent, context)
        await self._others.on_llm_start(context, agent, *details, **named)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        run = _RUN.get()
        request = run.take_request()
        if request is None:  # a run that is resumed can report a response to an earlier request
            hold = adapter.empty_hold(self._guard, agent.name)
            request = _Request(hold, run, agent, context)
        await adapter.off_the_loop(self._guard, lambda: request.answer(response))
        await self._others.on_llm_end(context, agent, response)

    async def on_tool_start(self, context: RunContextWrapper[Any], agent: Any, tool: Tool) -> None:
        try:
            await adapter.abegin_tool(self._guard, agent.name, tool.name)
        except CeilingReached as error:
            raise _ToolDenied(str(error), error.blocked) from None
        await self._others.on_tool_start(context, agent, tool)

    async def on_tool_end(self, *details: Any, **named: Any) -> None:
        await self._others.on_tool_end(*details, **named)

    async def on_agent_end(self, *details: Any, **named: Any) -> None:
        await self._others.on_agent_end(*details, **named)

    async def on_handoff(self, *details: Any, **named: Any) -> None:
        await self._others.on_handoff(*details, **named)
