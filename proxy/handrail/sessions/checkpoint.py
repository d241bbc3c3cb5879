"""What a request has done so far that its retry must not do again: asked a person, or run a tool.

Before either, the request stores its turns under a hash of its caller and body. A retry with the same headers takes
them over and replays them, so it comes to the very same approvals and results without asking the model again.
Only the request that holds the record may act. While it does, it keeps a heartbeat, by which a retry can tell a holder
that was killed from another person who has sent the same.
"""

import asyncio
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from propcache import cached_property

from handrail.errors import HandrailError, Unavailable
from handrail.jsonio import Json, utf8
from handrail.sessions.approvals import CALLER_DIGITS, GRACE, Approvals, Decision, Outcome
from handrail.sessions.sender import stable_headers
from handrail.sessions.session import Session
from handrail.store.base import SessionPosition, StoreDown

_NO_HOLDER = b"-" * 16
_CLOSING_SECONDS = 0.5  # A retry can arrive before the connection that it replaces is seen to close.
_HEARTBEAT = 0.5
_DEAD_SECONDS = 3.0
_MAX_TURN_SECONDS = 3600


class Checkpoint:
    def __init__(
        self, session: Session, headers: Mapping[str, str], body: bytes, keep_waiting: Callable[[], None]
    ) -> None:
        # Each turn's `reply`; its `reviews`; what our tools gave, under `ran`; and in the end all its `results`.
        self.turns: list[Json] = []
        self._store = session.store
        self._session = session
        self._approvals = Approvals(session.store, session.keyring)
        self._headers = headers
        self._body = body
        self._keep_waiting = keep_waiting
        self._lock = asyncio.Lock()
        self._id = ""
        self._taken_from = ""
        self._stored = b""  # The record, as we hold it: a random token of ours, then its sealed content.
        self._expires_at = 0.0
        self._asked: set[str] = set()
        self._deciding: dict[str, str] = {}  # The latest approval of each call of this turn, by the call's place.
        self._heartbeat: asyncio.Task[None] | None = None

    async def resume(self) -> list[Json]:
        """The turns of an earlier try that this request replaces, if there is one."""
        started, first_beats = time.monotonic(), dict[str, bytes]()
        while True:
            waited, is_unclear = time.monotonic() - started, False
            for key, id, record, content in await self._earlier_tries():
                beat = (await self._store.fields(f"paused:{id}")).get("beat", b"")
                if not beat and content["until"] < time.time():
                    await self._store.swap(key, id, record, b"", 0)
                    continue
                # A record with no `sender` is from a replica that keeps no heartbeat.
                is_alive = first_beats.setdefault(id, beat) != beat or "sender" not in content
                is_gone = record.startswith(_NO_HOLDER) or not (is_alive or (beat and waited < _DEAD_SECONDS))
                if is_gone or (waited >= _CLOSING_SECONDS and self._client_claims(content)):
                    if await self._take_over(key, id, record, content):
                        return list(content["turns"])
                elif waited < _CLOSING_SECONDS or not is_alive:
                    is_unclear = True
            if not is_unclear:
                return []
            await asyncio.sleep(0.1)

    async def _earlier_tries(self) -> list[tuple[str, str, bytes, Json]]:
        """The stored tries of this request, as key, id, record and content. Those whose client left come first."""
        found = []
        for key in self._keys:
            for id, record in (await self._store.fields(key)).items():
                # It does not open if a replica with a newer secret holds it.
                content = self._session.keyring.open_json(record[len(_NO_HOLDER) :], f"{key}:{id}")
                if content and content.get("sender", self._senders[0]) in self._senders:
                    found.append((key, id, record, content))
        return sorted(found, key=lambda each: not each[2].startswith(_NO_HOLDER))

    def _client_claims(self, content: Json) -> bool:
        """Whether the client says that a request which is still connected is its own."""
        is_marked = self._headers.get("x-stainless-retry-count", "0") != "0"
        return is_marked or bool(self._session.given_name and content["asked"])

    async def _take_over(self, key: str, id: str, record: bytes, content: Json) -> bool:
        mine = _new_token() + record[len(_NO_HOLDER) :]
        self._id = id
        await self._beat()  # First, or a second retry would take the new holder for dead.
        if not await self._store.swap(key, id, record, mine, _MAX_TURN_SECONDS):
            self._id = ""
            return False
        self._taken_from = key
        self._stored, self._expires_at, self._asked = mine, content["until"], set(content["asked"])
        self._heartbeat = asyncio.create_task(self._keep_beating())
        self._session.resume(SessionPosition(*content["place"]))
        return True

    async def ask(
        self, call_place: str, place: str, question: dict[str, Json], announce: Callable[[str], None]
    ) -> Decision:
        """Waits for a person's decision. `place` identifies the question; `announce` is called once if it is new."""
        await self.report_outcome(call_place, Outcome("asked_again"))
        self._id = self._id or secrets.token_hex(16)
        # An earlier try may have had another secret.
        ends = [digest[CALLER_DIGITS:16] for digest in self._session.keyring.digests(utf8(f"{self._id}:{place}"))]
        new = self._session.scope[:CALLER_DIGITS] + ends[0]
        id = next((each for each in self._asked if each[CALLER_DIGITS:] in ends), new)
        if id not in self._asked:
            self._asked.add(id)
            self._expires_at = max(self._expires_at, question["expires_at"] + GRACE)
            await self.save()
        expires_at, is_new = await self._approvals.open(id, question)
        if is_new:
            announce(id)
        self._keep_waiting()
        decision = await self._approvals.wait(id, expires_at)
        if decision.kind in ("approve", "edit"):
            self._deciding[call_place] = id
        return decision

    async def report_outcome(self, call_place: str, outcome: Outcome) -> None:
        """Tells the person who let this call through, if anyone did, what became of it."""
        if id := self._deciding.pop(call_place, None):
            await self._approvals.report_outcome(id, outcome)

    def review(self, call_place: str) -> dict[str, Json]:
        """What people have done to a call of the latest turn: its new `tool` and `arguments`, and their `messages`."""
        review: dict[str, Json] = self.turns[-1].setdefault("reviews", {}).setdefault(call_place, {})
        return review

    async def save_tool_result(self, place: str, result: Json) -> None:
        """Saves the result of the latest turn's call at `place`, so that a retry does not run it again."""
        self.turns[-1].setdefault("ran", {})[place] = result
        await self.save()

    async def save(self, token: bytes = b"") -> None:
        """Writes the record to the store. Raises if a retry has taken it over."""
        self._id = self._id or secrets.token_hex(16)
        # A client that leaves must not come between the store's taking the record and our knowing that it has.
        await asyncio.shield(self._save(token or _new_token()))

    async def _save(self, token: bytes) -> None:
        async with self._lock:
            content = {
                "until": self._expires_at,
                "turns": self.turns,
                "place": list(self._session.position),
                "asked": [*self._asked],
                "sender": self._senders[0],
            }
            if not self._heartbeat and token != _NO_HOLDER:
                await self._beat()
                self._heartbeat = asyncio.create_task(self._keep_beating())
            record = token + self._session.keyring.seal_json(content, f"{self._key}:{self._id}")
            ttl = max(self._expires_at - time.time(), _MAX_TURN_SECONDS if self._has_run_a_tool else 0)
            if not await self._store.swap(self._key, self._id, self._stored, record, ttl):
                raise _superseded() if self._stored else Unavailable("there is no room for another waiting request")
            self._stored = record

    async def consume_decisions(self) -> None:
        """Marks the decisions as used, so that no retry acts on them, and withdraws any approval still open."""
        asked, self._asked, self._expires_at = self._asked, set(), 0
        if asked:
            await (self.save() if self._has_run_a_tool else self.end())
        for id in asked:
            await self._approvals.close(id, Decision("withdrawn"))

    async def end(self) -> None:
        """Deletes the record, so that the same request counts as a new one from now on."""
        self._stop_beating()
        stored, self._stored = self._stored, b""
        if stored and not await self._store.swap(self._key, self._id, stored, b"", 0):
            raise _superseded()

    async def leave_for_retry(self, turns: list[Json]) -> None:
        """Leaves the record to a retry. `turns` are those of an earlier try that this one did not get to."""
        try:
            async with self._lock:  # A save may be under way.
                self.turns += turns
                self._expires_at = max(self._expires_at, time.time() + GRACE)
            if self._stored:
                with suppress(HandrailError):  # A retry has it already.
                    await self.save(_NO_HOLDER)
                    for id in self._asked:
                        await self._approvals.report_agent_gone(id, self._expires_at)
        finally:
            self._stop_beating()

    async def _beat(self) -> None:
        key = f"paused:{self._id}"
        await self._store.swap(key, "beat", (await self._store.fields(key)).get("beat", b""), _new_token(), GRACE)

    async def _keep_beating(self) -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT)
            with suppress(StoreDown):
                await self._beat()

    def _stop_beating(self) -> None:
        heartbeat, self._heartbeat = self._heartbeat, None
        if heartbeat:
            heartbeat.cancel()

    @property
    def _has_run_a_tool(self) -> bool:
        return any("ran" in turn for turn in self.turns)

    @cached_property
    def _keys(self) -> list[str]:
        session = self._session
        request = utf8(f"{session.scope}:{session.given_name or ''}:") + self._body
        return [f"paused:{digest}" for digest in session.keyring.digests(request)]

    @cached_property
    def _senders(self) -> list[str]:
        return self._session.keyring.digests(stable_headers(self._headers) + self._session.person)

    @property
    def _key(self) -> str:
        return self._taken_from or self._keys[0]


def _new_token() -> bytes:
    return secrets.token_hex(len(_NO_HOLDER) // 2).encode()


def _superseded() -> HandrailError:
    message = "A retry of this request has taken it over."
    return HandrailError(409, "invalid_request_error", "approval_taken_over", message, {"x-should-retry": "false"})
