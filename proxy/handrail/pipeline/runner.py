"""Gives every stage its `when`, `mode` and `on_error`, so that no stage implements them."""

from collections.abc import Awaitable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from handrail.errors import HandrailError
from handrail.pipeline.call import Call
from handrail.pipeline.reply import Reply
from handrail.pipeline.shadow import Shadow
from handrail.pipeline.stage import ModelHandler, Stage


class Condition(Protocol):
    needs_session: bool

    def __call__(self, call: Call) -> Awaitable[bool]: ...


@dataclass(frozen=True)
class Runner:
    stage: Stage
    condition: Condition | None
    inner: ModelHandler

    async def run(self, call: Call) -> Reply:
        if self.condition and not await self._applies(self.condition, call):
            return await self.inner(call)
        if self.stage.mode == "shadow":
            return await Shadow(self.stage, call).beside(self.inner)
        return await self._enforce(call)

    async def _applies(self, condition: Condition, call: Call) -> bool:
        try:
            return await condition(call)
        except Exception as error:
            self.stage.failed(call, error)
            return False

    async def _enforce(self, call: Call) -> Reply:
        outcomes: list[Reply | Exception] = []

        async def proceed(inner_call: Call) -> Reply:
            try:
                reply = await self.inner(inner_call)
            except Exception as error:
                outcomes.append(error)
                raise
            outcomes.append(reply)
            return reply

        try:
            reply = await self.stage.wrap_model_call(call, proceed)
        except Exception as error:
            if isinstance(error, HandrailError) or error in outcomes:
                raise
            self.stage.failed(call, error)
        else:
            reply.claim_filters(partial(self.stage.failed, call))
            return reply

        # The stage may be left out. What lies inside it runs once, and its outcome stands.
        if not outcomes:
            return await self.inner(call)
        if isinstance(outcomes[-1], Exception):
            raise outcomes[-1]
        return outcomes[-1]
