"""Gives every stage its `when`, `mode` and `on_error`, so that no stage implements them."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple, TypeVar

from handrail.api.call import Call
from handrail.api.conditions.condition import Condition
from handrail.api.refusals import refuse, report_failure
from handrail.api.reply import Reply
from handrail.api.spec import Phase, StageSpec
from handrail.api.stage import ModelHandler, Stage, record_decision, recordable
from handrail.api.verdicts import End
from handrail.engine.shadow import Shadow
from handrail.errors import HandrailError

In = TypeVar("In")
Out = TypeVar("Out")


class LoadedStage(NamedTuple):
    stage: Stage
    spec: StageSpec
    condition: Condition | None


class Runner:
    def __init__(self, loaded: LoadedStage, inner: ModelHandler) -> None:
        self._stage, self._spec, self._condition = loaded
        self._inner = inner

    async def run(self, call: Call) -> Reply:
        if self._condition and not await self._applies(self._condition, call):
            return await self._inner(call)
        failed = partial(report_failure, self._stage, call)
        if self._stage.mode == "shadow":
            return await Shadow(self._hook, call, failed).beside(self._inner, waits=not self._spec.may_be_slow)
        reply = await enforce(self._hook, call, self._inner, failed)
        reply.claim_filters(failed)
        return reply

    async def traced(self, call: Call) -> Reply:
        with call.request.record.trace.stage(self._stage.name, self._spec.use, self._stage.mode):
            return await self.run(call)

    async def _hook(self, call: Call, proceed: ModelHandler) -> Reply:
        """Calls the stage, and acts on a verdict."""
        outcome = await self._stage.wrap_model_call(call, proceed)
        if isinstance(outcome, Reply):
            return outcome
        if isinstance(outcome, End):
            record_decision(self._stage, call, "end", reason=recordable(self._stage, outcome.message))
            return call.answer(self._stage.message or outcome.message, "end")
        raise refuse(self._stage, call, outcome.message)

    async def _applies(self, condition: Condition, call: Call) -> bool:
        try:
            return await condition(call._replace(view=call.request.view) if self._spec.phase is Phase.METER else call)
        except Exception as error:
            report_failure(self._stage, call, error)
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
