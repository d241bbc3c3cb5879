"""The store's steps, for the stores that run them in this process: `memory` and `local`.

Each of the two only keeps expiring records, hashes and links, and runs a step atomically. The Lua scripts are the same
steps for Redis. `Turn`, with its `SessionPosition`, is part of the local store's format, field for field.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Literal, TypeVar

from msgspec import Struct, msgpack

from handrail.store import quotas
from handrail.store.base import (
    MAX_FIELDS,
    MAX_LIST_ITEMS,
    MAX_SESSION_VALUES,
    Charge,
    Draw,
    FamilyQuery,
    LoadedSession,
    Quota,
    SessionPosition,
    SessionQuery,
    SessionUpdate,
    Spent,
)

T = TypeVar("T")
Kind = Literal["link", "next", "session", "run", "family", "quota", "values", "notes", "item", "shared"]
Key = tuple[Kind, str, str]  # Its kind, its caller's scope and its id.

_Counts = dict[str, int]
_decode_batch = msgpack.Decoder(dict[str, bytes]).decode


class Turn(Struct, array_like=True, gc=False):
    id: str
    owner: str
    position: SessionPosition
    sender: str
    account: str

    def is_from(self, sender: str) -> bool:
        return not self.sender or self.sender.startswith(sender)


class Link(Struct, gc=False):
    turn: Turn
    ambiguous: bool
    unspent: int


class MainAgent(Struct, gc=False):
    """A `family` record: where the main agent of a session's family stands."""

    position: SessionPosition
    account: str = ""
    person: str = ""
    has_tools: bool = False


