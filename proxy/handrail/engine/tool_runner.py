"""Gives every tool hook its `when`, `mode` and `on_error`."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

from handrail.api.arguments import Unreadable
from handrail.api.refusals import report_failure, withhold
from handrail.api.spec import ToolPhase
from handrail.api.stage import ToolFilter, record_decision
from handrail.api.tool_call import Doubt, Release, ToolCall, ToolDecision, ToolHandler, skipped
from handrail.api.verdicts import VERDICTS, Ask, Deny, End, Skip
from handrail.engine.runner import LoadedStage, enforce
from handrail.engine.shadow import GRACE
from handrail.errors import HandrailError, Unavailable

_ACTIONS = {verdict: action for action, verdict in VERDICTS.items()}


async def release(tool: ToolCall) -> ToolDecision:
    return Release(tool)


class ToolRunner:
    def __init__(self, loaded: LoadedStage, inner: ToolHandler) -> None:
        self._stage, self._spec, self._condition = loaded
        self._applies_to = loaded.stage.applies_to if isinstance(loaded.stage, ToolFilter) else lambda _: True
        self._inner = inner

    async def run(self, tool: ToolCall) -> ToolDecision:
        stage, request = self._stage, tool.call.request
        if not self._may_apply(tool):
            return await self._inner(tool)
        with request.record.trace.stage(stage.name, self._spec.use, stage.mode, tool.name):
            if stage.mode == "enforce" or self._spec.sees_outcomes_in_shadow:
                return await enforce(self._hook, tool, self._inner, partial(report_failure, stage, tool.call))
            if self._spec.may_be_slow:
                request.cleanup.push_async_callback(_finish, asyncio.create_task(self._shadow(tool)))
            else:
                await self._shadow(tool)
            return await self._inner(tool)

    def _may_apply(self, tool: ToolCall) -> bool:
        with suppress(Exception):  # `_hook` asks again, where a failure is the stage's.
            return self._applies_to(tool)
        return True

    async def _shadow(self, tool: ToolCall) -> None:
        with suppress(HandrailError):  # The stage has recorded its decision.
            await enforce(self._hook, tool, release, partial(report_failure, self._stage, tool.call))

    async def _hook(self, tool: ToolCall, proceed: ToolHandler) -> ToolDecision:
        stage, applies = self._stage, False
        try:
            applies = self._applies_to(tool) and (self._condition is None or await self._condition(tool.call, tool))
            outcome = await (stage.wrap_tool_call(tool, proceed) if applies else proceed(tool))
        except Unreadable as error:  # The model's fault and not the stage's, so `on_error` has no say.
            record_decision(stage, tool, "skip")
            if stage.mode == "shadow" and not applies:  # `proceed` may be the real one.
                return await proceed(tool)
            return skipped(f"Its arguments {error}, so the policy could not check them.")
        if isinstance(outcome, Ask) and not tool.hosted:
            return await proceed(self._doubted(tool, outcome))
        if isinstance(outcome, Skip | Ask | End | Deny):
            return withhold(stage, tool, _ACTIONS[type(outcome)], outcome.message)
        return outcome

    def _doubted(self, tool: ToolCall, ask: Ask) -> ToolCall:
        """The call with the stage's doubt. A person is asked only once every other stage has let it pass."""
        stage = self._stage
        if self._spec.tool_phase > ToolPhase.APPROVE:
            raise Unavailable("it is too late to ask a person once a call is being run")
        if stage.mode == "shadow":
            record_decision(stage, tool, "ask")
            return tool
        doubt = Doubt(stage.name, ask.message, ask.passage)
        return tool if stage.name in tool.approved_by else replace(tool, doubts=(*tool.doubts, doubt))


async def _finish(shadow: asyncio.Task[None]) -> None:
    await asyncio.wait([shadow], timeout=GRACE)
    shadow.cancel()
