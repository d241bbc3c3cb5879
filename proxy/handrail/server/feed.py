"""The console's feed of decisions. Each worker saves its own in batches, off the path of its requests."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from handrail.jsonio import Json
from handrail.sessions.session import SessionConfig
from handrail.store.base import MAX_LIST_ITEMS, StoreDown
from handrail.telemetry.record import Record

_KEY = "decisions"
_INTERVAL = 0.5


class Feed:
    def __init__(self, sessions: Callable[[], SessionConfig]) -> None:
        self._sessions = sessions
        self._unsaved: deque[Json] = deque(maxlen=MAX_LIST_ITEMS)

    def add(self, record: Record) -> None:
        about = {"time": time.time(), "request_id": record.id, "route": record.route, "model": record.model}
        for decision in record.decisions:
            self._unsaved.append({**about, "key": record.key, **decision, "tools": record.tools_of(decision)})

    async def latest(self) -> list[Json]:
        await self._save()
        sessions = self._sessions()
        opened = (sessions.keyring.open_json(each, _KEY) for each in await sessions.store.latest(_KEY))
        return sorted(filter(None, opened), key=lambda each: -each["time"])

    async def keep_saving(self) -> None:
        while True:
            await asyncio.sleep(_INTERVAL)
            with suppress(StoreDown):  # The log and the metrics have these decisions too.
                await self._save()

    async def _save(self) -> None:
        sessions = self._sessions()
        sealed = [sessions.keyring.seal_json(each, _KEY) for each in self._unsaved]
        self._unsaved.clear()
        if sealed:
            await sessions.store.push(_KEY, sealed, sessions.ttl)
