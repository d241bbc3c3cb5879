"""`store: memory`: for one process, and bounded. When a kind of state is full, the biggest callers lose some."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from time import monotonic
from typing import Any, TypeVar

from msgspec import Struct

from handrail.store.base import StoreDown
from handrail.store.tables import Key, Kind, Link, TableStore, Turn

T = TypeVar("T")

# In records, or in bytes for hashes.
CAPACITIES: dict[Kind, int] = {
    "link": 30_000,
    "next": 30_000,
    "session": 10_000,
    "run": 10_000,
    "family": 10_000,
    "values": 6 << 20,
    "notes": 32 << 20,
    "item": 128 << 20,
    "quota": 200_000,
    "shared": 512 << 20,
}
# A caller could otherwise clear its own budget, or others' approvals, by making many more.
_NEVER_EVICTED = ("quota", "shared")
_SWEEP_SECONDS = 10


class _Entry(Struct, gc=False):
    value: Any
    expires: float
    weight: int


class _Table:
    """One kind of state, by caller."""

    def __init__(self, capacity: int, clock: Callable[[], float], *, evicts: bool) -> None:
        self._capacity = capacity
        self._clock = clock
        self._evicts = evicts
        self._entries: dict[str, dict[str, _Entry]] = {}  # Each caller's, the least recently used first.
        self._weights: Counter[str] = Counter()
        self._total = 0
        self._next_sweep = 0.0

    def get(self, scope: str, id: str) -> _Entry | None:
        own = self._entries.get(scope)
        if not own or (entry := own.get(id)) is None or entry.expires <= self._clock():
            return None
        own[id] = own.pop(id)
        return entry

    def set(self, scope: str, id: str, entry: _Entry) -> None:
        old = self._entries.get(scope, {}).get(id)
        if not self._evicts and entry.weight > (old.weight if old else 0):
            self._require_room(scope)
        self.remove(scope, id)
        self._entries.setdefault(scope, {})[id] = entry
        self._weights[scope] += entry.weight
        self._total += entry.weight
        if self._evicts and self._total > self._capacity:
            self._evict()

    def remove(self, scope: str, id: str) -> None:
        if entry := self._entries.get(scope, {}).pop(id, None):
            self._weights[scope] -= entry.weight
            self._total -= entry.weight
            if not self._entries[scope]:
                del self._entries[scope], self._weights[scope]

    def _require_room(self, scope: str) -> None:
        """Raises StoreDown if the caller holds as much as is free, so that some is always left for the others."""
        if self._weights[scope] >= self._capacity - self._total:
            self._sweep()
        if self._weights[scope] >= self._capacity - self._total:
            raise StoreDown("the memory store has no more room for this caller; use 'store: local'")

    def _sweep(self) -> None:
        if (now := self._clock()) > self._next_sweep:
            self._next_sweep = now + _SWEEP_SECONDS
            for scope, own in list(self._entries.items()):
                for id in [id for id, entry in own.items() if entry.expires <= now]:
                    self.remove(scope, id)

    def _evict(self) -> None:
        """Frees an eighth of the capacity. Callers that have no more than an equal share lose nothing."""
        self._sweep()
        room, callers = self._capacity * 7 // 8, len(self._weights)
        for scope, _ in reversed(self._weights.most_common()):
            for id in list(self._entries[scope]):
                if self._weights[scope] <= room / callers:
                    break
                self.remove(scope, id)
            room, callers = room - self._weights[scope], callers - 1


class MemoryStore(TableStore):
    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        super().__init__(clock)
        self._tables = {
            kind: _Table(most, clock, evicts=kind not in _NEVER_EVICTED) for kind, most in CAPACITIES.items()
        }

    async def close(self) -> None:
        """Memory holds no connection."""

    async def _atomically(self, step: Callable[[], T], scope: str = "", *, writes: bool = True) -> T:
        return step()

    def _get(self, key: Key, kind: type[T]) -> T | None:
        entry = self._tables[key[0]].get(key[1], key[2])
        return entry.value if entry else None

    def _set(self, key: Key, value: object, ttl: float) -> None:
        self._tables[key[0]].set(key[1], key[2], _Entry(value, self._clock() + ttl, 1))

    def _link(self, scope: str, id: str) -> Link | None:
        return self._get(("link", scope, id), Link)

    def _spend_link(self, scope: str, id: str) -> None:
        if link := self._link(scope, id):
            link.unspent -= 1

    def _add_links(self, scope: str, ids: Sequence[str], turn: Turn, ttl: float) -> None:
        for id in ids:
            old = self._link(scope, id)
            ambiguous = old is not None and (old.ambiguous or old.turn.owner != turn.owner)
            self._set(("link", scope, id), Link(turn, ambiguous, old.unspent + 1 if old else 1), ttl)

    def _fields(self, key: Key, keep_for: float = 0) -> Mapping[str, bytes]:
        if not (entry := self._tables[key[0]].get(key[1], key[2])):
            return {}
        entry.expires = max(entry.expires, self._clock() + keep_for)
        fields: Mapping[str, bytes] = entry.value
        return fields

    def _update(self, key: Key, changes: Mapping[str, bytes], ttl: float) -> None:
        kind, scope, id = key
        table = self._tables[kind]
        old = table.get(scope, id) or _Entry({}, 0, 0)
        if fields := {field: value for field, value in {**old.value, **changes}.items() if value}:
            weight = 500 + 150 * len(fields) + sum(map(len, fields.values()))
            table.set(scope, id, _Entry(fields, max(old.expires, self._clock() + ttl), weight))
        else:
            table.remove(scope, id)
