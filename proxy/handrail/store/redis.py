"""The store for several workers or replicas. The logic is in the scripts beside this file."""

import asyncio
import math
import secrets
from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import chain, islice
from typing import Any

from redis.asyncio import Redis

from handrail import jsonio
from handrail.store.address import parse_address
from handrail.store.base import (
    MAX_FIELDS,
    MAX_LIST_ITEMS,
    MAX_SESSION_VALUES,
    RESERVATION_SECONDS,
    SLICES,
    Charge,
    Draw,
    LoadedSession,
    Quota,
    SessionPosition,
    SessionQuery,
    SessionUpdate,
    Spent,
)
from handrail.store.node import command
from handrail.store.topology import Topology

FORMAT = "handrail:1"
_SCRIPTS = {
    name: files(__package__).joinpath(f"{name}.lua").read_bytes()
    for name in ("load_session", "save_session", "swap", "fetch", "spend")
}


class RedisStore:
    def __init__(self, url: str) -> None:
        self._servers = Topology(parse_address(url))

    async def load_session(
        self, scope: str, position: SessionPosition, query: SessionQuery | None, charge: Charge | None, ttl: float
    ) -> LoadedSession:
        step = {"place": position._asdict()}
        if query:
            lookups = [list(lookup) for lookup in query.lookups]
            step["search"] = {**query._asdict(), "lookups": lookups, "family": query.family._asdict()}
        if charge:
            step["charge"] = charge._asdict()
        prefix = _prefix(scope)
        found, exceeded, followed, account, values, notes, ids = await self._script(
            "load_session", [prefix], [prefix, _millis(ttl), jsonio.dumps(step)]
        )
        position = SessionPosition(**jsonio.loads(found))
        values, notes = _pairs_to_dict(values), _pairs_to_dict(notes)
        main = (ids[0].decode(), ids[1].decode()) if ids else None
        return LoadedSession(position, exceeded.decode(), values, notes, followed.decode(), account.decode(), main)

    async def save_session(self, scope: str, position: SessionPosition, update: SessionUpdate, ttl: float) -> None:
        prefix = _prefix(scope)
        keys = [f"{prefix}{kind}:{position.session}" for kind in ("values", "notes")]
        keys += (f"{prefix}link:{link}" for link in update.links)
        turn = jsonio.dumps(
            {
                "id": update.turn or secrets.token_hex(12),
                "owner": update.owner,
                "place": position._asdict(),
                "sender": update.sender,
                "account": update.account,
            }
        )
        pairs = [*update.notes.items(), *islice(update.values.items(), MAX_SESSION_VALUES)]
        fields = [each for pair in pairs for each in pair]
        await self._script("save_session", keys, [_millis(ttl), MAX_SESSION_VALUES, turn, len(update.notes), *fields])

    async def spend(self, scope: str, quota: Quota, draws: Sequence[Draw], correcting: int | None = None) -> Spent:
        numbers = [_millis(quota.window), SLICES, correcting, _millis(RESERVATION_SECONDS), *chain.from_iterable(draws)]
        arguments = [-1 if each is None else each for each in numbers]
        key = f"{_prefix(scope)}quota:{quota.key}"
        id, amounts, short, left, wait, reserved, is_last = await self._script("spend", [key], arguments)
        return Spent(id, amounts, short, left, wait / 1000, reserved, is_last)

    async def fetch(self, scope: str, keys: Sequence[str], keep_for: float) -> Sequence[bytes]:
        return await self._script("fetch", [_item_key(scope, key) for key in keys], [_millis(keep_for)]) if keys else []

    async def put(self, scope: str, items: Mapping[str, bytes], ttl: float) -> None:
        commands = [("SET", _item_key(scope, key), item, "PX", _millis(ttl)) for key, item in items.items()]
        await self._transaction(_prefix(scope), commands)

    async def erase(self, scope: str, sessions: Sequence[str], items: Sequence[str]) -> None:
        keys = [f"{_prefix(scope)}{kind}:{id}" for id in sessions for kind in ("values", "notes")]
        if keys := keys + [_item_key(scope, key) for key in items]:
            await self._command("DEL", *keys)

    async def fields(self, key: str) -> Mapping[str, bytes]:
        return {field.decode(): value for field, value in (await self._command("HGETALL", _shared_key(key))).items()}

    async def swap(self, key: str, field: str, old: bytes, new: bytes, ttl: float) -> bool:
        return bool(await self._script("swap", [_shared_key(key)], [_millis(ttl), MAX_FIELDS, field, old, new]))

    async def drop(self, key: str, field: str) -> None:
        await self._command("HDEL", _shared_key(key), field)

    async def push(self, key: str, items: Sequence[bytes], ttl: float) -> None:
        key = _shared_key(key)
        commands = [("LPUSH", key, *items), ("LTRIM", key, 0, MAX_LIST_ITEMS - 1), ("PEXPIRE", key, _millis(ttl))]
        await self._transaction(key, commands)

    async def latest(self, key: str) -> Sequence[bytes]:
        return list(await self._command("LRANGE", _shared_key(key), 0, -1))

    async def ping(self) -> None:
        """Checks each master with a write that changes nothing: a replica or a full server would answer PING."""
        keys = await self._servers.one_for_each_master(_shared_key(f"ping:{number}") for number in range(10_000))
        await asyncio.gather(*(self._command("SET", key, "", "XX") for key in keys))

    async def close(self) -> None:
        await self._servers.close()

    async def _command(self, name: str, key: str, *arguments: Any) -> Any:
        return await self._servers.run(key, command(name, key, *arguments))

    async def _script(self, name: str, keys: Sequence[str], arguments: Sequence[Any]) -> Any:
        return await self._servers.run(keys[0], lambda redis: redis.register_script(_SCRIPTS[name])(keys, arguments))

    async def _transaction(self, key: str, commands: Sequence[Sequence[Any]]) -> None:
        async def step(redis: Redis) -> None:
            pipeline = redis.pipeline()
            for each in commands:
                pipeline.execute_command(*each)
            await pipeline.execute()

        await self._servers.run(key, step)


def _prefix(scope: str) -> str:
    return f"{FORMAT}:{{{scope}}}:"


def _item_key(scope: str, key: str) -> str:
    return f"{_prefix(scope)}item:{key}"


def _shared_key(key: str) -> str:
    return f"{FORMAT}:{{{key}}}"


def _pairs_to_dict(flat: list[bytes]) -> dict[str, bytes]:
    return {field.decode(): value for field, value in zip(flat[::2], flat[1::2], strict=True)}


def _millis(seconds: float) -> int:
    return math.ceil(seconds * 1000)
