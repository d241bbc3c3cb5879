"""Keeps one request's long loop from holding up the others."""

import asyncio
from time import perf_counter

_SECONDS = 0.005


class TimeSlice:
    def __init__(self) -> None:
        self._end = perf_counter() + _SECONDS

    def is_over(self) -> bool:
        return perf_counter() > self._end

    async def let_others_in(self) -> None:
        await asyncio.sleep(0)
        self._end = perf_counter() + _SECONDS
