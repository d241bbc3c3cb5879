"""Notices a client that holds up a stream for which identical requests may be waiting."""

import asyncio
from collections.abc import Awaitable, Callable

from handrail.api import Batch, Call, Reply

_SAMPLE_SECONDS = 0.1
_MAX_STALLED_SAMPLES = 10


def watch_for_stall(call: Call, reply: Reply, on_stall: Callable[[], Awaitable[None]]) -> Reply:
    """Calls `on_stall` once the reply has waited a second for its reader: in all, so that a trickle counts too."""
    if not call.request.stream:
        return reply
    is_reading = False

    async def read() -> Batch:
        nonlocal is_reading
        is_reading = True
        try:
            return await reply.read()
        finally:
            is_reading = False

    async def watch() -> None:
        stalled = 0
        while stalled < _MAX_STALLED_SAMPLES:
            await asyncio.sleep(_SAMPLE_SECONDS)
            stalled += not is_reading
        await asyncio.shield(on_stall())

    call.request.cleanup.callback(asyncio.create_task(watch()).cancel)
    return reply.read_by(read)
