"""A timeout that does not blame the other side for our own busy event loop."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

TIMEOUT = 1.0

_TICK = 0.01
_LEAST_TICKS = 30  # Each is a turn of the loop or more. Connecting, logging in and loading a script take about 20.
_LAST_TICKS = 3  # To read an answer that came while the loop was blocked.


@asynccontextmanager
async def store_timeout() -> AsyncIterator[asyncio.Timeout]:
    """Raises TimeoutError once TIMEOUT has passed and the loop has had its chances to hear an answer."""
    async with asyncio.timeout(None) as timeout:
        countdown = _Countdown(timeout)
        try:
            yield timeout
        finally:
            countdown.timer.cancel()


class _Countdown:
    def __init__(self, timeout: asyncio.Timeout) -> None:
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        self._deadline = self._loop.time() + TIMEOUT
        self.timer = self._loop.call_later(_TICK, self._tick, _LEAST_TICKS)

    def _tick(self, left: int) -> None:
        if not left:
            expire(self._timeout)
        else:
            counts = left > _LAST_TICKS or self._loop.time() > self._deadline
            self.timer = self._loop.call_later(_TICK, self._tick, left - counts)


def expire(timeout: asyncio.Timeout) -> None:
    if not timeout.expired():
        timeout.reschedule(0)
