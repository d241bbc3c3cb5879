"""The store for several workers or replicas. The logic is in the scripts beside this file."""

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
from handrail.store.base import (
    MAX_FIELDS,
    MAX_LIST_ITEMS,
    MAX_SESSION_VALUES,
    SLICES,
    Charge,
    Draw,
    Entry,
    Parting,
    Place,
    Quota,
    Search,
    Spent,
    StoreDown,
)

FORMAT = "handrail:1"
_PATIENCE = 1.2


class RedisStore:
    def __init__(self, url: str) -> None:
        # No retries: a charge whose answer was lost may have been taken, and a dead server must fail fast.
        pool = BlockingConnectionPool.from_url(url, max_connections=64, timeout=None, retry=Retry(NoBackoff(), 0))
        self._redis = Redis.from_pool(pool)
        self._enter, self._leave, self._swap, self._fetch, self._spend = (
            self._redis.register_script(files(__package__).joinpath(name).read_text())
            for name in ("enter.lua", "leave.lua", "swap.lua", "fetch.lua", "spend.lua")
        )

    async def enter(self, scope: str, place: Place, search: Search | None, charge: Charge | None, ttl: float) -> Entry:
        step = {"place": place._asdict()}
        if search:
            step["search"] = {**search._asdict(), "clues": [list(clue) for clue in search.clues]}
        if charge:
            step["charge"] = charge._asdict()
        prefix = _prefix(scope)
        found, exceeded, followed, values, notes = await _ask(
            self._enter([prefix], [prefix, _millis(ttl), jsonio.dumps(step)])
        )
        return Entry(
            Place(**jsonio.loads(found)), exceeded.decode(), _paired(values), _paired(notes), followed.decode()
        )

    async def leave(self, scope: str, place: Place, parting: Parting, ttl: float) -> None:
        prefix = _prefix(scope)
        keys = [f"{prefix}{kind}:{place.session}" for kind in ("values", "notes")]
        keys += (f"{prefix}link:{link}" for link in parting.links)
        turn = jsonio.dumps(
            {"id": parting.turn or secrets.token_hex(12), "owner": parting.owner, "place": place._asdict()}
        )
        pairs = chain(parting.notes.items(), islice(parting.values.items(), MAX_SESSION_VALUES))
        fields: list[Any] = list(chain.from_iterable(pairs))
        await _ask(self._leave(keys, [_millis(ttl), MAX_SESSION_VALUES, turn, len(parting.notes), *fields]))

    async def spend(self, scope: str, quota: Quota, draws: Sequence[Draw], correcting: int | None = None) -> Spent:
        numbers = [_millis(quota.window), SLICES, correcting, *chain.from_iterable(draws)]
        step = self._spend([f"{_prefix(scope)}quota:{quota.key}"], [-1 if each is None else each for each in numbers])
        id, amounts, short, left, wait = await _ask(step)
        return Spent(id, amounts, short, left, wait / 1000)

    async def fetch(self, scope: str, keys: Sequence[str], keep_for: float) -> Sequence[bytes]:
        return list(await _ask(self._fetch([_item(scope, key) for key in keys], [_millis(keep_for)])))

    async def put(self, scope: str, items: Mapping[str, bytes], ttl: float) -> None:
        steps = self._redis.pipeline()
        for key, item in items.items():
            steps.set(_item(scope, key), item, px=_millis(ttl))
        await _ask(steps.execute())

    async def fields(self, key: str) -> Mapping[str, bytes]:
        return {field.decode(): value for field, value in (await _ask(self._redis.hgetall(_own(key)))).items()}

    async def swap(self, key: str, field: str, old: bytes, new: bytes, ttl: float) -> bool:
        return bool(await _ask(self._swap([_own(key)], [_millis(ttl), MAX_FIELDS, field, old, new])))

    async def drop(self, key: str, field: str) -> None:
        await _ask(self._redis.hdel(_own(key), field))

    async def push(self, key: str, items: Sequence[bytes], ttl: float) -> None:
        steps = self._redis.pipeline()
        steps.lpush(_own(key), *items)
        steps.ltrim(_own(key), 0, MAX_LIST_ITEMS - 1)
        steps.pexpire(_own(key), _millis(ttl))
        await _ask(steps.execute())

    async def latest(self, key: str) -> Sequence[bytes]:
        return list(await _ask(self._redis.lrange(_own(key), 0, -1)))

    async def ping(self) -> None:
        await _ask(self._redis.execute_command("PING"))  # type: ignore[no-untyped-call]

    async def close(self) -> None:
        await self._redis.aclose()


def _prefix(scope: str) -> str:
    return f"{FORMAT}:{{{scope}}}:"


def _item(scope: str, key: str) -> str:
    return f"{_prefix(scope)}item:{key}"


def _own(key: str) -> str:
    return f"{FORMAT}:{{{key}}}"


def _paired(flat: list[bytes]) -> dict[str, bytes]:
    return {field.decode(): value for field, value in zip(flat[::2], flat[1::2], strict=True)}


def _millis(seconds: float) -> int:
    return math.ceil(seconds * 1000)


async def _ask(command: Awaitable[Any]) -> Any:
    try:
        async with asyncio.timeout(_PATIENCE):
            return await command
    except (RedisError, OSError) as error:
        raise StoreDown(f"the Redis store is unavailable ({type(error).__name__})") from error
