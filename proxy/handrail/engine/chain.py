"""Nests a policy's stages around the upstream, and saves what links each reply to its session."""

from collections.abc import Awaitable, Sequence
from functools import partial
from typing import NamedTuple

from handrail.api.call import Call, Masker
from handrail.api.reply import Reply
from handrail.api.spec import Phase
from handrail.api.stage import ModelHandler
from handrail.dialects.base import Dialect
from handrail.engine.dispatch import dispatch
from handrail.engine.links import LinkSaver
from handrail.engine.makers import Makers
from handrail.engine.notices import Audience
from handrail.engine.on_demand import LoopOnDemand, with_hidden_turns
from handrail.engine.reviews import with_reviews
from handrail.engine.runner import LoadedStage, Runner
from handrail.engine.sealed_state import SealedState, with_history
from handrail.engine.tool_chain import ToolChain
from handrail.engine.turn_loop import TurnLoop

Stages = Sequence[LoadedStage]  # In effective order.


class Settings(NamedTuple):
    hidden_turns: int
    parallel_tools: int
    is_balanced: bool  # An upstream has several servers, and keeps each session on one.
    is_traced: bool
    makers: Makers
    audience: Audience | None  # Of notices, if there are to be any.


def build_meters(stages: Stages, settings: Settings) -> ModelHandler:
    """The chain for helper calls."""
    wrapping = [each for each in stages if each.spec.phase is Phase.METER or each.spec.wraps_helper_calls]
    return _nest(wrapping, settings, list(Phase), dispatch)


def _nest(stages: Stages, settings: Settings, phases: Sequence[Phase], handler: ModelHandler) -> ModelHandler:
    for each in reversed(stages):
        if each.spec.phase in phases:
            runner = Runner(each, handler)
            handler = runner.traced if settings.is_traced else runner.run
    return handler


def build_chain(stages: Stages, dialect: Dialect, settings: Settings) -> ModelHandler:
    restoring = [
        stage
        for stage, _, _ in stages
        if isinstance(stage, Masker) and stage.mode == "enforce" and stage.restores_calls
    ]
    tool_stages = [each for each in stages if each.spec.has_tool_hook]
    stages = [
        each._replace(condition=None) if each.condition and each.condition.is_about_tools else each
        for each in stages
        if each.spec.wraps_calls_in(dialect)
    ]
    nest = partial(_nest, stages, settings)
    sealed = SealedState(settings.makers, has_stages=bool(stages or tool_stages))
    metered = nest([phase for phase in Phase if phase > Phase.MASK], sealed.send)
    # A stored history is masked already, and must be counted.
    upstream_end = nest([Phase.MASK], partial(with_history, metered) if dialect.route == "responses" else metered)

    async def addressed(call: Call) -> Reply:
        if call.turn.lacks_hidden_turns:
            call = await with_hidden_turns(call)
        if tool_stages:
            call = await with_reviews(call)
        if dialect.route == "responses":
            call = await sealed.at_maker(call)
        reply = await upstream_end(call.addressed())
        echo = dialect.echo_filter(call.request.view.body, call.view.body)
        return reply.through(echo) if echo else reply

    model = nest([Phase.MODEL, Phase.REMIND], addressed)

    async def closing_message(call: Call, words: str) -> Reply:
        return call.answer(words, "end")

    def turn(call: Call) -> Awaitable[Reply]:
        return model(call) if call.turn.closing_message is None else closing_message(call, call.turn.closing_message)

    chain = nest([Phase.RUN], turn)

    async def saving_links(call: Call) -> Reply:
        session = call.request.session
        call.request.cleanup.push_async_callback(session.save)
        reply = await chain(call)
        return Reply(partial(LinkSaver(session, dialect).read, reply), reply.headers)

    if (tool_stages or restoring) and dialect.tools:
        tool_chain = ToolChain(tool_stages, settings.parallel_tools, restoring)
        loop = TurnLoop(chain, saving_links, tool_chain, dialect.tools, settings.hidden_turns, settings.audience)
        return loop.run if tool_stages else LoopOnDemand(loop).run
    needs_session = any(spec.needs_session or (when and when.needs_session) for _, spec, when in stages)
    return saving_links if needs_session or settings.is_balanced else chain
