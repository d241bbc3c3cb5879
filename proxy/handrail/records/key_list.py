"""This worker's copy of the keys in the database. It is checked every second, and serves on through an outage."""

import asyncio
from contextlib import suppress

from handrail.records.entries import DatabaseDown
from handrail.records.records import Records
from handrail.sessions.keys import Key

POLL_INTERVAL = 1
_LEAST_GAP = 0.05  # So that wrong keys, however many, cost the database little.
_WAIT = 2


class KeyList:
    def __init__(self, records: Records) -> None:
        self.by_hash: dict[str, Key] = {}
        self._records = records
        self._version: int | None = None
        self._turn = asyncio.Lock()
        self._next: asyncio.Task[None] | None = None  # One that has not asked the database yet.

    @property
    def is_loaded(self) -> bool:
        return self._version is not None

    def get(self, hash: str) -> Key | None:
        return self.by_hash.get(hash)

    async def refresh(self) -> None:
        """Waits for a check that begins after this call, unless the database is slow or down."""
        self._next = self._next or asyncio.create_task(self._check())
        await asyncio.wait([self._next], timeout=_WAIT)

    async def load(self) -> None:
        """Raises DatabaseDown."""
        async with self._turn:
            await self._load()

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
