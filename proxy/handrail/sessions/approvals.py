"""Questions for a person, and their answers. Any replica can ask, list or decide; the first decision stands.

The hash `decision:ID` has these fields. Earlier releases read only the first, and need it to have three items.

- `decision`: its kind, arguments and message.
- `details:HASH`: all of the decision whose sealed form has that hash, with who took it and when.
- `waiter`: when a request last waited for the decision, or 0 if its client has left.
- `outcome`: what became of the call afterwards.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from hashlib import sha256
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
_HEARTBEAT = 2.0
_DEAD_SECONDS = 4 * _HEARTBEAT
_DECISION_TTL = 3600  # Past the deadline. Until then a second decision is told that it came too late.


class Decision(NamedTuple):
    kind: Literal["approve", "edit", "reject", "respond", "timeout", "withdrawn"]
    arguments: str = ""
    message: str = ""
    tool: str = ""  # Of an edit that names another.
    by: str = ""
    at: float = 0


class Outcome(NamedTuple):
    """What became of a call that a person let through."""

    kind: Literal["released", "withheld", "asked_again"]
    reason: str = ""


class Status(NamedTuple):
    decision: Decision | None
    outcome: Outcome | None
    agent_gone: bool  # No request waits for the decision, though a retry still may.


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
        beaten = 0.0
        while (left := expires_at - time.time()) > 0:
            with suppress(StoreDown):  # It may well be back before a person has decided.
                if decision := await self.decision(id):
                    return decision
                if time.time() - beaten > _HEARTBEAT:
                    beaten = time.time()
                    await self._set(id, "waiter", b"%d" % beaten, expires_at)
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
        return self._decision_in(id, await self._store.fields(f"decision:{id}"))

    def _decision_in(self, id: str, fields: Mapping[str, bytes]) -> Decision | None:
        sealed = fields.get("decision", b"")
        if details := self._opened(id, fields.get(_details_field(sealed))):
            return Decision(**{name: details[name] for name in Decision._fields if name in details})
        items = self._opened(id, sealed)
        return Decision(*items) if items else None

    async def status(self, id: str) -> Status:
        fields = await self._store.fields(f"decision:{id}")
        decision, outcome = self._decision_in(id, fields), self._opened(id, fields.get("outcome"))
        when = (decision and decision.at) or time.time()
        is_gone = not outcome and "waiter" in fields and int(fields["waiter"]) < when - _DEAD_SECONDS
        return Status(decision, Outcome(outcome["kind"], outcome["reason"]) if outcome else None, is_gone)

    async def report_outcome(self, id: str, outcome: Outcome) -> None:
        with suppress(StoreDown):  # It only informs the person who decided.
            await self._set(id, "outcome", self._keyring.seal_json(outcome._asdict(), f"decision:{id}"))

    async def report_agent_gone(self, id: str, expires_at: float) -> None:
        await self._set(id, "waiter", b"0", expires_at)

    async def _set(self, id: str, field: str, value: bytes, expires_at: float = 0) -> None:
        old = (await self._store.fields(f"decision:{id}")).get(field, b"")
        await self._store.swap(f"decision:{id}", field, old, value, _lifetime(expires_at))

    def _opened(self, id: str, sealed: bytes | None) -> Json:
        return self._keyring.open_json(sealed, f"decision:{id}") if sealed else None

    async def close(self, id: str, decision: Decision, expires_at: float = 0) -> bool:
        """Stores the decision and removes the question. Returns False if another decision came first."""
        keyring = self._keyring
        if keyring.is_rotating and (question := (await self._store.fields(_PENDING)).get(id)):
            keyring = keyring.matching(question, f"approval:{id}")  # The replica that waits may have no other.
        key, ttl = f"decision:{id}", _lifetime(expires_at)
        # An earlier release would run the first tool with the other's arguments, so it reads a rejection.
        items = ["reject", "", f"They want a call to {decision.tool}."] if decision.tool else list(decision[:3])
        sealed = keyring.seal_json(items, key)
        if decision.by or decision.tool:  # First, so that nobody reads the decision without them.
            details = keyring.seal_json(decision._asdict(), key)
            if not await self._store.swap(key, _details_field(sealed), b"", details, ttl):
                return False
        first = await self._store.swap(key, "decision", b"", sealed, ttl)
        await self._store.drop(_PENDING, id)
        return first


def _details_field(sealed_decision: bytes) -> str:
    return f"details:{sha256(sealed_decision).hexdigest()[:16]}"


def _lifetime(expires_at: float) -> float:
    return max(0, expires_at - time.time()) + _DECISION_TTL
