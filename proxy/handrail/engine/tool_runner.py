"""Gives every tool hook its `when`, `mode` and `on_error`."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from handrail.api.arguments import Unreadable
from handrail.api.conditions.condition import Condition
from handrail.api.stage import Stage, ToolAction
from handrail.api.tool_call import Release, ToolCall, ToolDecision, ToolHandler, skipped
from handrail.api.verdicts import Deny, End, Skip
from handrail.engine.runner import enforce
from handrail.engine.shadow import GRACE
from handrail.errors import HandrailError

_ACTIONS: dict[type, ToolAction] = {Skip: "skip", End: "end", Deny: "deny"}


async def release(tool: ToolCall) -> ToolDecision:
    return Release(tool)


@dataclass(frozen=True)
class ToolRunner:
    stage: Stage
    condition: Condition | None
    inner: ToolHandler

    async def run(self, tool: ToolCall) -> ToolDecision:
        if not self.stage.covers(tool):
            return await self.inner(tool)
        with tool.call.request.record.trace.stage(self.stage.name, self.stage.use, self.stage.mode, tool.name):
            return await self._run(tool)

    async def _run(self, tool: ToolCall) -> ToolDecision:
        if self.stage.mode == "enforce" or self.stage.sees_outcomes_in_shadow:
            return await enforce(self._hook, tool, self.inner, partial(self.stage.failed, tool.call))
        if self.stage.may_be_slow:
            tool.call.request.resources.push_async_callback(_finish, asyncio.create_task(self._shadow(tool)))
        else:
            await self._shadow(tool)
        return await self.inner(tool)

    async def _shadow(self, tool: ToolCall) -> None:
        with suppress(HandrailError):  # The stage has recorded its decision.
            await enforce(self._hook, tool, release, partial(self.stage.failed, tool.call))

    async def _hook(self, tool: ToolCall, proceed: ToolHandler) -> ToolDecision:
        applies = False
        try:
            applies = self.condition is None or await self.condition(tool.call, tool)
            outcome = await (self.stage.wrap_tool_call(tool, proceed) if applies else proceed(tool))
        except Unreadable as error:  # The model's fault and not the stage's, so `on_error` has no say.
            self.stage.decide_on(tool, "skip")
            if self.stage.mode == "shadow" and not applies:  # `proceed` may be the real one.
                return await proceed(tool)
            return skipped(f"Its arguments {error}, so the policy could not check them.")
        if isinstance(outcome, Skip | End | Deny):
            return self.stage.withhold(tool, _ACTIONS[type(outcome)], outcome.message)
        return outcome


async def _finish(shadow: asyncio.Task[None]) -> None:
    await asyncio.wait([shadow], timeout=GRACE)
    shadow.cancel()
