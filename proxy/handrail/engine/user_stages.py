"""Fits a user's class into the engine: its hooks get the session's state, and what they do is checked and counted."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from handrail import jsonio
from handrail.api.arguments import read_arguments
from handrail.api.call import Call
from handrail.api.reply import Reply
from handrail.api.spec import ToolPhase
from handrail.api.stage import WITHOUT_SOURCE, ModelHandler, ModelOutcome, Stage, record_decision, spec_of
from handrail.api.state import with_state
from handrail.api.tool_call import Result, ToolCall, ToolHandler, ToolOutcome
from handrail.api.verdicts import Ask, Deny, End, Skip
from handrail.errors import Unavailable

_HOOKS = ("wrap_model_call", "wrap_tool_call")
_DECORATORS_ONLY = (
    *("before_agent", "before_model", "after_model", "after_agent", "before_tool", "after_tool", "dynamic_prompt"),
    *("abefore_agent", "abefore_model", "aafter_model", "aafter_agent", "awrap_model_call", "awrap_tool_call"),
)


def as_user_stage(given: object, use: str) -> type[Stage]:
    """A subclass of a user's stage whose hooks are checked and counted. Raises ValueError, with the cause."""
    if not (isinstance(given, type) and issubclass(given, Stage)):
        raise ValueError("must be a subclass of handrail.Stage, or a function under one of handrail's decorators")
    if unused := next((name for name in _DECORATORS_ONLY if hasattr(given, name)), None):
        raise ValueError(
            f"has a method '{unused}', which would never be called; a class has only {' and '.join(_HOOKS)}"
        )
    if taken := next(_reserved_names_in(given), None):
        raise ValueError(f"has {taken}, a name that Stage itself uses")
    hooks = {name: getattr(given, name) for name in _HOOKS if getattr(given, name) is not getattr(Stage, name)}
    if not hooks:
        raise ValueError(f"has no hook; give it {' or '.join(_HOOKS)}")
    for name, hook in hooks.items():
        if not inspect.iscoroutinefunction(hook):
            raise ValueError(f"must define {name} with 'async def'")
    if inspect.iscoroutinefunction(given.prepare):
        raise ValueError("must define prepare with 'def', as it is never awaited")
    members = {name: _WATCHERS[name](hook) for name, hook in hooks.items()} | {"__module__": given.__module__}
    spec = {"use": spec_of(given).use or use, "needs_session": True, "may_be_slow": True}
    return type(given.__name__, (given,), members | WITHOUT_SOURCE | {"__handrail_keywords__": spec})


def _reserved_names_in(given: type[Stage]) -> Iterator[str]:
    """The options and methods of a class that would take the place of something that Handrail relies on."""
    for name in dir(BaseModel):
        is_needed = name.startswith("model_") and name not in ("model_config", "model_post_init")
        if is_needed and inspect.getattr_static(given, name) is not inspect.getattr_static(Stage, name):
            yield f"a method '{name}'"
    for name, field in given.model_fields.items():
        if name == "use" or hasattr(Stage, name):
            yield f"an option '{name}'"
        elif name in Stage.model_fields and not _is_like(field, Stage.model_fields[name]):
            yield f"an option or a method '{name}'"


def _is_like(field: FieldInfo, ours: FieldInfo) -> bool:
    """Whether a field differs from ours only in its default. pydantic takes a method of its name for a default."""
    return field.annotation == ours.annotation and isinstance(field.default, str | None)


def _watch_model_calls(hook: Callable[..., Any]) -> Callable[..., Any]:
    async def wrap_model_call(self: Stage, call: Call, proceed: ModelHandler) -> ModelOutcome:
        replies: list[Reply] = []

        async def go_on(passed_on: Call) -> Reply:
            _expect(passed_on, (Call,), "passed on", "a Call")
            if passed_on.view is not call.view or passed_on.model != call.model:
                record_decision(self, call, "rewrite")
            replies.append(await proceed(passed_on))
            return replies[-1]

        async with with_state(self, call) as own:
            outcome: ModelOutcome = await hook(self, own, go_on)
        _expect(outcome, (Reply, End, Deny), "returned", "a Reply, End or Deny")
        if isinstance(outcome, Reply) and all(outcome.wording is not each.wording for each in replies):
            record_decision(self, call, "rewrite" if replies else "respond")
        return outcome

    return wrap_model_call


def _watch_tool_calls(hook: Callable[..., Any]) -> Callable[..., Any]:
    async def wrap_tool_call(self: Stage, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        inner: list[ToolOutcome] = []

        async def go_on(passed_on: ToolCall) -> ToolOutcome:
            _expect(passed_on, (ToolCall,), "passed on", "a ToolCall")
            # Arguments may have been edited in place, and what is judged must be what is released.
            args = vars(passed_on).get("args")
            if args is not None and jsonio.dumps(args) != jsonio.dumps(read_arguments(passed_on.arguments)):
                passed_on = passed_on.with_args(args)
            if passed_on.arguments != tool.arguments:
                if spec_of(self).tool_phase > ToolPhase.INSPECT:
                    raise Unavailable("it changed a call that other stages have already checked")
                record_decision(self, tool, "rewrite")
            inner.append(await proceed(replace(tool, arguments=passed_on.arguments)))
            return inner[-1]

        async with with_state(self, tool.call) as call:
            outcome: ToolOutcome = await hook(self, replace(tool, call=call), go_on)
        if not any(outcome is each for each in inner):
            wanted = "what proceed gave, or a Result, Skip, Ask, End or Deny"
            _expect(outcome, (Result, Skip, Ask, End, Deny), "returned", wanted)
            if isinstance(outcome, Result):
                record_decision(self, tool, "respond")
        return outcome

    return wrap_tool_call


_WATCHERS = dict(zip(_HOOKS, (_watch_model_calls, _watch_tool_calls), strict=True))


def _expect(value: object, kinds: tuple[type, ...], did: str, wanted: str) -> None:
    if inspect.iscoroutine(value):
        value.close()
        raise Unavailable(f"its hook {did} a coroutine; an 'await' is missing")
    if not isinstance(value, kinds):
        raise Unavailable(f"its hook {did} {type(value).__name__}, not {wanted}")
    words = value.text if isinstance(value, Result) else getattr(value, "message", "")
    if isinstance(value, Result | Skip | Ask | End | Deny) and not isinstance(words, str):
        raise Unavailable(f"its hook {did} {type(value).__name__}({type(words).__name__}); give it a str")
