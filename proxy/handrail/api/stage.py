"""A stage is one class: its options, as a strict model, and its two hooks.

The engine calls nothing else on it, unless the class also inherits one of the roles below.
"""

import inspect
import sys
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any, ClassVar, Literal

from pydantic import ConfigDict

from handrail.api.call import Call
from handrail.api.helper import Helper
from handrail.api.options import NonEmptyText, Options, StageName
from handrail.api.reply import Reply
from handrail.api.spec import StageSpec
from handrail.api.tool_call import ToolCall, ToolHandler, ToolOutcome
from handrail.api.verdicts import Deny, End
from handrail.telemetry.metrics import safe_label

ModelHandler = Callable[[Call], Awaitable[Reply]]
ModelOutcome = Reply | End | Deny

# For a class that is made at run time. Looking for its source, for its options' descriptions, takes a long while.
WITHOUT_SOURCE = {"model_config": ConfigDict(use_attribute_docstrings=False)}


class Stage(Options):
    """Fields are options in the policy. One instance serves all requests, so keep nothing of a request on it."""

    __handrail_keywords__: ClassVar[dict[str, Any]] = {}  # Those that this very class gave.

    name: StageName = ""
    """Stands for the stage in metrics, logs and the store. Default: its `use`."""
    mode: Literal["enforce", "shadow"] = "enforce"
    """In shadow, decisions are counted and traffic is left as it is."""
    on_error: Literal["deny", "allow"] = "deny"
    """What happens to a request when the stage itself fails."""
    when: NonEmptyText | None = None
    """A CEL condition. The stage is skipped unless it holds."""
    message: NonEmptyText | None = None
    """What the client is told, in place of the stage's own words."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        """Takes the fields of StageSpec, and leaves other keywords to other base classes."""
        own = {each.name: keywords.pop(each.name) for each in fields(StageSpec) if each.name in keywords}
        for name, value in own.items():
            if not isinstance(value, kind := type(getattr(StageSpec, name))):
                raise TypeError(f"the keyword '{name}' takes a {kind.__name__}")
        cls.__handrail_keywords__ = own | vars(cls).get("__handrail_keywords__", {})
        super().__init_subclass__(**keywords)

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> ModelOutcome:
        return await proceed(call)

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        return await proceed(tool)

    def prepare(self) -> None:
        """Slow set-up. It runs before serving, but not for `handrail check`."""

    def decide(self, call: Call | ToolCall, action: str, count: int = 1) -> None:
        """Counts a decision in the metrics and the log. `action` is a label, so it must not hold a user's text."""
        record_decision(self, call, action, count)

    async def ask(self, call: Call, text: str, *, system: str = "", model: str = "", timeout: float = 30) -> str:
        """A helper model's answer, or Unavailable. It gets masked text unless its upstream is trusted."""
        return await Helper(call, self.name, model, timeout).ask(lambda mask: (mask(system), mask(text)))


class ToolFilter(ABC):
    """The role of a stage that is about some tools only."""

    @abstractmethod
    def applies_to(self, tool: ToolCall) -> bool:
        """Whether this stage applies to the tool. Checked before `when`, so a condition can assume its arguments."""


class ToolObserver(ABC):
    """The role of a stage that keeps track of the tools that were used."""

    @abstractmethod
    async def tool_used(self, tool: ToolCall, result: str | None) -> None:
        """Hears of each call that is released or has run, whatever `when` says. Only one run here has a result."""


class SpecFromOptions(ABC):
    """The role of a stage whose spec depends on its options."""

    @abstractmethod
    def adjust(self, spec: StageSpec) -> StageSpec: ...


def spec_of(stage: Stage | type[Stage]) -> StageSpec:
    spec = _declared_spec(stage if isinstance(stage, type) else type(stage))
    if spec.has_tool_hook and not isinstance(stage, type) and getattr(stage, "action", None) == "ask":
        spec = replace(spec, asks_people=True)
    return stage.adjust(spec) if isinstance(stage, SpecFromOptions) else spec


@lru_cache(256)
def _declared_spec(kind: type[Stage]) -> StageSpec:
    """The spec from the keywords of a class and of all its bases, and from the hooks that it has."""
    keywords = ChainMap(*(vars(each).get("__handrail_keywords__", {}) for each in kind.__mro__))
    has_model_hook = kind.wrap_model_call is not Stage.wrap_model_call
    has_tool_hook = kind.wrap_tool_call is not Stage.wrap_tool_call
    return replace(StageSpec(**keywords), has_model_hook=has_model_hook, has_tool_hook=has_tool_hook)


def record_decision(stage: Stage, about: Call | ToolCall, action: str, count: int = 1, reason: str = "") -> None:
    """As `Stage.decide`, which the engine does not call: a user's class may have given that name to a helper."""
    if isinstance(about, Call):
        record, tool = about.request.record, ""
    else:
        record, tool, action = about.call.request.record, about.name, "remove" if about.hosted else action
    record.decide(stage.name, action, stage.mode, count, tool)
    if reason or stage.when:
        reason = reason.replace(tool, safe_label(tool)) if tool else reason  # A model wrote its name.
        record.explain(stage.name, action, reason, stage.when)


def recordable(stage: Stage, reason: str) -> str:
    """What the history may keep of a stage's words: none, if they could quote a message."""
    spec = spec_of(type(stage))
    is_safe = reason in _source_of(type(stage)) if ":" in spec.use else not spec.quotes_text
    return " ".join(dict.fromkeys(filter(None, (stage.message, reason if is_safe else ""))))


@lru_cache(256)
def _source_of(kind: type[Stage]) -> str:
    """The file of a user's stage. Words that stand there as they are come from no request."""
    with suppress(OSError, TypeError, KeyError):
        return inspect.getsource(sys.modules[kind.__module__])
    return ""
