"""One Redis server. After a timeout, steps fail at once until the server answers a heartbeat.

That bounds a whole request's wait, however often the request asks. A failure that comes at once is not remembered.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from time import monotonic
from typing import Any

from redis import exceptions
from redis.asyncio import Connection, ConnectionPool, Redis, SSLConnection

from handrail.store.address import Host
from handrail.store.base import StoreDown
from handrail.store.causes import cause_of, code_of, unavailable
from handrail.store.timeout import TIMEOUT, expire, store_timeout

Step = Callable[[Redis], Awaitable[Any]]

_CONNECTIONS = 64
_HEARTBEAT = 0.2


def command(*words: Any) -> Step:
    return lambda redis: redis.execute_command(*words)  # type: ignore[no-untyped-call]


class _Pool(ConnectionPool):
    async def drop_idle(self) -> None:
        """Closes idle connections. Unlike `disconnect`, it waits for no hung server and spares those in use."""
        while self._available_connections:
            await self._available_connections.pop().disconnect(nowait=True)


class Node:
    def __init__(self, host: Host, tls: bool, options: Mapping[str, Any], label: str) -> None:
        self.host = host
        self._tls = tls
        self._label = label
        # The pool replaces a connection that the server has closed, before it sends anything. It retries nothing
        # after that, as it must not: a charge whose answer was lost may have been taken.
        self._pool = _Pool(
            SSLConnection if tls else Connection,
            2 * _CONNECTIONS,  # Never reached: steps queue for `_slots`, where the wait is not timed.
            host=host[0],
            port=host[1],
            protocol=2,
            driver_info=None,
            socket_timeout=None,
            socket_connect_timeout=None,
            socket_keepalive=True,
            **options,
        )
        self._redis = Redis(connection_pool=self._pool)
        self._slots = asyncio.Semaphore(_CONNECTIONS)
        self._timeouts: set[asyncio.Timeout] = set()
        self._answered_at = 0.0
        self._outage = ""
        self._heartbeat = asyncio.create_task(self._send_heartbeats())

    async def run(self, step: Step) -> Any:
        """Runs a step, or raises StoreDown, whose `__cause__` is the client's error if the step was tried."""
        async with self._slots:
            if self._outage:
                raise unavailable(self._outage)
            return await self._try(step)

    async def close(self) -> None:
        """Closes the connections, once the steps that have been sent finish."""
        self._heartbeat.cancel()
        self._outage = f"{self._label}it is no longer in use"
        await asyncio.wait([self._heartbeat])
        while self._timeouts:
            await asyncio.sleep(0.01)
        await self._pool.drop_idle()

    async def _try(self, step: Step) -> Any:
        started = monotonic()
        try:
            async with store_timeout() as timeout:
                self._timeouts.add(timeout)
                try:
                    answer = await step(self._redis)
                finally:
                    self._timeouts.discard(timeout)
        except (exceptions.RedisError, OSError) as error:
            cause = self._label + cause_of(error, self._tls)
            if not isinstance(error, exceptions.ResponseError):
                # If other steps are being answered, only this one's connection is at fault.
                if not self._outage and monotonic() - max(started, self._answered_at) > TIMEOUT / 2:
                    self._outage = cause
                    for other in self._timeouts:
                        expire(other)
                await self._pool.drop_idle()  # They may be dead too, with no sign of it.
            elif code_of(error) == "READONLY":
                await self._pool.drop_idle()  # After a failover, the same name may lead to the new master.
            raise unavailable(cause) from error
        self._answered_at = monotonic()
        return answer

    async def _send_heartbeats(self) -> None:
        while not self._heartbeat.cancelling():
            await asyncio.sleep(_HEARTBEAT)
            started = monotonic()
            if self._outage or started - self._answered_at > _HEARTBEAT / 2:
                had_outage = bool(self._outage)
                with suppress(StoreDown):
                    await self._try(command("PING"))
                if had_outage and (self._answered_at > started or monotonic() - started < TIMEOUT / 4):
                    self._outage = ""
