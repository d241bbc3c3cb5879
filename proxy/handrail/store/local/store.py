"""The local store's steps, each one transaction.

They run on the event loop, since a step takes less time than handing it to a thread would. None waits there: the disk
is left to `Upkeep`, and a step that finds another process writing sleeps and tries again.
"""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from msgspec import DecodeError, msgpack

from handrail.store.base import StoreDown
from handrail.store.local import database
from handrail.store.local.upkeep import Upkeep
from handrail.store.tables import Key, TableStore

T = TypeVar("T")

BUSY_SECONDS = 5.0
_LONGEST_SLEEP = 0.02


class _Busy(Exception):
    """Another connection is writing."""


class LocalStore(TableStore):
    def __init__(self, path: Path) -> None:
        super().__init__(time.time)  # Not a monotonic clock: things go on expiring while no process runs.
        self._connection = database.connect(path, timeout=0)
        self._execute = self._connection.execute
        self._upkeep = Upkeep(path)
        self._queue = asyncio.Lock()  # Of the steps that found the database busy, only the first keeps trying.

    async def close(self) -> None:
        await asyncio.to_thread(self._upkeep.stop)
        self._upkeep.damage = "it is no longer in use"
        await asyncio.to_thread(self._connection.close)

    async def _atomically(self, step: Callable[[], T], scope: str = "", *, writes: bool = True) -> T:
        if scope in self._upkeep.over_share:
            raise _unavailable("this caller holds more of it than the disk has free; shorten sessions.ttl")
        deadline, sleep = time.monotonic() + BUSY_SECONDS, 0.001
        try:
            return self._transaction(step, writes)
        except _Busy:
            pass
        async with self._queue:
            while True:
                try:
                    return self._transaction(step, writes)
                except _Busy:
                    if time.monotonic() > deadline:
                        raise _unavailable("another process keeps its database locked") from None
                await asyncio.sleep(sleep)
                sleep = min(sleep * 1.2, _LONGEST_SLEEP)

    def _transaction(self, step: Callable[[], T], writes: bool) -> T:
        if self._upkeep.damage:
            raise _unavailable(self._upkeep.damage)
        try:
            self._execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            with self._connection:
                result = step()
        except sqlite3.Error as error:
            if database.is_busy(error):
                raise _Busy from None
            self._upkeep.note_failure(error)
            raise _unavailable(self._upkeep.damage or str(error)) from None
        except DecodeError:
            raise _unavailable("a record in its database is damaged") from None
        if writes:
            self._upkeep.note_commit()
        return result

    def _get(self, key: Key, kind: type[T]) -> T | None:
        live = "SELECT value FROM records WHERE key = ? AND expires > ?"
        row = self._execute(live, (_name(key), self._clock())).fetchone()
        return msgpack.decode(row[0], type=kind) if row else None

    def _set(self, key: Key, value: object, ttl: float | None) -> None:
        if ttl is None:
            self._execute("UPDATE records SET value = ? WHERE key = ?", (msgpack.encode(value), _name(key)))
        else:
            self._execute(
                "REPLACE INTO records VALUES (?, ?, ?)", (_name(key), self._clock() + ttl, msgpack.encode(value))
            )

    def _fields(self, key: Key, keep_for: float = 0) -> Mapping[str, bytes]:
        name, now = _name(key), self._clock()
        live = "SELECT field, fields.value FROM records JOIN fields USING (key) WHERE key = ? AND expires > ?"
        fields = dict(self._execute(live, (name, now)))
        if fields and keep_for:
            self._execute("UPDATE records SET expires = max(expires, ?) WHERE key = ?", (now + keep_for, name))
        return fields

    def _update(self, key: Key, changes: Mapping[str, bytes], ttl: float) -> None:
        name, now = _name(key), self._clock()
        self._execute("DELETE FROM records WHERE key = ? AND expires <= ?", (name, now))
        self._execute(
            "INSERT INTO records VALUES (?1, ?2, NULL) ON CONFLICT (key) DO UPDATE SET expires = max(expires, ?2)",
            (name, now + ttl),
        )
        for field, value in changes.items():
            if value:
                self._execute("REPLACE INTO fields VALUES (?, ?, ?)", (name, field, value))
            else:
                self._execute("DELETE FROM fields WHERE key = ? AND field = ?", (name, field))


def _name(key: Key) -> str:
    """With the kind last, so that what one session has shares a page."""
    return f"{key[1]}:{key[2]}:{key[0]}"


def _unavailable(cause: str) -> StoreDown:
    return StoreDown(f"the local store is unavailable ({cause})")
