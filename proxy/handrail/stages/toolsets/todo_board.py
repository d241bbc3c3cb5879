"""Every session's latest to-do list, for the console. `todo_list` keeps its own copy in the session."""

import time

from handrail.api import Call, SessionConfig, StoreDown
from handrail.jsonio import Json

_MAX_NAME_LENGTH = 200
_KEY = "todos"  # In the store.


async def publish_todos(call: Call, todos: list[Json]) -> None:
    session = call.request.session
    try:
        entry = {
            "id": session.keyring.digest(f"{session.scope}:{session.agent}".encode()),
            "session": (await session.name())[:_MAX_NAME_LENGTH],
            "key": call.key_name or None,
            "time": time.time(),
            "todos": todos,
        }
        await session.store.push(_KEY, [session.keyring.seal_json(entry, _KEY)], session.ttl)
    except StoreDown as error:
        call.request.record.store_failed(str(error))


async def latest_todos(sessions: SessionConfig) -> list[Json]:
    """Each session's latest list, newest first."""
    by_id: dict[str, Json] = {}
    for entry in filter(None, (sessions.keyring.open_json(each, _KEY) for each in await sessions.store.latest(_KEY))):
        by_id.setdefault(entry["id"], entry)
    return list(by_id.values())