class TableStore(ABC):
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock

    @abstractmethod
    async def _atomically(self, step: Callable[[], T], scope: str = "", *, writes: bool = True) -> T:
        """Runs `step` with nothing between its reads and its writes. `scope` is the caller whose state it adds to."""

    @abstractmethod
    def _get(self, key: Key, kind: type[T]) -> T | None: ...

    @abstractmethod
    def _set(self, key: Key, value: object, ttl: float) -> None: ...

    @abstractmethod
    def _fields(self, key: Key, keep_for: float = 0) -> Mapping[str, bytes]:
        """A hash's fields. If the hash exists, it lasts at least `keep_for` from now."""

    @abstractmethod
    def _update(self, key: Key, changes: Mapping[str, bytes], ttl: float) -> None:
        """Sets fields of a hash, and deletes the empty ones. The hash lasts at least `ttl`."""

    @abstractmethod
    def _link(self, scope: str, id: str) -> Link | None: ...

    @abstractmethod
    def _spend_link(self, scope: str, id: str) -> None:
        """Takes one from the link's `unspent`."""

    @abstractmethod
    def _add_links(self, scope: str, ids: Sequence[str], turn: Turn, ttl: float) -> None:
        """Points each link at `turn` and adds one to its `unspent`. One that had another owner becomes ambiguous."""

    async def load_session(
        self, scope: str, position: SessionPosition, query: SessionQuery | None, charge: Charge | None, ttl: float
    ) -> LoadedSession:
        def step() -> LoadedSession:
            loaded = self._find(scope, position, query, ttl) if query else LoadedSession(position, "", {}, {})
            loaded = self._join_family(scope, loaded, query, ttl) if query else loaded
            return self._charge(scope, loaded, charge, query.fresh if query else "", ttl) if charge else loaded

        return await self._atomically(step, scope)

    def _find(self, scope: str, position: SessionPosition, query: SessionQuery, ttl: float) -> LoadedSession:
        position, followed, account = self._follow(scope, position, query, ttl)
        if position.session == query.fresh:  # Its id was made for this request, so there is nothing to look for.
            return LoadedSession(position, "", {}, {}, followed, account)
        values = _merged(_decoded(self._fields(("values", scope, position.session), ttl)))
        notes = self._fields(("notes", scope, position.session), ttl)
        return LoadedSession(position, "", values, notes, followed, account)

    def _follow(
        self, scope: str, position: SessionPosition, query: SessionQuery, ttl: float
    ) -> tuple[SessionPosition, str, str]:
        """Follows the links, and gives the position, the id of the turn that led there, and the account."""
        found = [(link, lookup) for lookup in query.lookups if (link := self._link(scope, lookup.link))]
        if not found:
            return position, "", ""
        first, lookup = found[0]
        turn, is_own = first.turn, first.turn.is_from(lookup.sender)
        unspent = [(link, by) for link, by in found if link.unspent and (link.turn.is_from(by.sender) or not is_own)]
        for id in {by.link for _, by in unspent}:
            self._spend_link(scope, id)

        latest = unspent[0][0].turn if unspent else turn
        ambiguous, account = first.ambiguous or latest.owner != turn.owner, turn.account
        session, run, session_tallies, run_tallies, memo = latest.position
        if query.named:
            session, run, account = position.session, query.fresh if ambiguous else run, ""
        elif ambiguous or not (lookup.sure and turn.is_from(lookup.person)):
            session, run, account = query.fresh, query.fresh, ""
        elif not is_own:
            session, run, account = query.fresh, query.fresh, account or session
        elif query.continuation and not self._claim_turn(scope, turn, query.continuation, ttl):
            fork = turn.id + query.continuation
            if (notes := self._fields(("notes", scope, session))) and not self._fields(("notes", scope, fork)):
                self._update(("notes", scope, fork), notes, ttl)
            session, run, account = fork, fork, ""
        if not query.continues_run:
            run, run_tallies, memo = query.fresh, {}, ""
        return SessionPosition(session, run, session_tallies, run_tallies, memo), turn.id, account

    def _claim_turn(self, scope: str, turn: Turn, continuation: str, ttl: float) -> bool:
        """Claims the turn for `continuation`. False if a different one followed it first."""
        if claimant := self._get(("next", scope, turn.id), str):
            return claimant == continuation
        self._set(("next", scope, turn.id), continuation, ttl)
        return True

    def _join_family(self, scope: str, loaded: LoadedSession, query: SessionQuery, ttl: float) -> LoadedSession:
        """Gives a subagent its main agent's counts, or records where a named main agent stands."""
        position, family = loaded.position, query.family
        own: Key = ("family", scope, position.session)
        here = MainAgent(position._replace(memo=""), "", family.person, family.has_tools)
        is_new = position.session == query.fresh
        main = None if is_new else self._get(own, MainAgent)
        if not main and family.parent:
            main = self._named_parent(scope, family, position.run)
        elif is_new and (link := next(filter(None, (self._link(scope, id) for id in family.tasks)), None)):
            giver = link.turn.position._replace(memo="")
            if link.ambiguous:  # Several sessions gave this task. It spends for none of them, but forgets no mark.
                return loaded._replace(position=giver._replace(session=position.session, run=position.run))
            main = self._get(("family", scope, giver.session), MainAgent) or MainAgent(giver, link.turn.account)

        if main and main.position.session != position.session:
            root: Key = ("family", scope, main.position.session)
            main = self._get(root, MainAgent) or main
            if query.named:  # An inferred main agent does not keep its record up to date, so it has none.
                self._set(root, main, ttl)
        elif family.is_inside:
            main = main or here
        else:
            if query.named:
                self._set(own, main if main and main.has_tools and not here.has_tools else here, ttl)
            return loaded
        self._set(own, main, ttl)
        session, run, session_tallies, run_tallies, _ = main.position
        position = position._replace(session_tallies=session_tallies, run_tallies=run_tallies)
        return loaded._replace(position=position, account=main.account or session, main=(session, run))

    def _named_parent(self, scope: str, family: FamilyQuery, run: str) -> MainAgent | None:
        main = self._get(("family", scope, family.parent), MainAgent)
        if not main:
            return MainAgent(SessionPosition(family.parent, run, {}, {}), person=family.person)
        return None if main.person and family.person and main.person != family.person else main

    def _charge(self, scope: str, loaded: LoadedSession, charge: Charge, fresh: str, ttl: float) -> LoadedSession:
        position, name, amount = loaded.position, charge.name, charge.amount
        session, run = loaded.main or (position.session, position.run)
        session_key: Key = ("session", scope, session)
        run_key: Key = ("run", scope, run)
        of_session, of_run = (
            {} if key[2] == fresh else self._get(key, _Counts) or {} for key in (session_key, run_key)
        )
        in_session = of_session.get(name, position.session_tallies.get(name, 0))
        in_run = of_run.get(name, position.run_tallies.get(name, 0))
        exceeded = ""
        if charge.per_session is not None and in_session + amount > charge.per_session:
            exceeded = "session"
        elif charge.per_run is not None and in_run + amount > charge.per_run:
            exceeded = "run"
        else:
            in_session, in_run = max(0, in_session + amount), max(0, in_run + amount)
        self._set(session_key, {**of_session, name: in_session}, ttl)
        self._set(run_key, {**of_run, name: in_run}, ttl)
        tallies = {**position.session_tallies, name: in_session}, {**position.run_tallies, name: in_run}
        position = SessionPosition(position.session, position.run, *tallies, position.memo)
        return loaded._replace(position=position, exceeded=exceeded)

    async def save_session(self, scope: str, position: SessionPosition, update: SessionUpdate, ttl: float) -> None:
        turn = Turn(update.turn or os.urandom(12).hex(), update.owner, position, update.sender, update.account)

        def step() -> None:
            if update.links:
                self._add_links(scope, update.links, turn, ttl)
            if update.values:
                self._add_values(("values", scope, position.session), update.values, ttl)
            if update.notes:
                self._update(("notes", scope, position.session), update.notes, ttl)

        await self._atomically(step)

    def _add_values(self, key: Key, values: Mapping[str, bytes], ttl: float) -> None:
        """Adds a reply's values as one field, since a request can bring hundreds.

        It takes in the last fields while they are no larger than itself, so that a long session still has few to read.
        """
        batches = self._fields(key)
        held = _decoded(batches)
        if not (fitting := _within_capacity(values, _merged(held))):
            return
        place, packed = len(batches), msgpack.encode(fitting)
        while place and len(batches[str(place - 1)]) <= len(packed):
            place -= 1
            packed = msgpack.encode(fitting := {**held[place], **fitting})
        taken_in = dict.fromkeys(map(str, range(place, len(batches))), b"")
        self._update(key, {**taken_in, str(place): packed}, ttl)

    async def spend(self, scope: str, quota: Quota, draws: Sequence[Draw], correcting: int | None = None) -> Spent:
        def step() -> Spent:
            slices = self._get(("quota", scope, quota.key), quotas.Slices) or {}
            spent = quotas.spend(slices, self._clock(), quota.window, draws, correcting)
            if spent.short < 0:
                self._set(("quota", scope, quota.key), slices, quota.window)
            return spent

        return await self._atomically(step, scope if correcting is None else "")

    async def fetch(self, scope: str, keys: Sequence[str], keep_for: float) -> Sequence[bytes]:
        def step() -> list[bytes]:
            return [self._fields(("item", scope, key), keep_for).get("", b"") for key in keys]

        return await self._atomically(step, writes=keep_for > 0)

    async def put(self, scope: str, items: Mapping[str, bytes], ttl: float) -> None:
        def step() -> None:
            for key, item in items.items():
                self._update(("item", scope, key), {"": item}, ttl)

        await self._atomically(step, scope)

    async def erase(self, scope: str, sessions: Sequence[str], items: Sequence[str]) -> None:
        def step() -> None:
            keys: list[Key] = [("item", scope, key) for key in items]
            keys += (key for id in sessions for key in (("values", scope, id), ("notes", scope, id)))
            for key in keys:
                if fields := self._fields(key):
                    self._update(key, dict.fromkeys(fields, b""), 0)

        await self._atomically(step)

    async def fields(self, key: str) -> Mapping[str, bytes]:
        return await self._atomically(lambda: self._fields(("shared", "", key)), writes=False)

    async def swap(self, key: str, field: str, old: bytes, new: bytes, ttl: float) -> bool:
        def step() -> bool:
            fields = self._fields(("shared", "", key))
            if fields.get(field, b"") != old or (new and not old and len(fields) >= MAX_FIELDS):
                return False
            self._update(("shared", "", key), {field: new}, ttl)
            return True

        return await self._atomically(step)

    async def drop(self, key: str, field: str) -> None:
        await self._atomically(lambda: self._update(("shared", "", key), {field: b""}, 0))

    async def push(self, key: str, items: Sequence[bytes], ttl: float) -> None:
        def step() -> None:
            listed = [*reversed(items), *self._list(key)][:MAX_LIST_ITEMS]
            self._update(("shared", "", key), {"": msgpack.encode(listed)}, ttl)

        await self._atomically(step)

    async def latest(self, key: str) -> Sequence[bytes]:
        return await self._atomically(lambda: self._list(key), writes=False)

    def _list(self, key: str) -> list[bytes]:
        packed = self._fields(("shared", "", key)).get("")
        return msgpack.decode(packed, type=list[bytes]) if packed else []

    async def ping(self) -> None:
        """Checks the store with a write, since a full disk can still be read."""
        await self._atomically(lambda: self._set(("next", "", "ping"), "", 1))


def _decoded(batches: Mapping[str, bytes]) -> list[dict[str, bytes]]:
    return [_decode_batch(batches[number]) for number in sorted(batches, key=int)]


def _merged(batches: Sequence[Mapping[str, bytes]]) -> dict[str, bytes]:
    values: dict[str, bytes] = {}
    for batch in batches:
        values |= batch
    return values


def _within_capacity(values: Mapping[str, bytes], held: Mapping[str, bytes]) -> Mapping[str, bytes]:
    if len(held) + len(values) <= MAX_SESSION_VALUES:
        return values
    new = islice((field for field in values if field not in held), max(0, MAX_SESSION_VALUES - len(held)))
    return {field: values[field] for field in (*(values.keys() & held.keys()), *new)}
