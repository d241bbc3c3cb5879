"""What a stage has worked out and can use again: encrypted, kept per caller, and made once across replicas."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from time import monotonic

from handrail import jsonio
from handrail.api.call import Call
from handrail.jsonio import Json, utf8
from handrail.store.base import Store, StoreDown

_LEASE_SECONDS = 10  # How long others wait for a replica that has died.
_HOLDER = "by"
_MOST_HOLDERS = 2  # If that many have failed, the rest stop queueing behind each other.
_BATCH = 256


class Lease:
    """The right to make one item. It is renewed until it is released."""

    def __init__(self, store: Store, key: str, mark: bytes) -> None:
        self._store, self._key, self._mark = store, key, mark
        self._renewal: asyncio.Task[None] | None = None

    async def take(self) -> bytes:
        """Tries to take the lease. It gives nothing if that worked, and otherwise the holder."""
        while not await self._store.swap(self._key, _HOLDER, b"", self._mark, _LEASE_SECONDS):
            if holder := (await self._store.fields(self._key)).get(_HOLDER):
                return holder
        self._renewal = asyncio.create_task(self._renew())
        return b""

    async def release(self) -> None:
        renewal, self._renewal = self._renewal, None
        if renewal:
            renewal.cancel()
            with suppress(StoreDown):
                await self._store.swap(self._key, _HOLDER, self._mark, b"", 0)

    async def _renew(self) -> None:
        with suppress(StoreDown):
            while True:
                await asyncio.sleep(_LEASE_SECONDS / 3)
                await self._store.swap(self._key, _HOLDER, self._mark, self._mark, _LEASE_SECONDS)


class StageCache:
    """One stage's stored results. Reading raises StoreDown; a failure to write is only logged."""

    def __init__(self, call: Call, stage: str, ttl: float | None = None) -> None:
        """Without a `ttl`, an item lasts as a session does: from its last use."""
        self._call = call
        self._session = session = call.request.session
        self._prefix = utf8(f"item:{session.scope}:{stage}:")
        self._ttl = ttl or session.ttl
        self._keep_for = 0 if ttl else session.ttl

    def key(self, *material: bytes | str) -> str:
        parts = (utf8(each) if isinstance(each, str) else each for each in material)
        return self._session.keyring.digest(self._prefix + b"".join(b"%d:%b" % (len(each), each) for each in parts))

    async def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        session, found = self._session, {}
        for start in range(0, len(keys), _BATCH):
            batch = keys[start : start + _BATCH]
            for key, sealed in zip(batch, await session.store.fetch(session.scope, batch, self._keep_for), strict=True):
                if sealed and (item := session.keyring.open(sealed, key.encode())):
                    found[key] = item
        return found

    async def put(self, items: Mapping[str, bytes]) -> None:
        """Stores items. An empty one counts as absent."""
        session = self._session
        sealed = {key: session.keyring.seal(item, key.encode()) for key, item in items.items()}
        self._call.request.record.left_in_store += ((session.scope, "item", key, self._ttl) for key in sealed)
        try:
            await session.store.put(session.scope, sealed, self._ttl)
        except StoreDown as error:
            self._call.request.record.store_failed(str(error))

    async def claim(self, key: str, timeout: float) -> bytes | Lease:
        """The item, after waiting for a request that is making it; or else the lease under which to make it."""
        request = self._call.request
        mark = request.record.id.encode()
        lease = Lease(self._session.store, f"making:{key}", mark)
        request.cleanup.push_async_callback(lease.release)
        deadline, wait, holders = monotonic() + timeout, 0.01, set()
        while not (item := (await self.get([key])).get(key)):
            holder = await lease.take()
            if not holder:  # The last holder may have finished just before.
                item = (await self.get([key])).get(key)
                break
            holders.add(holder)
            if holder == mark or len(holders) > _MOST_HOLDERS or monotonic() > deadline:
                break
            await self._call.pause(wait)
            wait = min(wait * 1.5, 0.2)
        if item:
            await lease.release()
        return item or lease

    async def once(self, key: str, make: Callable[[], Awaitable[Json]], timeout: float) -> Json:
        found = await self.claim(key, timeout)
        if isinstance(found, bytes):
            return jsonio.loads(found)
        try:
            value = await make()
            await self.put({key: jsonio.dumps(value)})
        finally:
            await found.release()
        return value
