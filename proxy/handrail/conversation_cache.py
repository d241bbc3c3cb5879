"""Carries work on a conversation's messages from one request to the next.

A message that a client sends again is the very object that it was on the last turn (see `server/resent.py`), and so is
its masked copy. So a result can be found by the object's id, without reading the message.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from handrail import jsonio
from handrail.fingerprint import size_and_fingerprint
from handrail.jsonio import Json

T = TypeVar("T")

_Entry = tuple[Any, int, Json]  # The result, the item's size, and the item, so that no other object can take its id.


class ConversationCache:
    """One request's cache. It has what the last request worked out, and passes on only what this one uses."""

    def __init__(self, room: int = 0, last: "ConversationCache | None" = None) -> None:
        """`room` bounds the bytes of the items that are kept, as stages can add any amount to a history."""
        self._room = room
        self._used: dict[object, dict[int, _Entry]] = {}
        self._known: dict[object, dict[int, _Entry]] = last._used if last else {}

    def map(self, work: Callable[[Json], T], items: Iterable[Json]) -> list[T]:
        """`work` must depend on its item alone, and be the same function on every turn."""
        if not self._room:
            return [work(item) for item in items]
        known, used, results = self._known.get(work, {}), self._used.setdefault(work, {}), []
        for item in items:
            if (entry := used.get(key := id(item))) is None:
                entry = known.get(key) or (work(item), size_and_fingerprint(item)[0], item)
                if entry[1] < self._room:
                    used[key] = entry
                    self._room -= entry[1]
            results.append(entry[0])
        return results

    def dumps(self, body: dict[str, Json], history: str) -> bytes:
        """The body as JSON. The field `history` holds its messages."""
        if not (self._room and isinstance(messages := body.get(history), list) and messages):
            return jsonio.dumps(body)
        pieces: list[bytes] = []
        for name, value in body.items():
            pieces += b"," if pieces else b"{", jsonio.dumps(name), b":"
            if name == history:
                listed = [b","] * (2 * len(messages))
                listed[0], listed[1::2] = b"[", self.map(jsonio.dumps, messages)
                pieces += *listed, b"]"
            else:
                pieces += self.map(jsonio.dumps, [value])
        return b"".join([*pieces, b"}"])


NO_CACHE = ConversationCache()  # For a conversation that is short or new.
