"""A timeout that does not blame the other side for our own busy event loop."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

PATIENCE = 1.0

_TICK = 0.01
_LEAST_TICKS = 30  # Each is a turn of the loop or more. Connecting, logging in and loading a script take about 20.
_LAST_TICKS = 3  # To read an answer that came while the loop was blocked.


@asynccontextmanager
async def patience() -> AsyncIterator[asyncio.Timeout]:
    """Raises TimeoutError once PATIENCE has passed and the loop has had its chances to hear an answer."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + PATIENCE
    timer: asyncio.TimerHandle

    def tick(left: int) -> None:
        nonlocal timer
        if not left:
            expire(timeout)
        else:
            timer = loop.call_later(_TICK, tick, left - (left > _LAST_TICKS or loop.time() > deadline))

    async with asyncio.timeout(None) as timeout:
        timer = loop.call_later(_TICK, tick, _LEAST_TICKS)
        try:
            yield timeout
        finally:
            timer.cancel()


def expire(timeout: asyncio.Timeout) -> None:
    if not timeout.expired():
        timeout.reschedule(0)
