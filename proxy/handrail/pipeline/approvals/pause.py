"""A request's wait for a person, which outlives its connection.

Before it waits, the request stores the turns that it has had, under a hash of its caller and body. A retry
takes them over and replays them, so it comes to the very same approvals without asking the model again.
Only the request that holds the record when the decisions are in may act on them.
"""

import asyncio
import secrets
import time
from collections.abc import Callable, Mapping

from propcache import cached_property

from handrail.errors import HandrailError, Unavailable
from handrail.jsonio import Json, utf8
from handrail.pipeline.approvals.questions import GRACE, Approvals, Decision
from handrail.pipeline.sessions.session import Session
from handrail.store.base import Place, Store

_NOBODY = b"-" * 16
_PATIENCE = (0.05, 0.15, 0.3)  # A retry can arrive before the connection that it replaces is seen to close.


class Pause:
    def __init__(
        self, store: Store, session: Session, headers: Mapping[str, str], body: bytes, keep_waiting: Callable[[], None]
    ) -> None:
        self.turns: list[Json] = []  # Each turn's `reply` and, once it has them, the `results` of its calls.
        self._store = store
        self._session = session
        self._headers = headers
        self._body = body
        self._keep_waiting = keep_waiting
        self._lock = asyncio.Lock()
        self._id = ""
        self._taken_from = ""
        self._stored = b""  # The record, as we hold it: a random mark of ours, then its sealed content.
        self._until = 0.0
        self._asked: set[str] = set()

    async def resume(self) -> list[Json]:
        """The turns of an earlier try that this request replaces, if there is one."""
        # The same body may be another person's, unless its first sender is gone or the client says that it is its own.
        is_own = bool(self._session.given_name) or self._headers.get("x-stainless-retry-count", "0") != "0"
        for wait in (*_PATIENCE, None):
            records = [(key, *pair) for key in self._keys for pair in (await self._store.fields(key)).items()]
            if not records:
                break
            for key, id, record in sorted(records, key=lambda each: not each[2].startswith(_NOBODY)):
                if (record.startswith(_NOBODY) or (is_own and wait is None)) and (
                    turns := await self._take(key, id, record)
                ):
                    return turns
            await asyncio.sleep(wait or 0)
        return []

    async def _take(self, key: str, id: str, record: bytes) -> list[Json]:
        sealed = record[len(_NOBODY) :]
        content = self._session.keyring.open_json(sealed, f"{key}:{id}")
        if not content:  # A replica with a newer secret holds it.
            return []
        if content["until"] < time.time():
            await self._store.swap(key, id, record, b"", 0)
            return []
        mine = _new_mark() + sealed
        if not await self._store.swap(key, id, record, mine, GRACE):
            return []
        self._taken_from = key
        self._id, self._stored, self._until, self._asked = id, mine, content["until"], set(content["asked"])
        self._session.resume(Place(*content["place"]))
        return list(content["turns"])

    async def ask(self, place: str, question: dict[str, Json], announce: Callable[[str], None]) -> Decision:
        """`place` tells this question from the request's others. `announce` is called once for each approval."""
        self._id = self._id or secrets.token_hex(16)
        ids = [digest[:16] for digest in self._session.keyring.digests(utf8(f"{self._id}:{place}"))]
        id = next((each for each in ids if each in self._asked), ids[0])  # An earlier try may have had another secret.
        async with self._lock:
            if id not in self._asked:
                self._asked.add(id)
                await self._save(question["expires_at"] + GRACE)
        approvals = self._approvals
        expires_at, is_new = await approvals.open(id, question)
        if is_new:
            announce(id)
        self._keep_waiting()
        return await approvals.wait(id, expires_at)

    async def _save(self, until: float) -> None:
        self._until = max(self._until, until)
        content = {
            "until": self._until,
            "turns": self.turns,
            "place": list(self._session.place),
            "asked": [*self._asked],
        }
        record = _new_mark() + self._session.keyring.seal_json(content, f"{self._key}:{self._id}")
        if not await self._store.swap(self._key, self._id, self._stored, record, self._until - time.time()):
            raise _superseded() if self._stored else Unavailable("there is no room for another waiting request")
        self._stored = record

    async def end(self) -> None:
        """Spends the decisions, and withdraws any approval that is still open."""
        stored, self._stored, asked, self._asked = self._stored, b"", self._asked, set()
        if not stored:
            return
        if not await self._store.swap(self._key, self._id, stored, b"", 0):
            raise _superseded()
        for id in asked:
            await self._approvals.close(id, Decision("withdrawn"))

    async def step_aside(self) -> None:
        if self._stored:
            await self._store.swap(self._key, self._id, self._stored, _NOBODY + self._stored[len(_NOBODY) :], GRACE)

    @cached_property
    def _keys(self) -> list[str]:
        session = self._session
        request = utf8(f"{session.scope}:{session.given_name or ''}:") + self._body
        return [f"paused:{digest}" for digest in session.keyring.digests(request)]

    @property
    def _key(self) -> str:
        return self._taken_from or self._keys[0]

    @property
    def _approvals(self) -> Approvals:
        return Approvals(self._store, self._session.keyring)


def _new_mark() -> bytes:
    return secrets.token_hex(len(_NOBODY) // 2).encode()


def _superseded() -> HandrailError:
    message = "A retry of this request has taken over its approval."
    return HandrailError(409, "invalid_request_error", "approval_taken_over", message, {"x-should-retry": "false"})
