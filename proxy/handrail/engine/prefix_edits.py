"""A running hash of what Handrail has changed in a request, up to each message.

Claude refuses its thinking once anything before it differs from what it was sent then. Only our own edits count: the
client's are the client's to answer for, and many, such as a moved cache mark, do no harm.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from hashlib import blake2b

from handrail import jsonio
from handrail.dialects.parts import ROLES, sequence, string
from handrail.jsonio import Json


class PrefixEdits:
    def __init__(self, asked: dict[str, Json], sent: dict[str, Json], field: str) -> None:
        """`field` holds the messages. For a translated request `asked` is empty, as all of it is our doing."""
        self._hash = blake2b(digest_size=16)
        for name in ("system", "instructions", "tools"):
            if sent.get(name) is not asked.get(name):
                given, now = _listed(asked.get(name)), _listed(sent.get(name))
                changes = _Changes(given, now)
                self._hash.update(b"".join([*map(changes.of, now), changes.left_out()]))
        items = sequence(sent.get(field))
        for item in () if asked else items:  # A translation moves these to the start.
            if "tools" in item or ROLES.get(string(item.get("role"))) == "system":
                self._hash.update(_canonical(item))
        self._changes = _Changes(sequence(asked.get(field)), items)

    def add(self, item: Json, removed_tokens: Iterable[str]) -> None:
        """Takes the next message that is sent."""
        self._hash.update(self._changes.of(item) + jsonio.utf8("".join(removed_tokens)))

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()


class _Changes:
    """Compares the items that are sent, in their order, with the client's."""

    def __init__(self, asked: Sequence[Json], sent: Sequence[Json]) -> None:
        kept = set(map(id, sent))
        self._places = {id(item): at for at, item in enumerate(asked)}
        self._replaced: dict[bytes, list[int]] = defaultdict(list)
        for at, item in enumerate(asked):
            if id(item) not in kept:
                self._replaced[_canonical(item)].append(at)
        self._next, self._count = 0, len(asked)

    def of(self, item: Json) -> bytes:
        """The item if it is new, or else which of the client's are missing before it. Empty for no change."""
        if (at := self._places.get(id(item))) is None:
            written = _canonical(item)
            if (at := next((each for each in self._replaced.get(written, ()) if each >= self._next), None)) is None:
                return written
        skipped, self._next = at - self._next, at + 1
        return b"-%d@%d" % (skipped, at) if skipped else b""

    def left_out(self) -> bytes:
        return b"-%d" % (self._count - self._next) if self._next < self._count else b""


def _listed(value: Json) -> list[Json]:
    return [{"type": "text", "text": value}] if isinstance(value, str) else sequence(value)


def _canonical(item: Json) -> bytes:
    return jsonio.canonical(_without_marks(item))


def _without_marks(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    fields = {key: each for key, each in value.items() if key != "cache_control" and each is not None}
    if isinstance(fields.get("content"), str | list):  # A text becomes a block when it is marked.
        fields["content"] = list(map(_without_marks, _listed(fields["content"])))
    return fields
