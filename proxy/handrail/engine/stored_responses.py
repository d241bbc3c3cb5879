"""Keeps responses for an upstream that does not speak Responses, as a provider would: as they were sent and answered.

A response lists the pieces that its history is kept in. Each piece is stored under a hash of its content, so a
conversation's responses share them. All of it is encrypted, is one caller's, and lasts as long as a session.
"""

import hashlib
from collections.abc import Awaitable, Callable, Collection, Iterable

from handrail import jsonio
from handrail.api.call import Call
from handrail.api.reply import Reply
from handrail.api.stage_cache import StageCache
from handrail.dialects.events import Batch, is_last
from handrail.dialects.parts import as_items, string
from handrail.dialects.responses.dialect import ECHOED
from handrail.dialects.responses.items import is_reference, response_key_in
from handrail.errors import BadRequest, CannotServe, HandrailError
from handrail.jsonio import Json
from handrail.store.base import StoreDown

MAX_HISTORY_BYTES = 64 << 20
_ITEMS_IN_A_PIECE = 8


def lacks_history(call: Call) -> CannotServe:
    return CannotServe(call.target.upstream.name, "does not have the history that this request refers to")


class StoredResponses:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._cache = StageCache(call, "responses:1")
        self._stored_pieces: Collection[str] = ()
        self._size = 0

    async def send(self, proceed: Callable[[Call], Awaitable[Reply]]) -> Reply:
        call = self._call
        previous = string(call.view.body.get("previous_response_id"))
        if call.view.dialect.method == "GET":
            (record,) = await self._records([previous])
            return call.reply_of(record["response"])
        items = as_items(call.view.body.get("input"))
        items = [*(await self._history(previous) if previous else ()), *await self._without_references(items)]
        reply = await proceed(call.edited({("input",): items}))
        if call.view.body.get("store") is False or call.view.dialect.path != "/v1/responses":
            return reply

        async def read() -> Batch:
            if is_last(batch := await reply.read()) and (frame := batch[-1].frame):
                await self._keep(items, frame.data.get("response", frame.data))
            return batch

        return reply.read_by(read)

    async def _history(self, id: str) -> list[Json]:
        (record,) = await self._records([id])
        pieces = await self._fetch(record["pieces"])
        self._stored_pieces = set(record["pieces"])
        self._count(pieces)
        return [*(item for piece in pieces for item in jsonio.loads(piece)), *record["response"]["output"]]

    async def _without_references(self, items: list[Json]) -> list[Json]:
        ids = list(dict.fromkeys(string(item.get("id")) for item in items if is_reference(item)))
        responses = list(filter(None, dict.fromkeys(map(response_key_in, ids))))
        records = await self._records([*responses, *(id for id in ids if not response_key_in(id))])
        written = {item["id"]: jsonio.dumps(item) for record in records for item in record["response"]["output"]}
        found = [written.get(string(item.get("id"))) if is_reference(item) else None for item in items]
        self._count(filter(None, found))
        return [jsonio.loads(stored) if stored else item for item, stored in zip(items, found, strict=True)]

    def _count(self, parts: Iterable[bytes]) -> None:
        self._size += sum(map(len, parts))
        if self._size > MAX_HISTORY_BYTES:
            raise BadRequest(f"The stored history is over {MAX_HISTORY_BYTES >> 20} MB.", "context_length_exceeded")

    async def _records(self, ids: Collection[str]) -> list[Json]:
        """The record of the response that has each id, or an item with it."""
        records = list(map(jsonio.loads, await self._fetch(list(map(self._key, ids)))))
        upstream = self._call.target.upstream.name
        if any(record["upstream"] != upstream for record in records):  # It may hold what this one must not see.
            raise lacks_history(self._call)
        return records

    async def _fetch(self, keys: list[str]) -> list[bytes]:
        try:
            found = await self._cache.get(keys)
        except StoreDown as error:
            self._call.request.record.store_failed(str(error))
            raise HandrailError(503, "server_error", "store_unavailable", f"Try again later: {error}.") from None
        if not found.keys() >= set(keys):
            message = (
                "The response that 'previous_response_id' or an 'item_reference' names was not found. "
                "It has expired, was made with another key, or had 'store' off."
            )
            raise BadRequest(message, "previous_response_not_found", 404)
        return [found[key] for key in keys]

    async def _keep(self, items: list[Json], response: Json) -> None:
        if not response_key_in(response["id"]):  # A cache has given it again, and its first copy is stored.
            return
        asked = self._call.request.view.body  # A fetch must not show what stages have added.
        response = response | {name: asked.get(name, unset) for name, unset in ECHOED.items() if name in response}
        written = [jsonio.dumps(items[at : at + _ITEMS_IN_A_PIECE]) for at in range(0, len(items), _ITEMS_IN_A_PIECE)]
        keys = list(map(self._cache.key, written))
        record = {"upstream": self._call.target.upstream.name, "pieces": keys, "response": response}
        new = {key: piece for key, piece in zip(keys, written, strict=True) if key not in self._stored_pieces}
        await self._cache.put({**new, self._key(response["id"]): jsonio.dumps(record)})

    def _key(self, id: str) -> str:
        """It is not keyed, so that rotating the secret loses no response."""
        scope = self._call.request.session.scope
        return hashlib.sha256(jsonio.utf8(f"response:1:{scope}:{response_key_in(id) or id}")).hexdigest()[:32]
