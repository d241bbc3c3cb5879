"""The latest to-do list of each session, for the console."""

import time

from handrail.jsonio import Json
from handrail.pipeline.call import Call
from handrail.pipeline.sessions.session import Sessions
from handrail.store.base import StoreDown

_KEY = "todos"
_LONGEST_NAME = 200


async def show(call: Call, todos: list[Json]) -> None:
    session = call.request.session
    try:
        entry = {
            "id": session.keyring.digest(f"{session.scope}:{session.place.session}".encode()),
            "session": (await session.name())[:_LONGEST_NAME],
            "key": call.key_name or None,
            "time": time.time(),
            "todos": todos,
        }
        await session.store.push(_KEY, [session.keyring.seal_json(entry, _KEY)], session.ttl)
    except StoreDown as error:
        call.request.record.store_failed(str(error))


async def latest(sessions: Sessions) -> list[Json]:
    """Newest first."""
    by_id: dict[str, Json] = {}
    for entry in filter(None, (sessions.keyring.open_json(each, _KEY) for each in await sessions.store.latest(_KEY))):
        by_id.setdefault(entry["id"], entry)
    return list(by_id.values())
