"""Each decorator makes a stage of a function, as sugar over the two hooks.

A function may be `async`. One that is not runs in a thread, so that it can block.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeAlias, TypeVar, overload

from handrail.api.call import Call
from handrail.api.refusals import report_failure
from handrail.api.spec import Phase
from handrail.api.stage import WITHOUT_SOURCE, ModelHandler, ModelOutcome, Stage
from handrail.api.state import with_state
from handrail.api.tool_call import Result, ToolCall, ToolHandler, ToolOutcome
from handrail.api.tool_results import ToolResults
from handrail.api.verdicts import Deny, End, Skip
from handrail.dialects.parts import Message
from handrail.errors import Unavailable

T = TypeVar("T")
Perhaps: TypeAlias = T | Awaitable[T]

BeforeModel = Callable[[Call], Perhaps[Call | End | Deny | None]]
AfterModel = Callable[[Call, Message], Perhaps[str | End | Deny | None]]

_THREADS = ThreadPoolExecutor(64, "hook")  # Not the default pool, in which long texts are masked.


def wrap_model_call(function: Callable[[Call, ModelHandler], Awaitable[ModelOutcome]]) -> type[Stage]:
    """Around each model call."""
    return _stage(function, _as_method(function))


def wrap_tool_call(function: Callable[[ToolCall, ToolHandler], Awaitable[ToolOutcome]]) -> type[Stage]:
    """Around the judging of each tool call that the model makes."""
    return _stage(function, _as_method(function), "wrap_tool_call")


def before_model(function: BeforeModel) -> type[Stage]:
    """Before each model call. Return a changed call, End, Deny or None."""

    async def hook(_: Stage, call: Call, proceed: ModelHandler) -> ModelOutcome:
        return await _before(function, call, proceed)

    return _stage(function, hook)


def before_agent(function: BeforeModel) -> type[Stage]:
    """As `before_model`, for the first call of a run."""

    async def hook(stage: Stage, call: Call, proceed: ModelHandler) -> ModelOutcome:
        if call.request.view.continues_run or not call.request.locals.is_first_time(stage.name):
            return await proceed(call)
        return await _before(function, call, proceed)

    return _stage(function, hook, phase=Phase.RUN)


def dynamic_prompt(function: Callable[[Call], Perhaps[str]]) -> type[Stage]:
    """Return the system prompt for each model call. The client's own is `call.system`."""

    async def hook(_: Stage, call: Call, proceed: ModelHandler) -> ModelOutcome:
        return await proceed(call.with_system(await _run(function, (str,), call)))

    return _stage(function, hook, needs_history=True)


@overload
def after_model(function: AfterModel, /) -> type[Stage]: ...
@overload
def after_model(*, buffer: bool) -> Callable[[AfterModel], type[Stage]]: ...
def after_model(function: AfterModel | None = None, /, *, buffer: bool = True) -> Any:
    """After each reply. Return other text, End, Deny or None. With `buffer=False` streams flow, and it only looks."""
    decorate = partial(_after, buffer=buffer, phase=Phase.MODEL)
    return decorate(function) if function else decorate


@overload
def after_agent(function: AfterModel, /) -> type[Stage]: ...
@overload
def after_agent(*, buffer: bool) -> Callable[[AfterModel], type[Stage]]: ...
def after_agent(function: AfterModel | None = None, /, *, buffer: bool = True) -> Any:
    """As `after_model`, for the reply that ends a run: one with no tool call."""
    decorate = partial(_after, buffer=buffer, phase=Phase.RUN)
    return decorate(function) if function else decorate


def before_tool(function: Callable[[ToolCall], Perhaps[ToolCall | Result | Skip | End | Deny | None]]) -> type[Stage]:
    """Before a tool call is released. Return a changed call, its Result, Skip, End, Deny or None."""

    async def hook(_: Stage, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        outcome = await _run(function, (ToolCall, Result, Skip, End, Deny, None), tool) or tool
        return await proceed(outcome) if isinstance(outcome, ToolCall) else outcome

    return _stage(function, hook, "wrap_tool_call")


def after_tool(function: Callable[[ToolCall, str], Perhaps[str | End | Deny | None]]) -> type[Stage]:
    """Once for each tool result, when it arrives. Return what the model gets in its place, End, Deny or None."""

    async def hook(stage: Stage, call: Call, proceed: ModelHandler) -> ModelOutcome:
        results = ToolResults(call, stage)
        outcome = await results.handled(partial(_run, function, (str, End, Deny, None)))
        return results.noting_calls(await proceed(outcome)) if isinstance(outcome, Call) else outcome

    return _stage(function, hook, phase=Phase.RUN, needs_history=True)


async def _before(function: BeforeModel, call: Call, proceed: ModelHandler) -> ModelOutcome:
    outcome = await _run(function, (Call, End, Deny, None), call) or call
    return await proceed(outcome) if isinstance(outcome, Call) else outcome


def _after(function: AfterModel, *, buffer: bool, phase: Phase) -> type[Stage]:
    def wanted(messages: dict[int, Message]) -> dict[int, Message]:
        return {at: each for at, each in messages.items() if phase is Phase.MODEL or not each.tool_calls}

    async def judging(_: Stage, call: Call, proceed: ModelHandler) -> ModelOutcome:
        reply = await proceed(call)
        for choice, message in wanted(await reply.messages()).items():
            outcome = await _run(function, (str, End, Deny, None), call, message)
            if isinstance(outcome, End | Deny):
                return outcome
            if outcome not in (None, message.text):
                reply = reply.with_text(outcome, choice)
        return reply

    async def looking(stage: Stage, call: Call, proceed: ModelHandler) -> ModelOutcome:
        async def look(messages: dict[int, Message]) -> None:
            try:
                async with with_state(stage, call) as own:
                    for message in wanted(messages).values():
                        await _run(function, (None,), own, message)
            except Exception as error:
                report_failure(stage, call, error)

        return (await proceed(call)).on_end(look)

    return _stage(function, judging if buffer else looking, phase=phase)


async def _run(function: Callable[..., Any], kinds: tuple[type | None, ...], *arguments: Any) -> Any:
    is_async = inspect.iscoroutinefunction(function)
    outcome = function(*arguments) if is_async else await asyncio.wrap_future(_THREADS.submit(function, *arguments))
    outcome = await outcome if inspect.isawaitable(outcome) else outcome
    if not any(outcome is None if kind is None else isinstance(outcome, kind) for kind in kinds):
        wanted = " or ".join(kind.__name__ if kind else "None" for kind in kinds)
        raise Unavailable(f"its function returned {type(outcome).__name__}, not {wanted}")
    return outcome


def _as_method(function: Callable[..., Awaitable[T]]) -> Callable[..., Awaitable[T]]:
    if not inspect.iscoroutinefunction(function):
        raise TypeError(f"'{function.__name__}' must be 'async def', since it awaits its second argument")

    async def hook(_: Stage, *arguments: Any) -> T:
        return await function(*arguments)

    return hook


def _stage(
    function: Callable[..., Any], hook: Callable[..., Any], on: str = "wrap_model_call", **spec: Any
) -> type[Stage]:
    members = {"__module__": function.__module__, "__doc__": function.__doc__, on: hook, **WITHOUT_SOURCE}
    return type(function.__name__, (Stage,), members, **spec)
