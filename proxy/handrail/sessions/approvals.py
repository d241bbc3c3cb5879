"""Questions for a person, and their answers. Any replica can ask, list or decide; the first decision stands."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Literal, NamedTuple

from handrail.errors import Unavailable
from handrail.jsonio import Json
from handrail.sessions.keyring import Keyring
from handrail.store.base import MAX_FIELDS, Store, StoreDown

GRACE = 60.0  # How long after its deadline an approval can still be found by a client's retry.

CALLER_DIGITS = 4  # An id begins with this many digits of its caller's scope.
# Is given the id and the tool of each approval that the task is about to wait for.
ON_WAIT: ContextVar[Callable[[str, str], None] | None] = ContextVar("on_wait", default=None)

_PENDING = "approvals"
_POLL = 0.2
_DECISION_TTL = 3600  # Past the deadline. Until then a second decision is told that it came too late.


class Decision(NamedTuple):
    kind: Literal["approve", "edit", "reject", "respond", "timeout", "withdrawn"]
    arguments: str = ""
    message: str = ""


class Approvals:
    def __init__(self, store: Store, keyring: Keyring) -> None:
        self._store = store
        self._keyring = keyring

    async def open(self, id: str, question: dict[str, Json]) -> tuple[float, bool]:
        """Asks the question unless it has been asked. Returns when the approval expires, and whether it is new."""
        expires_at, is_new = await self._open(id, question)
        if expires_at and (on_wait := ON_WAIT.get()):
            on_wait(id, question["tool"])
        return expires_at, is_new

    async def _open(self, id: str, question: dict[str, Json]) -> tuple[float, bool]:
        if await self.decision(id):
            return 0, False
        sealed = self._keyring.seal_json(question, f"approval:{id}")
        for _ in range(2):
            ttl = question["expires_at"] - time.time() + GRACE
            if await self._has_room_for(id) and await self._store.swap(_PENDING, id, b"", sealed, ttl):
                return question["expires_at"], True
            if known := (await self.pending()).get(id):  # This also makes room, by clearing expired ones.
                return known["expires_at"], False
            if await self.decision(id):
                return 0, False
        raise Unavailable("too many approvals are already waiting")

    async def _has_room_for(self, id: str) -> bool:
        """Whether the caller may open another. It may have as many as there are free places, so others get some."""
        waiting = await self._store.fields(_PENDING)
        return sum(each.startswith(id[:CALLER_DIGITS]) for each in waiting) < MAX_FIELDS - len(waiting)

    async def wait(self, id: str, expires_at: float) -> Decision:
        while (left := expires_at - time.time()) > 0:
            with suppress(StoreDown):  # It may well be back before a person has decided.
                if decision := await self.decision(id):
                    return decision
            await asyncio.sleep(min(_POLL, left))
        await self.close(id, Decision("timeout"))
        return await self.decision(id) or Decision("timeout")

    async def pending(self) -> dict[str, Json]:
        """The open questions by id, oldest first."""
        found = {}
        for id, sealed in (await self._store.fields(_PENDING)).items():
            question = self._keyring.open_json(sealed, f"approval:{id}")
            if question and question["expires_at"] > time.time():
                found[id] = question
            elif question:
                await self.close(id, Decision("timeout"))
        return dict(sorted(found.items(), key=lambda pair: pair[1]["created_at"]))

    async def decision(self, id: str) -> Decision | None:
        sealed = (await self._store.fields(f"decision:{id}")).get("decision")
        fields = sealed and self._keyring.open_json(sealed, f"decision:{id}")
        return Decision(*fields) if fields else None

    async def close(self, id: str, decision: Decision, expires_at: float = 0) -> bool:
        """Stores the decision and removes the question. Returns False if another decision came first."""
        keyring = self._keyring
        if keyring.is_rotating and (question := (await self._store.fields(_PENDING)).get(id)):
            keyring = keyring.matching(question, f"approval:{id}")  # The replica that waits may have no other.
        sealed = keyring.seal_json(list(decision), f"decision:{id}")
        ttl = max(0, expires_at - time.time()) + _DECISION_TTL
        first = await self._store.swap(f"decision:{id}", "decision", b"", sealed, ttl)
        await self._store.drop(_PENDING, id)
        return first
