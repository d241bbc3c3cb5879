"""The store for one process. When it is full, what was used longest ago goes first."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from time import monotonic

from handrail.recent import Recent
from handrail.store.base import MAX_SESSION_VALUES, Charge, Entry, Place, Search

_MAX_LINKS = 30_000
_MAX_COUNTS = 20_000
_MAX_VALUE_BYTES = 6 << 20


@dataclass(slots=True)
class _Turn:
    id: str
    owner: str
    place: Place
    expires: float
    followed_by: str | None = None


@dataclass(slots=True)
class _Link:
    turn: _Turn
    ambiguous: bool
    unspent: int


@dataclass(slots=True)
class _Values:
    sealed: dict[str, bytes]
    expires: float

    def weight(self) -> int:
        return 500 + 150 * len(self.sealed) + sum(map(len, self.sealed.values()))


class MemoryStore:
    def __init__(self) -> None:
        self._links: Recent[_Link] = Recent(_MAX_LINKS)
        self._counts: Recent[tuple[int, float]] = Recent(_MAX_COUNTS)
        self._values: Recent[_Values] = Recent(_MAX_VALUE_BYTES, _Values.weight)

    async def enter(self, scope: str, place: Place, search: Search | None, charge: Charge | None, ttl: float) -> Entry:
        values: Mapping[str, bytes] = {}
        if search:
            place = self._follow(scope, place, search)
            values = self._sealed(scope, place, ttl)
        exceeded = ""
        if charge:
            place, exceeded = self._take(scope, place, charge, ttl)
        return Entry(place, exceeded, values)

    def _link(self, scope: str, key: str) -> _Link | None:
        link = self._links.get(scope + key)
        return link if link and link.turn.expires > monotonic() else None

    def _count(self, key: str, inherited: int) -> int:
        count, expires = self._counts.get(key) or (0, 0)
        return count if expires > monotonic() else inherited

    def _sealed(self, scope: str, place: Place, ttl: float) -> Mapping[str, bytes]:
        values = self._values.get(scope + place.session)
        if values is None or values.expires <= monotonic():
            return {}
        values.expires = monotonic() + ttl
        return values.sealed

    def _follow(self, scope: str, place: Place, search: Search) -> Place:
        found = [(link, clue.sure) for clue in search.clues if (link := self._link(scope, clue.link))]
        if not found:
            return place
        first, sure = found[0]
        latest = next((link for link, _ in found if link.unspent), first).turn
        for link, _ in found:
            link.unspent = max(0, link.unspent - 1)
        turn = first.turn
        ambiguous = first.ambiguous or latest.owner != turn.owner
        session, run, session_tallies, run_tallies = latest.place
        if search.named:
            session, run = place.session, search.fresh if ambiguous else run
        elif ambiguous or not sure:
            session = run = search.fresh
        elif search.continuation:
            turn.followed_by = turn.followed_by or search.continuation
            if turn.followed_by != search.continuation:
                session = run = turn.id + search.continuation
        if not search.continues_run:
            run, run_tallies = search.fresh, {}
        return Place(session, run, session_tallies, run_tallies)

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
        expires = monotonic() + ttl
        self._counts.set(session_key, (in_session, expires))
        self._counts.set(run_key, (in_run, expires))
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
        turn = _Turn(secrets.token_hex(12), owner, place, monotonic() + ttl)
        for link in links:
            old = self._link(scope, link)
            ambiguous = old is not None and (old.ambiguous or old.turn.owner != owner)
            self._links.set(scope + link, _Link(turn, ambiguous, old.unspent + 1 if old else 1))
        if values:
            kept = dict(self._sealed(scope, place, ttl))
            kept.update(islice(values.items(), max(0, MAX_SESSION_VALUES - len(kept))))
            self._values.set(scope + place.session, _Values(kept, turn.expires))

    async def ping(self) -> None:
        """Memory is always there."""

    async def close(self) -> None:
        """Memory holds no connection."""
