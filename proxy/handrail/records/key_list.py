"""This worker's copy of the keys in the database. It is checked every second, and serves on through an outage.

The store too knows which keys of the policy's file are revoked, or they would work at a worker that starts in one.
"""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from handrail.records.entries import DatabaseDown
from handrail.records.records import Records
from handrail.sessions.keys import Key
from handrail.store.base import Store, StoreDown

POLL_INTERVAL = 1
_LEAST_GAP = 0.05  # So that wrong keys, however many, cost the database little.
_WAIT = 2
_REVOKED = "revoked"  # A scope in the store. Its items are named by keys' hashes.
_REVOKED_TTL = 10 * 365 * 86400


class KeyList:
    def __init__(self, records: Records) -> None:
        self.by_hash: dict[str, Key] = {}
        self._records = records
        self._version: int | None = None
        self._turn = asyncio.Lock()
        self._next: asyncio.Task[None] | None = None  # One that has not asked the database yet.
        self._store: Store | None = None
        self._in_file: Mapping[str, Key] = {}

    def use(self, store: Store, in_file: Mapping[str, Key]) -> None:
        """Takes the store and the keys, by hash, of the policy in force."""
        self._store, self._in_file = store, in_file

    @property
    def is_loaded(self) -> bool:
        return self._version is not None

    def get(self, hash: str) -> Key | None:
        return self.by_hash.get(hash)

    async def refresh(self) -> None:
        """Waits for a check that begins after this call, unless the database is slow or down."""
        self._next = self._next or asyncio.create_task(self._check())
        await asyncio.wait([self._next], timeout=_WAIT)
        if not self.is_loaded:
            with suppress(StoreDown):
                await self._recall_revoked()

    async def note_revoked(self, in_file: Key) -> None:
        if self._store:
            with suppress(StoreDown):  # The database has it.
                await self._store.put(_REVOKED, {in_file.hash: b"1"}, _REVOKED_TTL)

    async def load(self) -> None:
        """Raises DatabaseDown."""
        async with self._turn:
            await self._load()

    async def _recall_revoked(self) -> None:
        if self._store and (keys := list(self._in_file.values())):
            marks = await self._store.fetch(_REVOKED, [key.hash for key in keys], 0)
            if not self.is_loaded:  # The database may have answered meanwhile.
                revoked = (key for key, mark in zip(keys, marks, strict=True) if mark)
                self.by_hash = {key.hash: replace(key, revoked=time.time()) for key in revoked}

    async def _check(self) -> None:
        async with self._turn:
            await asyncio.sleep(_LEAST_GAP if self.is_loaded else 0)
            self._next = None
            with suppress(DatabaseDown):
                await self._load()

    async def _load(self) -> None:
        self._version, keys = await self._records.run(lambda database: database.keys_since(self._version))
        if keys is not None:
            self.by_hash = {key.hash: key for key in keys}
