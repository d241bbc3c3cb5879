"""Runs the turn loop only for a reply that needs it, under a policy whose one concern with calls is masking.

The reply flows as it is up to its first call, and is held from there. Nearly always it is then released unchanged.
Otherwise the loop takes over, and is first told of what the client has already been sent.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from handrail.api.call import Call, Turn
from handrail.api.filters.endings import Buffer
from handrail.api.filters.frames import frame_start
from handrail.api.reply import Reply
from handrail.dialects.base import Traffic
from handrail.dialects.events import Batch, CallPart, End, Finish
from handrail.engine.hidden_turns import HiddenTurns
from handrail.engine.links import LinkSaver
from handrail.engine.turn_loop import TurnLoop, Turns
from handrail.errors import Unavailable
from handrail.store.base import StoreDown

_ENDS_FLOW = frozenset({CallPart, Finish, End})
_MOST_KEPT = 256  # Events. Past that they go into the loop's account, which takes less memory and more time.


@dataclass(frozen=True)
class LoopOnDemand:
    loop: TurnLoop

    async def run(self, call: Call) -> Reply:
        if call.view.dialect.traffic is not Traffic.MODEL_TURN or call.view.body.get("n") not in (None, 1):
            return await self.loop.run(call)
        call = call._replace(turn=Turn(can_withhold=True, lacks_hidden_turns=True))
        call.request.cleanup.push_async_callback(call.request.session.save)
        reply = await self.loop.model(call)
        return Reply(_Passing(self.loop, call, reply).read, reply.headers)


async def with_hidden_turns(call: Call) -> Call:
    """The call with its hidden turns put back. Done after the limits, so that one round trip serves both."""
    with suppress(StoreDown):  # The masking stage reports it.
        notes, tools = await call.request.session.notes(), call.view.dialect.tools
        if tools and HiddenTurns.are_in(notes):
            return call.edited(HiddenTurns(call, tools, notes).put_back())
    return call


class _Passing:
    def __init__(self, loop: TurnLoop, call: Call, reply: Reply) -> None:
        self._loop, self._call, self._reply = loop, call, reply
        self._links = LinkSaver(call.request.session, call.view.dialect)
        self._sent: Batch = []
        self._turns: Turns | None = None
        self._held: Buffer | None = None
        self._read_from_loop: Callable[[], Awaitable[Batch]] | None = None
        self._is_forgotten = False

    async def read(self) -> Batch:
        if self._read_from_loop:
            return await self._read_from_loop()
        batch = await self._reply.read()
        if self._held is None:
            if _ENDS_FLOW.isdisjoint(map(type, batch)):
                return await self._passed(batch)
            end = next(at for at, event in enumerate(batch) if type(event) in _ENDS_FLOW)
            cut = frame_start(batch, end) if self._call.request.stream else 0
            self._held, (flowing, batch) = Buffer(), (batch[:cut], batch[cut:])
        else:
            flowing = []
        flowing = await self._passed(flowing)
        rest = self._held(batch)
        if not rest:
            return flowing
        return flowing + (await self._ending(rest) or await self.read())

    async def _passed(self, batch: Batch) -> Batch:
        self._links.add(batch)
        self._sent += batch
        if len(self._sent) > _MOST_KEPT and self._call.request.stream:
            if self._call.view.tools_declared or self._call.view.continues_run:
                (await self._loop_turns()).skip(self._sent)
            else:  # With no tools, a model makes no calls.
                self._is_forgotten = True
            self._sent = []
        return batch

    async def _ending(self, rest: Batch) -> Batch:
        call = self._call
        may_withhold = any(masker.may_withhold(call) for masker in call.request.services.maskers)
        if self._is_forgotten and may_withhold:
            raise Unavailable("a call in the reply holds a placeholder that cannot be restored")
        if self._is_forgotten or not (may_withhold or await self._has_hidden_turns()):
            await self._links.save(self._links.add(rest))
            return rest
        turns = await self._loop_turns()
        turns.skip(self._sent)
        self._read_from_loop = turns.take_over(Reply.of(rest, self._reply.headers)).read
        return []

    async def _has_hidden_turns(self) -> bool:
        with suppress(StoreDown):
            return HiddenTurns.are_in(await self._call.request.session.notes())
        return False

    async def _loop_turns(self) -> Turns:
        self._turns = self._turns or await self._loop.turns(self._call._replace(turn=Turn(can_withhold=True)))
        return self._turns
