"""The store for one process. When it is full, what was used longest ago goes first."""

import os
from collections.abc import Callable, Mapping, Sequence
from itertools import filterfalse, islice
from operator import attrgetter
from time import monotonic

from msgspec import Struct

from handrail.recent import Recent
from handrail.store.base import (
    MAX_FIELDS,
    MAX_LIST_ITEMS,
    MAX_SESSION_VALUES,
    Charge,
    Draw,
    Entry,
    Parting,
    Place,
    Quota,
    Search,
    Spent,
)
from handrail.store.quotas import Quotas

_MAX_LINKS = 30_000
_MAX_COUNTS = 20_000
_MAX_VALUE_BYTES = 6 << 20
_MAX_NOTE_BYTES = 32 << 20
_MAX_HASH_BYTES = 256 << 20
_MAX_ITEM_BYTES = 128 << 20


class _Turn(Struct, gc=False):
    id: str
    owner: str
    place: Place
    expires: float


class _Link(Struct, gc=False):
    turn: _Turn
    ambiguous: bool
    unspent: int


class _Hash(Struct, gc=False):
    fields: Mapping[str, bytes]
    expires: float
    weight: int


class _Hashes:
    def __init__(self, capacity: int, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._recent: Recent[_Hash] = Recent(capacity, attrgetter("weight"))

    def get(self, key: str, keep_for: float = 0) -> Mapping[str, bytes]:
        found = self._recent.get(key)
        if found is None or found.expires <= (now := self._clock()):
            return {}
        found.expires = max(found.expires, now + keep_for)
        return found.fields

    def update(self, key: str, changes: Mapping[str, bytes], ttl: float) -> None:
        old, now = self._recent.get(key), self._clock()
        fields = {**old.fields, **changes} if old and old.expires > now else dict(changes)
        if not all(changes.values()):
            fields = {field: value for field, value in fields.items() if value}
        if fields:
            weight = 500 + 150 * len(fields) + sum(map(len, fields.values()))
            self._recent.set(key, _Hash(fields, max(old.expires if old else 0, now + ttl), weight))
        else:
            self._recent.forget(key)


class MemoryStore:
    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self._clock = clock
        self._quotas = Quotas(clock)
        self._links: Recent[_Link] = Recent(_MAX_LINKS)
        self._followers: Recent[str] = Recent(_MAX_LINKS)
        self._counts: Recent[tuple[int, float]] = Recent(_MAX_COUNTS)
        self._values = _Hashes(_MAX_VALUE_BYTES, clock)
        self._notes = _Hashes(_MAX_NOTE_BYTES, clock)
        self._hashes = _Hashes(_MAX_HASH_BYTES, clock)
        self._items = _Hashes(_MAX_ITEM_BYTES, clock)
        self._lists: dict[str, tuple[list[bytes], float]] = {}

    async def enter(self, scope: str, place: Place, search: Search | None, charge: Charge | None, ttl: float) -> Entry:
        values: Mapping[str, bytes] = {}
        notes: Mapping[str, bytes] = {}
        followed = ""
        if search:
            if search.clues:
                place, followed = self._follow(scope, place, search, ttl)
            values, notes = self._values.get(scope + place.session, ttl), self._notes.get(scope + place.session, ttl)
        exceeded = ""
        if charge:
            place, exceeded = self._take(scope, place, charge, ttl)
        return Entry(place, exceeded, values, notes, followed)

    def _link(self, scope: str, key: str) -> _Link | None:
        link = self._links.get(scope + key)
        return link if link and link.turn.expires > self._clock() else None

    def _count(self, key: str, inherited: int) -> int:
        found = self._counts.get(key)
        return found[0] if found and found[1] > self._clock() else inherited

    def _follow(self, scope: str, place: Place, search: Search, ttl: float) -> tuple[Place, str]:
        found = [(link, clue.sure) for clue in search.clues if (link := self._link(scope, clue.link))]
        if not found:
            return place, ""
        first, sure = found[0]
        latest = next((link for link, _ in found if link.unspent), first).turn
        for link, _ in found:
            link.unspent = max(0, link.unspent - 1)
        turn = first.turn
        ambiguous = first.ambiguous or latest.owner != turn.owner
        session, run, session_tallies, run_tallies, memo = latest.place
        if search.named:
            session, run = place.session, search.fresh if ambiguous else run
        elif ambiguous or not sure:
            session = run = search.fresh
        elif search.continuation:
            follower = self._followers.get(turn.id) or search.continuation
            self._followers.set(turn.id, follower)
            if follower != search.continuation:
                notes = self._notes.get(scope + session)
                session = run = turn.id + search.continuation
                if notes and not self._notes.get(scope + session):
                    self._notes.update(scope + session, notes, ttl)
        if not search.continues_run:
            run, run_tallies, memo = search.fresh, {}, ""
        return Place(session, run, session_tallies, run_tallies, memo), turn.id

    def _take(self, scope: str, place: Place, charge: Charge, ttl: float) -> tuple[Place, str]:
        name, amount = charge.name, charge.amount
        session_key, run_key = f"{scope}s{place.session}{name}", f"{scope}r{place.run}{name}"
        in_session = self._count(session_key, place.session_tallies.get(name, 0))
        in_run = self._count(run_key, place.run_tallies.get(name, 0))
        exceeded = ""
        if charge.per_session is not None and in_session + amount > charge.per_session:
            exceeded = "session"
        elif charge.per_run is not None and in_run + amount > charge.per_run:
            exceeded = "run"
        else:
            in_session, in_run = max(0, in_session + amount), max(0, in_run + amount)
        expires = self._clock() + ttl
        self._counts.set(session_key, (in_session, expires))
        self._counts.set(run_key, (in_run, expires))
        tallies = ({**place.session_tallies, name: in_session}, {**place.run_tallies, name: in_run})
        return Place(place.session, place.run, *tallies, place.memo), exceeded

    async def leave(self, scope: str, place: Place, parting: Parting, ttl: float) -> None:
        owner, links, values, notes, id = parting
        turn = _Turn(id or os.urandom(12).hex(), owner, place, self._clock() + ttl)
        for link in links:
            old = self._link(scope, link)
            ambiguous = old is not None and (old.ambiguous or old.turn.owner != owner)
            self._links.set(scope + link, _Link(turn, ambiguous, old.unspent + 1 if old else 1))
        if values:
            held = self._values.get(scope + place.session)
            if len(held) + len(values) > MAX_SESSION_VALUES:
                new = islice(filterfalse(held.__contains__, values), max(0, MAX_SESSION_VALUES - len(held)))
                values = {field: values[field] for field in (*(values.keys() & held.keys()), *new)}
            self._values.update(scope + place.session, values, ttl)
        if notes:
            self._notes.update(scope + place.session, notes, ttl)

    async def spend(self, scope: str, quota: Quota, draws: Sequence[Draw], correcting: int | None = None) -> Spent:
        return self._quotas.spend(scope, quota, draws, correcting)

    async def fetch(self, scope: str, keys: Sequence[str], keep_for: float) -> Sequence[bytes]:
        return [self._items.get(scope + key, keep_for).get("", b"") for key in keys]

    async def put(self, scope: str, items: Mapping[str, bytes], ttl: float) -> None:
        for key, item in items.items():
            self._items.update(scope + key, {"": item}, ttl)

    async def fields(self, key: str) -> Mapping[str, bytes]:
        return self._hashes.get(key)

    async def swap(self, key: str, field: str, old: bytes, new: bytes, ttl: float) -> bool:
        fields = self._hashes.get(key)
        if fields.get(field, b"") != old or (new and not old and len(fields) >= MAX_FIELDS):
            return False
        self._hashes.update(key, {field: new}, ttl)
        return self._hashes.get(key).get(field, b"") == new  # A hash can be too heavy to keep.

    async def drop(self, key: str, field: str) -> None:
        self._hashes.update(key, {field: b""}, 0)

    async def push(self, key: str, items: Sequence[bytes], ttl: float) -> None:
        self._lists[key] = [*reversed(items), *await self.latest(key)][:MAX_LIST_ITEMS], self._clock() + ttl

    async def latest(self, key: str) -> Sequence[bytes]:
        items, expires = self._lists.get(key, ([], 0))
        return items if expires > self._clock() else []

    async def ping(self) -> None:
        """Memory is always there."""

    async def close(self) -> None:
        """Memory holds no connection."""
