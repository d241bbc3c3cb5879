"""Gives every stage its `when`, `mode` and `on_error`, so that no stage implements them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from handrail.api.call import Call
from handrail.api.conditions.condition import Condition
from handrail.api.reply import Reply
from handrail.api.stage import ModelHandler, Phase, Stage
from handrail.engine.shadow import Shadow
from handrail.errors import HandrailError

In = TypeVar("In")
Out = TypeVar("Out")


@dataclass(frozen=True, slots=True)
class Runner:
    stage: Stage
    condition: Condition | None
    inner: ModelHandler

    async def run(self, call: Call) -> Reply:
        if self.condition and not await self._applies(self.condition, call):
            return await self.inner(call)
        if self.stage.mode == "shadow":
            return await Shadow(self.stage, call).beside(self.inner)
        failed = partial(self.stage.failed, call)
        reply = await enforce(self.stage.reply_to, call, self.inner, failed)
        reply.claim_filters(failed)
        return reply

    async def traced(self, call: Call) -> Reply:
        with call.request.record.trace.stage(self.stage.name, self.stage.use, self.stage.mode):
            return await self.run(call)

    async def _applies(self, condition: Condition, call: Call) -> bool:
        try:
            return await condition(call._replace(view=call.request.view) if self.stage.phase is Phase.METER else call)
        except Exception as error:
            self.stage.failed(call, error)
            return False


async def enforce(
    hook: Callable[[In, Callable[[In], Awaitable[Out]]], Awaitable[Out]],
    given: In,
    inner: Callable[[In], Awaitable[Out]],
    failed: Callable[[Exception], None],
) -> Out:
    """Runs a hook. `failed` hears of its own errors, and raises unless the stage may be left out."""
    outcomes: list[Out | Exception] = []

    async def proceed(passed_on: In) -> Out:
        try:
            outcome = await inner(passed_on)
        except Exception as error:
            outcomes.append(error)
            raise
        outcomes.append(outcome)
        return outcome

    try:
        return await hook(given, proceed)
    except Exception as error:
        if isinstance(error, HandrailError) or error in outcomes:
            raise
        failed(error)

    # What lies inside the stage runs once, and its outcome stands.
    if not outcomes:
        return await inner(given)
    if isinstance(outcomes[-1], Exception):
        raise outcomes[-1]
    return outcomes[-1]
