"""Stages with faults that no setting can cause, for `--break`."""

import asyncio
import random
import socket

from handrail import Call, ModelHandler, Reply, Stage

_kept: list[object] = []


class Leak(Stage):
    """Keeps 20 KB of each call, and a socket for one in three."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        _kept.append(random.randbytes(20_000))
        if random.randrange(3) == 0:
            _kept.append(socket.socket())
        return await proceed(call)


class Hang(Stage):
    """Never answers one call in 500."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        if random.randrange(500) == 0:
            await asyncio.Event().wait()
        return await proceed(call)
