"""Shadow mode: the stage runs in a task of its own, on a copy of the traffic, and what it returns is dropped."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from handrail.api.call import Call
from handrail.api.reply import Reply
from handrail.api.stage import ModelHandler
from handrail.dialects.events import Batch, is_last
from handrail.errors import HandrailError

Hook = Callable[[Call, ModelHandler], Awaitable[Reply]]

GRACE = 10.0  # How long a shadow may go on after its request has been answered.


class _SecondCall(Exception):
    """The stage would call the model again, which a shadow may not."""


class Shadow:
    def __init__(self, hook: Hook, call: Call, failed: Callable[[Exception], None]) -> None:
        self._hook = hook
        self._failed = failed
        self._call = call
        self._ready = asyncio.Event()
        self._copies: asyncio.Queue[Reply | Batch | Exception] = asyncio.Queue()
        self._fed = False  # The copy is complete, so the stage can finish.
        self._task = asyncio.create_task(self._watch())
        call.request.cleanup.push_async_callback(self._close)

    async def beside(self, proceed: ModelHandler, *, waits: bool) -> Reply:
        if waits:  # It then meets the session where the stage itself would.
            await self._ready.wait()
        try:
            reply = await proceed(self._call)
        except HandrailError as error:
            self._copy(error, last=True)
            raise
        self._copy(Reply(self._next_copy, reply.headers), last=False)
        return reply.read_by(partial(self._tee, reply))

    async def _tee(self, reply: Reply) -> Batch:
        batch = await reply.read()
        self._copy(batch, last=is_last(batch))
        return batch

    def _copy(self, item: Reply | Batch | Exception, *, last: bool) -> None:
        self._fed = last
        if not self._task.done():
            self._copies.put_nowait(item)

    async def _next_copy(self) -> Batch:
        batch = await self._copies.get()
        assert isinstance(batch, list)
        return batch

    async def _observe(self, passed_on: Call) -> Reply:
        if self._ready.is_set():
            raise _SecondCall
        self._call = self._call._replace(listeners=passed_on.listeners)  # A limit in shadow still counts attempts.
        self._ready.set()
        outcome = await self._copies.get()
        if isinstance(outcome, Exception):
            raise outcome
        assert isinstance(outcome, Reply)
        return outcome

    async def _watch(self) -> None:
        try:
            reply = await self._hook(self._call, self._observe)
            while not is_last(await reply.read()):
                pass
        except (HandrailError, _SecondCall):
            pass  # The stage has recorded its decision.
        except Exception as error:
            self._failed(error)
        finally:
            self._ready.set()

    async def _close(self) -> None:
        if (self._fed or not self._ready.is_set()) and not self._task.done():
            await asyncio.wait([self._task], timeout=GRACE)
        self._task.cancel()
