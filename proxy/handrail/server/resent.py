"""Parses only what is new in a request. An agent sends its tools and history on every turn, byte for byte as before.

What is known is cut out of the body, and a small stand-in is left in its place. The rest is parsed and checked as any
body is, and the last turn's values are then put back.
"""

import re
from collections.abc import Mapping
from contextlib import suppress

from msgspec import DecodeError, Raw
from msgspec.json import Decoder

from handrail.conversation_cache import NO_CACHE, ConversationCache
from handrail.dialects.base import MAX_ITEMS
from handrail.dialects.parts import sequence
from handrail.errors import BadRequest
from handrail.fingerprint import fingerprint
from handrail.frozen import Frozen
from handrail.jsonio import Json
from handrail.recent import RecentCache
from handrail.server.body import parse_body

_KEY_BYTES = 32_000  # A history is known by its start. A shorter one is parsed in less time than it takes to keep it.
_CACHE_BYTES = 8 << 20  # Of bodies. Parsed, masked and written again, they take about three times as much.
_UNSETTLED = 2  # Claude Code moves its cache marks, so the last messages come back changed.
_LARGE_FIELD = 2000
_MOST_FIELDS = 200

_split_fields, _split_items = Decoder(dict[str, Raw]).decode, Decoder(list[Raw]).decode
_BEFORE_FIELD = re.compile(rb'\s*[{,]\s*"(?:[^"\\]|\\.)*+"\s*:\s*')
_BEFORE_ITEM = re.compile(rb"\s*[\[,]\s*")

_Place = tuple[int, int]


class _History(Frozen):
    """A history, from its opening bracket to the end of one of its messages."""

    length: int = 0
    fingerprint: bytes = b""
    messages: list[Json] = []


class _LastTurn(Frozen):
    size: int = 0
    history: _History = _History()
    fields: Mapping[bytes, Json] = {}  # The other large ones, such as the tools, by the fingerprints of their bytes.
    cache: ConversationCache = NO_CACHE


class ResentBodies:
    def __init__(self) -> None:
        self._turns: RecentCache[_LastTurn] = RecentCache(_CACHE_BYTES, lambda turn: 200 + turn.size)

    def parse(self, raw: bytes, scope: str, field: str) -> tuple[dict[str, Json], ConversationCache]:
        """As `parse_body`. The values may be shared with other requests of the caller's, so none may be changed."""
        found = re.search(rb'"%b": ?(?=\[)' % field.encode(), raw) if _KEY_BYTES < len(raw) < _CACHE_BYTES else None
        if not found or len(raw) - (start := found.end()) <= _KEY_BYTES:
            return parse_body(raw), NO_CACHE
        key = scope, fingerprint(memoryview(raw)[start : start + _KEY_BYTES])
        if (last := self._turns.get(key)) is None:  # Most that come once never come again.
            self._turns.set(key, _LastTurn())
            return parse_body(raw), NO_CACHE
        # A fault is placed in all of the body by the parse below. So is a lone surrogate, which msgspec refuses.
        with suppress(BadRequest, DecodeError, RecursionError, UnicodeDecodeError):
            if parsed := _parse_after(last, raw, field, start):
                body, turn = parsed
                self._turns.set(key, turn)
                return body, turn.cache
        return parse_body(raw), NO_CACHE


def _parse_after(last: _LastTurn, raw: bytes, field: str, start: int) -> tuple[dict[str, Json], _LastTurn] | None:
    """The body, and what to keep of it. None unless its history really begins at `start`."""
    given, history = memoryview(raw)[start:], last.history
    if fingerprint(given[: history.length]) != history.fingerprint:
        history = _History()
    rest = b"".join((raw[:start], b"[{}", given[history.length :])) if history.length else raw
    places = _places_of_fields(rest)
    low, high = places.pop(field, (-1, -1))
    if low != start:
        return None
    large = {name: fingerprint(rest[at:end]) for name, (at, end) in places.items() if end - at >= _LARGE_FIELD}
    known = {name: last.fields[key] for name, key in large.items() if key in last.fields}
    body = parse_body(_without(rest, [places[name] for name in known])) | known
    if not 0 < len(sequence(body[field])) <= MAX_ITEMS:
        return None
    if history.length:
        body[field] = history.messages + body[field][1:]
    if len(ends := _ends_of_items(rest, low, high)) > _UNSETTLED:
        length = ends[-1 - _UNSETTLED] + len(raw) - len(rest) - start
        history = _History(length, fingerprint(given[:length]), body[field][:-_UNSETTLED])
    fields = {key: body[name] for name, key in large.items()}
    return body, _LastTurn(len(raw), history, fields, ConversationCache(2 * len(raw), last.cache))


def _places_of_fields(raw: bytes) -> dict[str, _Place]:
    """Where the value of each field stands. Empty if a repeated key would put one in the wrong place."""
    fields, places, end = _split_fields(raw), {}, 0
    for name, value in fields.items() if len(fields) <= _MOST_FIELDS else ():
        if not (gap := _BEFORE_FIELD.match(raw, end)) or not raw.startswith(value, gap.end()):
            return {}
        places[name] = gap.end(), (end := gap.end() + len(value))
    return places if raw[end:].strip() == b"}" else {}


def _ends_of_items(raw: bytes, start: int, end: int) -> list[int]:
    ends = []
    for item in _split_items(memoryview(raw)[start:end]):
        gap = _BEFORE_ITEM.match(raw, start)
        assert gap
        ends.append(start := gap.end() + len(item))
    return ends


def _without(raw: bytes, places: list[_Place]) -> bytes:
    edges = [0, *(edge for place in places for edge in place), len(raw)]
    return b"0".join(raw[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
