"""A stage is one class: its options, as a strict model, and its hook."""

from collections.abc import Awaitable, Callable
from enum import IntEnum
from typing import ClassVar, Literal

from handrail.dialects.base import Traffic
from handrail.errors import Refusal, StageFailed, Unavailable
from handrail.jsonio import Path
from handrail.pipeline.call import Call
from handrail.pipeline.options import Name, Options, Words
from handrail.pipeline.reply import Reply
from handrail.telemetry import log

ModelHandler = Callable[[Call], Awaitable[Reply]]


class Phase(IntEnum):
    """File order holds within a phase."""

    MODEL = 0
    UPSTREAM = 1  # Runs on every attempt, once the destination is known.


class Stage(Options):
    use: ClassVar[str]
    phase: ClassVar[Phase] = Phase.MODEL
    needs_session: ClassVar[bool] = False
    runs_on: ClassVar[Traffic] = Traffic.MODEL_TURN

    name: Name = ""
    """Stands for the stage in metrics, logs and the store. Default: its `use`."""
    mode: Literal["enforce", "shadow"] = "enforce"
    """In shadow, decisions are counted and traffic is left as it is."""
    on_error: Literal["deny", "allow"] = "deny"
    """What happens to a request when the stage itself fails."""
    when: Words | None = None
    """A CEL condition. The stage is skipped unless it holds."""

    def prepare(self) -> None:
        """Do slow set-up here: it runs before serving, but not for `handrail check`."""

    def models_named(self) -> list[str]:
        """For the loader to check against the policy's aliases."""
        return []

    def conditions(self) -> dict[Path, str]:
        """For the loader to check, by their place in the stage's options."""
        return {("when",): self.when} if self.when else {}

    @property
    def wraps_model_calls(self) -> bool:
        return type(self).wrap_model_call is not Stage.wrap_model_call

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        return await proceed(call)

    def decide(self, call: Call, action: str, count: int = 1) -> None:
        call.request.record.decide(self.name, action, self.mode, count)

    def failed(self, call: Call, error: Exception, can_go_on: bool = True) -> None:
        """Count a failure, and raise unless the policy lets the request go on."""
        self.decide(call, "error")
        if not isinstance(error, Unavailable):
            log.crash("stage_error", error, request_id=call.request.record.id, stage=self.name)
        if not can_go_on or (self.on_error == "deny" and self.mode == "enforce"):
            cause = str(error) if isinstance(error, Unavailable) else f"internal error ({type(error).__name__})"
            raise StageFailed(self.use, f"Stage '{self.name}' failed: {cause}.") from None


class RefusingStage(Stage):
    message: Words | None = None
    """What the client is told, in place of the stage's own words."""

    def refuse(self, call: Call, reason: str) -> Refusal:
        self.decide(call, "deny")
        return Refusal(self.use, self.message or reason)

    def end(self, call: Call, reason: str) -> Reply:
        self.decide(call, "end")
        return call.answer(self.message or reason, "end")
