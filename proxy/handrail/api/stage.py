"""A stage is one class: its options, as a strict model, and its two hooks."""

from collections.abc import Awaitable, Callable, Sequence
from enum import IntEnum
from typing import Any, ClassVar, Literal, Self

from pydantic import ConfigDict, model_validator

from handrail.api.call import Call
from handrail.api.helper import Helper
from handrail.api.options import NonEmptyText, Options, StageName
from handrail.api.reply import Reply
from handrail.api.resources import ResourceSpec
from handrail.api.tool_call import Result, Stop, ToolCall, ToolHandler, ToolOutcome, skipped
from handrail.api.verdicts import Deny, End
from handrail.dialects.base import Traffic
from handrail.errors import NotRecorded, Refusal, StageFailed, Unavailable
from handrail.jsonio import Path
from handrail.models.catalog import Model
from handrail.telemetry import log

ModelHandler = Callable[[Call], Awaitable[Reply]]
ModelOutcome = Reply | End | Deny
ToolAction = Literal["skip", "end", "deny"]


class Phase(IntEnum):
    """Outermost first. File order holds within a phase."""

    RUN = 0  # Sees the history as the client sent it, and each turn's reply after all other stages.
    MODEL = 1
    REMIND = 2  # After every cut of the history and every change of the system prompt.
    MASK = 3  # From here on, a stage runs on every attempt, once the destination is known.
    CACHE = 4
    HINT = 5
    METER = 6  # Helper calls pass these too. Their `when` sees the request as the client sent it.


class ToolPhase(IntEnum):
    """All of a reply's calls pass one phase before any enters the next. File order holds within a phase."""

    REWRITE = 0
    INSPECT = 1  # May both rewrite and refuse, so the rules come after it, and a person's edit passes it again.
    JUDGE = 2
    APPROVE = 3
    EMULATE = 4  # The last three nest, so a call goes through them in one go.
    RETRY = 5
    RUN = 6


# For a class that is made at run time. Looking for its source, for its options' descriptions, takes a long while.
WITHOUT_SOURCE = {"model_config": ConfigDict(use_attribute_docstrings=False)}


class Stage(Options):
    """Fields are options in the policy. One instance serves all requests, so keep nothing of a request on it."""

    use: ClassVar[str]
    phase: ClassVar[Phase] = Phase.MODEL
    tool_phase: ClassVar[ToolPhase] = ToolPhase.INSPECT
    runs_on: ClassVar[Traffic] = Traffic.MODEL_TURN
    needs_history: ClassVar[bool] = False
    needs_session: ClassVar[bool] = False
    sees_hosted_tools: ClassVar[bool] = False
    sees_outcomes_in_shadow: ClassVar[bool] = False  # Its tool hook gets the real `proceed`, and must change nothing.
    can_refuse: ClassVar[bool] = True
    may_be_slow: ClassVar[bool] = False  # In shadow, the request does not wait for it.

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

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> ModelOutcome:
        return await proceed(call)

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        return await proceed(tool)

    def prepare(self) -> None:
        """Do slow set-up here: it runs before serving, but not for `handrail check`."""

    def decide(self, call: Call, action: str, count: int = 1) -> None:
        """Counts a decision in the metrics and the log. `action` is a label, so it must not hold a user's text."""
        call.request.record.decide(self.name, action, self.mode, count)

    async def ask(self, call: Call, text: str, *, system: str = "", model: str = "", timeout: float = 30) -> str:
        """A helper model's answer, or Unavailable. It gets masked text unless its upstream is trusted."""
        return await Helper(call, self.name, model, timeout).ask(lambda mask: (mask(system), mask(text)))

    # The rest is for the pipeline and for built-in stages.

    @model_validator(mode="after")
    def _message_has_a_use(self) -> Self:
        if self.message and not self.can_refuse:
            raise ValueError("never refuses, so it takes no 'message'")
        return self

    def models_named(self) -> dict[Path, str]:
        """For the loader to check against the policy's aliases, by their place in the stage's options."""
        return {}

    def local_models(self) -> dict[Path, Model]:
        """Those that run in this process, for the loader to look for and `handrail models` to install."""
        return {}

    def check_machine(self) -> None:
        """Raises NotInstalled if the stage cannot work here."""

    def plans(self) -> Sequence[ResourceSpec[Any]]:
        """What it needs kept open."""
        return ()

    def conditions(self) -> dict[Path, str]:
        """For the loader to check."""
        return {("when",): self.when} if self.when else {}

    @property
    def follows_sessions(self) -> bool:
        return self.needs_session

    @property
    def wraps_model_calls(self) -> bool:
        return type(self).wrap_model_call is not Stage.wrap_model_call

    @property
    def wraps_tool_calls(self) -> bool:
        return type(self).wrap_tool_call is not Stage.wrap_tool_call

    def covers(self, tool: ToolCall) -> bool:
        """Asked before `when`, which may read arguments that only these tools have."""
        return True

    async def tool_used(self, tool: ToolCall, result: str | None) -> None:
        """Told of each call that is released or has run, whatever `when` says. Only one run here has a result."""

    async def reply_to(self, call: Call, proceed: ModelHandler) -> Reply:
        outcome = await self.wrap_model_call(call, proceed)
        if isinstance(outcome, Reply):
            return outcome
        if isinstance(outcome, End):
            self.decide(call, "end")
            return call.answer(self.message or outcome.message, "end")
        raise self.refuse(call, outcome.message)

    def refuse(self, call: Call, reason: str) -> Refusal:
        """For where a hook cannot return Deny, as in the middle of a stream."""
        self.decide(call, "deny")
        return Refusal(self.use, self.message or reason)

    def decide_on(self, tool: ToolCall, action: str) -> None:
        action = "remove" if tool.hosted else action
        tool.call.request.record.decide(self.name, action, self.mode, tool=tool.name)

    def withhold(self, tool: ToolCall, action: ToolAction, reason: str, message: str | None = None) -> Result | Stop:
        self.decide_on(tool, action)
        said = message or self.message or reason
        if action == "skip" or tool.hosted:
            return skipped(said)
        if action == "deny":
            raise Refusal(self.use, said)
        return Stop(said)

    def failed(self, call: Call, error: Exception, can_go_on: bool = True) -> None:
        """Count a failure, and raise unless the policy lets the request go on."""
        self.decide(call, "error")
        call.request.record.failures.append((self.name, error))
        if not isinstance(error, Unavailable):
            log.crash("stage_error", error, request_id=call.request.record.id, stage=self.name)
        if not can_go_on or (self.on_error == "deny" and self.mode == "enforce" and type(error) is not NotRecorded):
            cause = str(error) if isinstance(error, Unavailable) else f"internal error ({type(error).__name__})"
            raise StageFailed(self.use, f"Stage '{self.name}' failed: {cause}.") from None
