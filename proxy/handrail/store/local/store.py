"""The local store's records, hashes and links, in SQL."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import TypeVar

from msgspec import msgpack

from handrail.store.local import database
from handrail.store.local.maintenance import Maintenance
from handrail.store.local.transactions import Transactions, unavailable
from handrail.store.tables import Key, Link, TableStore, Turn

T = TypeVar("T")

_FIND_LINK = """
SELECT turns.value, ambiguous, unspent FROM links JOIN turns ON turns.id = turn AND turns.expires = links.expires
WHERE links.key = ? AND links.expires > ?
"""
_ADD_LINK = """
INSERT INTO links VALUES (?, ?, ?, ?, 0, 1) ON CONFLICT (key) DO UPDATE SET
    ambiguous = expires > ? AND (ambiguous OR owner != excluded.owner), unspent = (expires > ?) * unspent + 1,
    expires = excluded.expires, turn = excluded.turn, owner = excluded.owner
"""
_ADD_HASH = (
    "INSERT INTO records VALUES (?, ?, NULL) ON CONFLICT (key) DO UPDATE SET expires = max(expires, excluded.expires)"
)


class LocalStore(TableStore):
    def __init__(self, path: Path) -> None:
        super().__init__(time.time)  # Not a monotonic clock: things go on expiring while no process runs.
        self._connection = database.connect(path, timeout=0)
        self._execute = self._connection.execute
        self._maintenance = Maintenance(path)
        self._transactions = Transactions(self._connection, self._maintenance)

    async def close(self) -> None:
        await asyncio.to_thread(self._maintenance.stop)
        self._transactions.close()
        await asyncio.to_thread(self._connection.close)

    async def _atomically(self, step: Callable[[], T], scope: str = "", *, writes: bool = True) -> T:
        if self._maintenance.over_share and scope and _caller_prefix(scope) in self._maintenance.over_share:
            raise unavailable("this caller holds more of it than the disk has free; shorten sessions.ttl")
        return await (self._transactions.write(step) if writes else self._transactions.read(step))

    def _get(self, key: Key, kind: type[T]) -> T | None:
        live = "SELECT value FROM records WHERE key = ? AND expires > ?"
        row = self._execute(live, (_packed(key), self._clock())).fetchone()
        return msgpack.decode(row[0], type=kind) if row else None

    def _set(self, key: Key, value: object, ttl: float) -> None:
        row = _packed(key), self._clock() + ttl, msgpack.encode(value)
        self._execute("REPLACE INTO records VALUES (?, ?, ?)", row)

    def _fields(self, key: Key, keep_for: float = 0) -> Mapping[str, bytes]:
        packed, now = _packed(key), self._clock()
        live = "SELECT field, fields.value FROM records JOIN fields USING (key) WHERE key = ? AND expires > ?"
        fields = dict(self._execute(live, (packed, now)))
        if fields and keep_for:
            self._execute("UPDATE records SET expires = max(expires, ?) WHERE key = ?", (now + keep_for, packed))
        return fields

    def _update(self, key: Key, changes: Mapping[str, bytes], ttl: float) -> None:
        packed, now = _packed(key), self._clock()
        self._execute("DELETE FROM records WHERE key = ? AND expires <= ?", (packed, now))
        self._execute(_ADD_HASH, (packed, now + ttl))
        for field, value in changes.items():
            if value:
                self._execute("REPLACE INTO fields VALUES (?, ?, ?)", (packed, field, value))
            else:
                self._execute("DELETE FROM fields WHERE key = ? AND field = ?", (packed, field))

    def _link(self, scope: str, id: str) -> Link | None:
        row = self._execute(_FIND_LINK, (_packed_link(scope, id), self._clock())).fetchone()
        return Link(msgpack.decode(row[0], type=Turn), bool(row[1]), row[2]) if row else None

    def _spend_link(self, scope: str, id: str) -> None:
        self._execute("UPDATE links SET unspent = unspent - 1 WHERE key = ?", (_packed_link(scope, id),))

    def _add_links(self, scope: str, ids: Sequence[str], turn: Turn, ttl: float) -> None:
        now = self._clock()
        row = _caller_prefix(scope), now + ttl, msgpack.encode(turn)
        number = self._execute("INSERT INTO turns (key, expires, value) VALUES (?, ?, ?)", row).lastrowid
        rest = now + ttl, number, _hashed(turn.owner, 8), now, now
        self._connection.executemany(_ADD_LINK, [(_packed_link(scope, id), *rest) for id in ids])


# Short keys put more rows on a page, and a request pays for each page that it changes.
def _packed(key: Key) -> bytes:
    """A key as bytes. The kind comes last, so that the rows of one session share a page."""
    kind, scope, id = key
    return _caller_prefix(scope) + _hashed(id, 16) + kind.encode()


def _packed_link(scope: str, id: str) -> bytes:
    return _caller_prefix(scope) + _hashed(id, 16)


@lru_cache(maxsize=1024)
def _caller_prefix(scope: str) -> bytes:
    return _hashed(scope, database.CALLER_BYTES)


def _hashed(text: str, size: int) -> bytes:
    return blake2b(text.encode(), digest_size=size).digest()
