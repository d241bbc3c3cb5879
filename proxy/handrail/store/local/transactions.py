"""Runs the local store's steps on the event loop, where a step takes less time than handing it to a thread would.

Nothing waits there. The disk is left to `Maintenance`, and while another process writes, the steps stay queued and a
timer tries again. Those of one turn of the loop share a commit, and none is answered before it.
"""

import asyncio
import sqlite3
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from msgspec import DecodeError

from handrail.store.base import StoreDown
from handrail.store.local import database
from handrail.store.local.maintenance import Maintenance

T = TypeVar("T")

BUSY_SECONDS = 5.0
_MOST_STEPS = 32  # In one transaction, so that other processes get their turn.


class _Queued(NamedTuple):
    step: Callable[[], Any]
    answer: asyncio.Future[Any]
    since: float


class _Busy(Exception):
    """Another connection is writing."""


class Transactions:
    def __init__(self, connection: sqlite3.Connection, maintenance: Maintenance) -> None:
        self._connection = connection
        self._maintenance = maintenance
        self._queue: deque[_Queued] = deque()
        self._is_closed = False

    def write(self, step: Callable[[], T]) -> Awaitable[T]:
        loop = asyncio.get_running_loop()
        if not self._queue:
            loop.call_soon(self._flush)
        self._queue.append(_Queued(step, answer := loop.create_future(), time.monotonic()))
        return answer

    async def read(self, step: Callable[[], T]) -> T:
        try:
            answer: T = self._transaction("BEGIN", [step])[0]
        except _Busy:  # Only while a process recovers the log.
            return await self.write(step)
        return answer

    def close(self) -> None:
        self._is_closed = True

    def _flush(self) -> None:
        batch, pause = list(islice(self._queue, _MOST_STEPS)), 0.0
        outcomes: Sequence[Any]
        try:
            outcomes = self._transaction("BEGIN IMMEDIATE", [each.step for each in batch])
            self._maintenance.note_writes(len(batch))
        except _Busy:
            now = time.monotonic()
            locked = unavailable("another process keeps its database locked")
            outcomes = [locked for each in batch if now - each.since > BUSY_SECONDS]
            pause = 0 if outcomes else min(0.001 + (now - batch[0].since) / 20, 0.02)
        except Exception as error:
            outcomes = [error] * len(batch)
        for outcome in outcomes:
            if not (answer := self._queue.popleft().answer).done():
                answer.set_exception(outcome) if isinstance(outcome, Exception) else answer.set_result(outcome)
        if self._queue:
            asyncio.get_running_loop().call_later(pause, self._flush)

    def _transaction(self, begin: str, steps: Sequence[Callable[[], Any]]) -> list[Any]:
        if self._is_closed or self._maintenance.damage:
            raise unavailable(self._maintenance.damage or "it is no longer in use")
        try:
            self._connection.execute(begin)
            with self._connection:
                return [step() for step in steps]
        except sqlite3.Error as error:
            if database.is_busy(error):
                raise _Busy from None
            self._maintenance.note_failure(error)
            raise unavailable(self._maintenance.damage or str(error)) from None
        except DecodeError:
            raise unavailable("a record in its database is damaged") from None


def unavailable(cause: str) -> StoreDown:
    return StoreDown(f"the local store is unavailable ({cause})")
