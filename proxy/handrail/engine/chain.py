"""Nests a policy's stages around the upstream, and saves what links each reply to its session."""

from collections.abc import Awaitable, Sequence
from functools import partial
from typing import NamedTuple

from handrail.api.call import Call
from handrail.api.reply import Reply
from handrail.api.spec import Phase
from handrail.api.stage import ModelHandler
from handrail.dialects.base import Dialect, Traffic
from handrail.dialects.events import Batch, is_last
from handrail.dialects.transcript import Transcript
from handrail.engine.dispatch import dispatch
from handrail.engine.notices import Audience
from handrail.engine.runner import LoadedStage, Runner
from handrail.engine.tool_chain import ToolChain
from handrail.engine.turn_loop import TurnLoop
from handrail.sessions.session import Session

Stages = Sequence[LoadedStage]  # In effective order.


class Settings(NamedTuple):
    hidden_turns: int
    parallel_tools: int
    is_balanced: bool  # An upstream has several servers, and keeps each session on one.
    is_traced: bool
    audience: Audience | None  # Of notices, if there are to be any.


def build_meters(stages: Stages, settings: Settings) -> ModelHandler:
    """The chain for helper calls."""
    return _nest(stages, settings, [Phase.METER], dispatch)


def _nest(stages: Stages, settings: Settings, phases: Sequence[Phase], handler: ModelHandler) -> ModelHandler:
    for each in reversed(stages):
        if each.spec.phase in phases:
            runner = Runner(each, handler)
            handler = runner.traced if settings.is_traced else runner.run
    return handler


def build_chain(stages: Stages, dialect: Dialect, settings: Settings) -> ModelHandler:
    tool_stages = [each for each in stages if each.spec.has_tool_hook]
    stages = [
        each._replace(condition=None) if each.condition and each.condition.is_about_tools else each
        for each in stages
        if each.spec.wraps_calls_in(dialect)
    ]
    nest = partial(_nest, stages, settings)
    upstream_end = nest([phase for phase in Phase if phase >= Phase.MASK], dispatch)

    async def addressed(call: Call) -> Reply:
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
        return Reply(_LinkSaver(reply, session, dialect).read, reply.headers)

    if tool_stages and dialect.tools:
        tool_chain = ToolChain(tool_stages, settings.parallel_tools)
        return TurnLoop(chain, saving_links, tool_chain, dialect.tools, settings.hidden_turns, settings.audience).run
    needs_session = any(spec.needs_session or (when and when.needs_session) for _, spec, when in stages)
    return saving_links if needs_session or settings.is_balanced else chain


class _LinkSaver:
    """Saves a choice's links before the client can see it finish, so that its next request finds them."""

    def __init__(self, reply: Reply, session: Session, dialect: Dialect) -> None:
        self._reply = reply
        self._session = session
        self._continued = dialect.has_history and dialect.traffic > Traffic.REQUEST
        self._transcript = Transcript()

    async def read(self) -> Batch:
        batch = await self._reply.read()
        finishes = self._transcript.add(batch)
        if finishes or is_last(batch):  # A stage may have written state after the last choice finished.
            finished = [(self._transcript.message(each.choice), each.names) for each in finishes]
            await self._session.save(finished if self._continued else ())
        return batch
