"""Carries work on a conversation's messages from one request to the next.

A message that a client sends again is the very object that it was on the last turn (see `server/resent.py`), and so is
its masked copy. So a list is compared with the last turn's by identity, place for place, and no old message is read.
This saves 4% of the `agent` workload, and 17% in Messages.
"""

from collections.abc import Callable, Sequence
from itertools import compress, count
from operator import is_not
from typing import Any, TypeVar

from handrail import jsonio
from handrail.fingerprint import size_and_fingerprint
from handrail.frozen import Frozen
from handrail.jsonio import Json

T = TypeVar("T")


class _Mapped(Frozen):
    items: list[Json] = []
    results: list[Any] = []
    sizes: list[int] = []


class ConversationCache:
    """One request's cache. It has what the last request worked out, and passes on only what this one uses."""

    def __init__(self, room: int = 0, last: "ConversationCache | None" = None) -> None:
        """`room` is the size of the largest list that is kept, in bytes. Stages can add any amount to a history."""
        self._room = room
        self._kept: dict[str, _Mapped] = {}
        self._known: dict[str, _Mapped] = last._kept if last else {}

    def map(self, name: str, work: Callable[[Json], T], items: Sequence[Json]) -> Sequence[T]:
        """The result for each item. `work` must depend on its item alone, and be the same for the same `name`."""
        if not self._room:
            return [work(item) for item in items]
        last = self._kept.get(name) or self._known.get(name) or _Mapped()
        added = len(items) - len(last.items)
        results, sizes = last.results[: len(items)] + [None] * added, last.sizes[: len(items)] + [0] * added
        for at in (*compress(count(), map(is_not, last.items, items)), *range(len(last.items), len(items))):
            results[at], sizes[at] = work(items[at]), size_and_fingerprint(items[at])[0]
        if sum(sizes) <= self._room:
            self._kept[name] = _Mapped(list(items), results, sizes)
        return results

    def dumps(self, body: dict[str, Json], history: str) -> bytes:
        """The body as JSON. The field `history` holds its messages."""
        if not (self._room and isinstance(messages := body.get(history), list) and messages):
            return jsonio.dumps(body)
        listed = [b","] * (2 * len(messages))
        listed[0], listed[1::2] = b"[", self.map("written messages", jsonio.dumps, messages)
        values = self.map("written fields", jsonio.dumps, list({**body, history: None}.values()))
        pieces: list[bytes] = []
        for name, value in zip(body, values, strict=True):
            pieces += b"," if pieces else b"{", jsonio.dumps(name), b":"
            pieces += (*listed, b"]") if name == history else (value,)
        return b"".join([*pieces, b"}"])


NO_CACHE = ConversationCache()  # For a conversation that is short or new.
