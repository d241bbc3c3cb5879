"""Keeps one request's long work from holding up the others."""

import asyncio
from collections.abc import Callable
from time import perf_counter
from typing import TypeVar, TypeVarTuple

from handrail.detect.cancellation import cancelling_scans

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_SECONDS = 0.005


async def scan_in_thread(scan: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """As `asyncio.to_thread`, but the scan stops when the task that waits for it is cancelled."""
    with cancelling_scans():
        return await asyncio.to_thread(scan, *arguments)


class TimeSlice:
    def __init__(self) -> None:
        self._end = perf_counter() + _SECONDS

    def is_over(self) -> bool:
        return perf_counter() > self._end

    async def let_others_in(self) -> None:
        """Lets other requests run. After a long step it sleeps, as they need several turns of the loop."""
        await asyncio.sleep(0.001 if perf_counter() > self._end + _SECONDS else 0)
        self._end = perf_counter() + _SECONDS
