"""A deadline that is cheap to move. `asyncio.timeout` sets and clears a timer for every chunk of a stream."""

import asyncio
from collections.abc import Awaitable
from time import monotonic
from typing import TypeVar

T = TypeVar("T")


class Alarm:
    def __init__(self) -> None:
        self._timer: asyncio.TimerHandle | None = None
        self._set_for = 0.0
        self._due = 0.0
        self._waiter: asyncio.Task[object] | None = None
        self._rang = False

    async def wait(self, step: Awaitable[T], due: float) -> T:
        """Raises TimeoutError if `step` is still waiting at `due`, on the monotonic clock."""
        self._due = due
        self._waiter = waiter = asyncio.current_task()
        if self._timer is None or due < self._set_for:
            self._set()
        try:
            return await step
        except asyncio.CancelledError:
            if self._rang and waiter and not waiter.uncancel():
                raise TimeoutError from None
            raise
        finally:
            self._waiter, self._rang = None, False

    def clear(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _set(self) -> None:
        self.clear()
        self._set_for = self._due
        self._timer = asyncio.get_running_loop().call_later(max(0.001, self._due - monotonic()), self._check)

    def _check(self) -> None:
        self._timer = None
        if self._waiter and monotonic() >= self._due:
            self._rang = True
            self._waiter.cancel()
        elif self._waiter:
            self._set()
