"""Nests a policy's stages around the upstream, and leaves a trace of each reply for its session."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from handrail.dialects.base import Dialect, Traffic
from handrail.dialects.events import Batch, CallPart, Finish, Text
from handrail.dialects.view import Message, ToolUse
from handrail.pipeline.attempt import Attempt
from handrail.pipeline.call import Call
from handrail.pipeline.conditions import Condition
from handrail.pipeline.reply import Reply
from handrail.pipeline.runner import Runner
from handrail.pipeline.session import Session
from handrail.pipeline.stage import ModelHandler, Phase, Stage
from handrail.pipeline.tools.chain import ToolChain
from handrail.pipeline.tools.loop import TurnLoop
from handrail.pipeline.tools.stage import ToolStage
from handrail.upstream.client import Client


def in_effective_order(stages: Sequence[Stage]) -> list[Stage]:
    return sorted(stages, key=lambda stage: stage.phase)


def build_chain(
    stages: Sequence[tuple[Stage, Condition | None]], dialect: Dialect, client: Client, max_hidden_turns: int
) -> ModelHandler:
    tool_stages = [(stage, when) for stage, when in stages if isinstance(stage, ToolStage) and dialect.tools]
    stages = [
        (stage, None if when and when.is_about_tools else when)
        for stage, when in stages
        if stage.wraps_model_calls and stage.runs_on <= dialect.traffic
        if dialect.tools or not isinstance(stage, ToolStage)
    ]

    def nest(phase: Phase, handler: ModelHandler) -> ModelHandler:
        for stage, condition in reversed(stages):
            if stage.phase is phase:
                handler = Runner(stage, condition, handler).run
        return handler

    upstream_end = nest(Phase.UPSTREAM, lambda call: Attempt(client, call).start())
    chain = nest(Phase.MODEL, lambda call: upstream_end(call.addressed()))

    async def tracked(call: Call) -> Reply:
        session = call.request.session
        call.request.resources.push_async_callback(session.leave)
        reply = await chain(call)
        return Reply(_Transcript(reply, session, dialect).read, reply.headers)

    if tool_stages and dialect.tools:
        return TurnLoop(chain, tracked, ToolChain(tool_stages), dialect.tools, max_hidden_turns).run
    return tracked if any(stage.needs_session or (when and when.needs_session) for stage, when in stages) else chain


@dataclass
class _Said:
    text: list[str] = field(default_factory=list)
    calls: dict[int, tuple[str, str]] = field(default_factory=dict)
    arguments: dict[int | None, list[str]] = field(default_factory=lambda: defaultdict(list))

    def message(self) -> Message:
        calls = [ToolUse(id, name, "".join(self.arguments[number])) for number, (id, name) in self.calls.items()]
        return Message("assistant", "".join(self.text), calls)


class _Transcript:
    """Saves a choice's links before the client can see it finish, so that its next request finds them."""

    def __init__(self, reply: Reply, session: Session, dialect: Dialect) -> None:
        self._reply = reply
        self._session = session
        self._continued = dialect.has_history and dialect.traffic > Traffic.REQUEST
        self._choices: dict[int, _Said] = defaultdict(_Said)

    async def read(self) -> Batch:
        batch = await self._reply.read()
        finished = []
        for event in batch:
            if type(event) is Text and not event.channel.repeat:
                channel = event.channel
                if channel.kind == "content":
                    self._choices[channel.choice].text.append(event.text)
                elif channel.call is not None and channel.address:
                    self._choices[channel.choice].arguments[channel.call].append(event.text)
            elif type(event) is CallPart:
                calls = self._choices[event.choice].calls
                known_id, _ = calls.get(event.call, ("", ""))
                calls[event.call] = (known_id or event.id, event.name)
            elif type(event) is Finish:
                finished.append((self._choices[event.choice].message(), event.names))
        if finished:
            await self._session.leave(finished if self._continued else ())
        return batch
