"""The store for one process. When it is full, what was used longest ago goes first."""

import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from cachetools import LRUCache

from handrail.store.base import MAX_SESSION_VALUES, Charge, Entry, Place, Search

T = TypeVar("T")

_MAX_LINKS = 60_000
_MAX_COUNTERS = 30_000
_MAX_VALUE_BYTES = 12 << 20


@dataclass(slots=True)
class _Turn:
    id: str
    owner: str
    place: Place
    followed_by: str | None = None


class _Expiring(Generic[T]):
    def __init__(self, capacity: int, weigh: Callable[[T], int] = lambda _: 1) -> None:
        self._items: LRUCache[str, tuple[T, float]] = LRUCache(capacity, lambda item: weigh(item[0]))

    def get(self, key: str) -> T | None:
        item = self._items.get(key)
        return item[0] if item and item[1] > time.monotonic() else None

    def set(self, key: str, value: T, ttl: float) -> None:
        self._items[key] = (value, time.monotonic() + ttl)


class MemoryStore:
    def __init__(self) -> None:
        self._links: _Expiring[tuple[_Turn, bool]] = _Expiring(_MAX_LINKS)
        self._counts: _Expiring[dict[str, int]] = _Expiring(_MAX_COUNTERS)
        self._values: _Expiring[dict[str, bytes]] = _Expiring(_MAX_VALUE_BYTES, _weight)

    async def enter(self, scope: str, place: Place, search: Search | None, charge: Charge | None, ttl: float) -> Entry:
        values = None
        if search:
            place = self._follow(scope, place, search)
            if values := self._values.get(scope + place.session):
                self._values.set(scope + place.session, values, ttl)
        exceeded = ""
        if charge:
            place, exceeded = self._take(scope, place, charge, ttl)
        return Entry(place, exceeded, values or {})

    def _follow(self, scope: str, place: Place, search: Search) -> Place:
        for clue in search.clues:
            if link := self._links.get(scope + clue.link):
                break
        else:
            return place
        turn, ambiguous = link
        session, run, session_tallies, run_tallies = turn.place
        if search.named:
            session, run = place.session, search.fresh if ambiguous else run
        elif ambiguous or not clue.sure:
            session = run = search.fresh
        else:
            turn.followed_by = turn.followed_by or search.continuation
            if turn.followed_by != search.continuation:
                session = run = turn.id + search.continuation
        if not search.continues_run:
            run, run_tallies = search.fresh, {}
        return Place(session, run, session_tallies, run_tallies)

    def _take(self, scope: str, place: Place, charge: Charge, ttl: float) -> tuple[Place, str]:
        name, amount = charge.name, charge.amount
        keys = (f"{scope}s{place.session}", f"{scope}r{place.run}")
        counts = [self._counts.get(key) or {} for key in keys]
        in_session = counts[0].get(name, place.session_tallies.get(name, 0))
        in_run = counts[1].get(name, place.run_tallies.get(name, 0))
        exceeded = ""
        if charge.per_session is not None and in_session + amount > charge.per_session:
            exceeded = "session"
        elif charge.per_run is not None and in_run + amount > charge.per_run:
            exceeded = "run"
        else:
            in_session, in_run = max(0, in_session + amount), max(0, in_run + amount)
        for key, others, count in zip(keys, counts, (in_session, in_run), strict=True):
            self._counts.set(key, {**others, name: count}, ttl)
        tallies = ({**place.session_tallies, name: in_session}, {**place.run_tallies, name: in_run})
        return Place(place.session, place.run, *tallies), exceeded

    async def leave(
        self,
        scope: str,
        place: Place,
        owner: str,
        links: Sequence[str],
        values: Mapping[str, bytes],
        ttl: float,
    ) -> None:
        turn = _Turn(secrets.token_hex(12), owner, place)
        for link in links:
            old = self._links.get(scope + link)
            self._links.set(scope + link, (turn, old is not None and (old[1] or old[0].owner != owner)), ttl)
        if values:
            kept = dict(self._values.get(scope + place.session) or {})
            kept.update(list(values.items())[: max(0, MAX_SESSION_VALUES - len(kept))])
            if _weight(kept) <= _MAX_VALUE_BYTES:
                self._values.set(scope + place.session, kept, ttl)

    async def ping(self) -> None:
        """Memory is always there."""

    async def close(self) -> None:
        """Memory holds no connection."""


def _weight(values: dict[str, bytes]) -> int:
    return 500 + 150 * len(values) + sum(map(len, values.values()))
