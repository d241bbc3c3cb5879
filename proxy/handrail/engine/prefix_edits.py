"""A running hash of what Handrail has changed in a request, up to each message.

Claude refuses its thinking once anything before it differs from what it was sent then. Only our own edits count: the
client's are the client's to answer for, and many, such as a moved cache mark, do no harm.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import orjson
from xxhash import xxh3_128

from handrail import jsonio
from handrail.conversation_cache import ConversationCache
from handrail.dialects.parts import ROLES, sequence, string
from handrail.fingerprint import fingerprint
from handrail.jsonio import Json

_UNREAD = frozenset({"cache_control", "id", "status", "annotations", "logprobs"})
_PLAIN_TYPES = (None, "message", "text", "input_text", "output_text")


class PrefixEdits:
    def __init__(self, asked: dict[str, Json], sent: dict[str, Json], field: str, cache: ConversationCache) -> None:
        """`field` holds the messages. For a translated request `asked` is empty, as all of it is our doing."""
        self._hash = xxh3_128()
        for name in ("system", "instructions", "tools"):
            if sent.get(name) is not asked.get(name):
                given, now = _listed(asked.get(name)), _listed(sent.get(name))
                changes = _Changes(given, now, cache, name)
                self._hash.update(b"".join([*map(changes.of, now), changes.left_out()]))
        items = sequence(sent.get(field))
        for item in () if asked else items:  # A translation moves these to the start.
            if "tools" in item or ROLES.get(string(item.get("role"))) == "system":
                self._hash.update(_canonical(item))
        self._changes = _Changes(sequence(asked.get(field)), items, cache, field)

    def add(self, item: Json, removed_tokens: Iterable[str]) -> None:
        """Takes the next message that is sent."""
        self._hash.update(self._changes.of(item) + jsonio.utf8("".join(removed_tokens)))

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()


class _Changes:
    """Compares the items that are sent, in their order, with the client's."""

    def __init__(self, asked: Sequence[Json], sent: Sequence[Json], cache: ConversationCache, field: str) -> None:
        kept = set(map(id, sent))
        self._places = {id(item): at for at, item in enumerate(asked)}
        new = [item for item in sent if id(item) not in self._places]
        self._new = dict(zip(map(id, new), cache.map(f"new {field}", _canonical, new), strict=True))
        gone = {at: item for at, item in enumerate(asked) if id(item) not in kept}
        self._replaced: dict[bytes, list[int]] = defaultdict(list)
        for at, key in zip(gone, cache.map(f"replaced {field}", _fingerprint, [*gone.values()]), strict=True):
            self._replaced[key].append(at)
        self._next, self._count = 0, len(asked)

    def of(self, item: Json) -> bytes:
        """The item if it is new, or else which of the client's are missing before it. Empty for no change."""
        if (at := self._places.get(id(item))) is None:
            written = self._new[id(item)]
            alike = self._replaced.get(fingerprint(written), ())
            if (at := next((each for each in alike if each >= self._next), None)) is None:
                return written
        skipped, self._next = at - self._next, at + 1
        return b"-%d@%d" % (skipped, at) if skipped else b""

    def left_out(self) -> bytes:
        return b"-%d" % (self._count - self._next) if self._next < self._count else b""


def _listed(value: Json) -> list[Json]:
    return [{"type": "text", "text": value}] if isinstance(value, str) else sequence(value)


def _fingerprint(item: Json) -> bytes:
    return fingerprint(_canonical(item))


def _canonical(item: Json) -> bytes:
    read = _as_the_model_reads(item)
    try:
        return jsonio.trimmed(orjson.dumps(read, option=orjson.OPT_SORT_KEYS))
    except TypeError:  # A number that keeps its digits, or a lone surrogate.
        return jsonio.canonical(read)


def _as_the_model_reads(value: Json) -> Json:
    """A message or block without its cache marks, and in one of the spellings that clients switch between."""
    if not isinstance(value, dict):
        return value
    fields = {key: each for key, each in value.items() if key not in _UNREAD and each is not None}
    for key in ("content", "output"):
        if isinstance(fields.get(key), str | list):
            fields[key] = list(map(_as_the_model_reads, _listed(fields[key])))
    return {**fields, "type": ""} if fields.get("type") in _PLAIN_TYPES else fields
