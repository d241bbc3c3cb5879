"""Gives every tool hook its `when`, `mode` and `on_error`."""

from contextlib import suppress
from dataclasses import dataclass

from handrail.errors import HandrailError
from handrail.pipeline.conditions import Condition
from handrail.pipeline.runner import enforce
from handrail.pipeline.tools.call import Release, ToolCall, ToolHandler, ToolOutcome, Unreadable, skipped
from handrail.pipeline.tools.stage import ToolStage


async def release(tool: ToolCall) -> ToolOutcome:
    return Release(tool)


@dataclass(frozen=True)
class ToolRunner:
    stage: ToolStage
    condition: Condition | None
    inner: ToolHandler

    async def run(self, tool: ToolCall) -> ToolOutcome:
        if not self.stage.covers(tool):
            return await self.inner(tool)

        def failed(error: Exception) -> None:
            self.stage.failed(tool.call, error)

        if self.stage.mode == "enforce":
            return await enforce(self._hook, tool, self.inner, failed)
        with suppress(HandrailError):  # The stage has recorded its decision.
            await enforce(self._hook, tool, release, failed)
        return await self.inner(tool)

    async def _hook(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        try:
            applies = self.condition is None or await self.condition(tool.call, tool)
            return await (self.stage.wrap_tool_call(tool, proceed) if applies else proceed(tool))
        except Unreadable as error:  # The model's fault and not the stage's, so `on_error` has no say.
            self.stage.decide_on(tool, "skip")
            return skipped(f"Its arguments {error}, so the policy could not check them.")
