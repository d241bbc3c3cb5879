"""Remembers which upstream made each piece of sealed state, for as long as providers keep theirs."""

import hashlib
from collections.abc import Collection
from typing import NamedTuple

from handrail import jsonio
from handrail.api.call import RequestContext
from handrail.recent import RecentCache
from handrail.sessions.keyring import Keyring
from handrail.store.base import StoreDown

_KEPT_SECONDS = 30 * 86400
_PURPOSE = "maker:1"
_BATCH = 256


class Maker(NamedTuple):
    upstream: str
    model: str  # As the policy knows it.
    prefix: str  # For Claude's thinking: a hash of our edits to all that came before it.
    first_tried: str = ""  # The upstream that it answered for, if it was a backup.


class Makers:
    """A record is encrypted with its own token, which the store never sees. So it outlasts a change of `secret`.

    Without the store, a maker is unknown, and the state goes only where the client sent the request.
    """

    def __init__(self) -> None:
        self._recent: RecentCache[Maker] = RecentCache(20_000)

    async def of(self, request: RequestContext, tokens: Collection[str]) -> dict[str, Maker]:
        session = request.session
        keys = {token: _key(session.scope, token) for token in tokens}
        found = {token: maker for token, key in keys.items() if (maker := self._recent.get(key))}
        missing = [] if session.failure else [token for token in keys if token not in found]
        try:
            for batch in (missing[at : at + _BATCH] for at in range(0, len(missing), _BATCH)):
                records = await session.store.fetch(session.scope, [keys[token] for token in batch], 0)
                for token, sealed in zip(batch, records, strict=True):
                    if sealed and (fields := Keyring([token]).open_json(sealed, _PURPOSE)):
                        found[token] = Maker(*fields[: len(Maker._fields)])
                        self._recent.set(keys[token], found[token])
        except StoreDown as error:
            request.record.store_failed(str(error))
        return found

    async def keep(self, request: RequestContext, tokens: Collection[str], maker: Maker) -> None:
        session, records = request.session, {}
        for token in tokens:
            known = self._recent.get(key := _key(session.scope, token))
            # A server that gives every reply the same signature binds none of them.
            own = maker._replace(prefix="") if known and known.prefix != maker.prefix else maker
            self._recent.set(key, own)
            records[key] = Keyring([token]).seal_json(list(own), _PURPOSE)
        try:
            if records and not session.failure:
                await session.store.put(session.scope, records, max(_KEPT_SECONDS, session.ttl))
        except StoreDown as error:
            request.record.store_failed(str(error))


def _key(scope: str, token: str) -> str:
    return hashlib.sha256(jsonio.utf8(f"maker:{scope}:{token}")).hexdigest()[:32]
