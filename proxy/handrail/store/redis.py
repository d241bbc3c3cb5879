"""The store for several workers or replicas. The logic is in the two scripts beside this file."""

import asyncio
import math
import secrets
from collections.abc import Awaitable, Mapping, Sequence
from importlib.resources import files
from itertools import chain, islice
from typing import Any

from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from handrail import jsonio
from handrail.store.base import MAX_SESSION_VALUES, Charge, Entry, Place, Search, StoreDown

FORMAT = "handrail:1"
_PATIENCE = 1.2


class RedisStore:
    def __init__(self, url: str) -> None:
        # No retries: a charge whose answer was lost may have been taken, and a dead server must fail fast.
        pool = BlockingConnectionPool.from_url(url, max_connections=64, timeout=None, retry=Retry(NoBackoff(), 0))
        self._redis = Redis.from_pool(pool)
        self._enter, self._leave = (
            self._redis.register_script(files(__package__).joinpath(name).read_text())
            for name in ("enter.lua", "leave.lua")
        )

    async def enter(self, scope: str, place: Place, search: Search | None, charge: Charge | None, ttl: float) -> Entry:
        step = {"place": place._asdict()}
        if search:
            step["search"] = {**search._asdict(), "clues": [list(clue) for clue in search.clues]}
        if charge:
            step["charge"] = charge._asdict()
        prefix = _prefix(scope)
        found, exceeded, flat = await _ask(self._enter([prefix], [prefix, _millis(ttl), jsonio.dumps(step)]))
        values = {field.decode(): value for field, value in zip(flat[::2], flat[1::2], strict=True)}
        return Entry(Place(**jsonio.loads(found)), exceeded.decode(), values)

    async def leave(
        self,
        scope: str,
        place: Place,
        owner: str,
        links: Sequence[str],
        values: Mapping[str, bytes],
        ttl: float,
    ) -> None:
        prefix = _prefix(scope)
        keys = [f"{prefix}values:{place.session}", *(f"{prefix}link:{link}" for link in links)]
        turn = jsonio.dumps({"id": secrets.token_hex(12), "owner": owner, "place": place._asdict()})
        fields: list[Any] = list(chain.from_iterable(islice(values.items(), MAX_SESSION_VALUES)))
        await _ask(self._leave(keys, [_millis(ttl), MAX_SESSION_VALUES, turn, *fields]))

    async def ping(self) -> None:
        await _ask(self._redis.execute_command("PING"))  # type: ignore[no-untyped-call]

    async def close(self) -> None:
        await self._redis.aclose()


def _prefix(scope: str) -> str:
    return f"{FORMAT}:{{{scope}}}:"


def _millis(seconds: float) -> int:
    return math.ceil(seconds * 1000)


async def _ask(command: Awaitable[Any]) -> Any:
    try:
        async with asyncio.timeout(_PATIENCE):
            return await command
    except (RedisError, OSError) as error:
        raise StoreDown(f"the Redis store is unavailable ({type(error).__name__})") from error
