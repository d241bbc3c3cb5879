"""Parses only what is new in a request. An agent sends its whole history on every turn, byte for byte as before."""

import re
from contextlib import suppress

from msgspec import DecodeError, Raw
from msgspec.json import Decoder

from handrail.dialects.base import MAX_ITEMS
from handrail.dialects.parts import sequence
from handrail.errors import BadRequest
from handrail.fingerprint import fingerprint
from handrail.frozen import Frozen
from handrail.jsonio import Json
from handrail.recent import RecentCache
from handrail.server.body import parse_body

_KEY_BYTES = 32_000  # A history is known by its start. A shorter one is parsed in less time than it takes to keep it.
_CACHE_BYTES = 8 << 20  # The parsed messages take as much again.
_UNSETTLED = 2  # Claude Code moves its cache marks, so the last messages come back changed.

_split_fields, _split_items = Decoder(dict[str, Raw]).decode, Decoder(list[Raw]).decode
_BEFORE_FIELD = re.compile(rb'\s*[{,]\s*"(?:[^"\\]|\\.)*+"\s*:\s*')
_BEFORE_ITEM = re.compile(rb"\s*[\[,]\s*")


class _Seen(Frozen):
    """A history, from its opening bracket to the end of one of its messages."""

    raw: bytes
    messages: list[Json]


_NOTHING_YET = _Seen(b"", [])


class ResentBodies:
    def __init__(self) -> None:
        self._histories: RecentCache[_Seen] = RecentCache(_CACHE_BYTES, lambda seen: 200 + len(seen.raw))

    def parse(self, raw: bytes, scope: str, field: str) -> dict[str, Json]:
        """As `parse_body`. The messages may be shared with other requests of the caller's, so none may be changed."""
        found = re.search(rb'"%b": ?(?=\[)' % field.encode(), raw) if _KEY_BYTES < len(raw) < _CACHE_BYTES else None
        if not found or len(raw) - (start := found.end()) <= _KEY_BYTES:
            return parse_body(raw)
        key = scope, fingerprint(raw[start : start + _KEY_BYTES])
        if (seen := self._histories.get(key)) is None:  # Most that come once never come again.
            self._histories.set(key, _NOTHING_YET)
            return parse_body(raw)
        seen = seen if raw.startswith(seen.raw, start) else _NOTHING_YET
        # A fault is placed in all of the body by the parse below. So is a lone surrogate, which msgspec refuses.
        with suppress(BadRequest, DecodeError):
            if parsed := _parse_after(seen, raw, field, start):
                body, settled = parsed
                self._histories.set(key, settled)
                return body
        return parse_body(raw)


def _parse_after(seen: _Seen, raw: bytes, field: str, start: int) -> tuple[dict[str, Json], _Seen] | None:
    """The body, and how much of its history to keep. None unless its history really begins at `start`."""
    # One empty message stands in for those that were seen, so that the rest is checked as any body is.
    rest = raw[:start] + b"[{}" + raw[start + len(seen.raw) :] if seen.raw else raw
    body = parse_body(rest)
    if not (0 < len(sequence(body.get(field))) <= MAX_ITEMS and len(body) <= MAX_ITEMS):
        return None
    real_start, ends = _offsets(rest, field)
    if real_start != start:
        return None
    if seen.raw:
        body[field] = seen.messages + body[field][1:]
    if len(ends) > _UNSETTLED:
        seen = _Seen(raw[start : ends[-1 - _UNSETTLED] + len(raw) - len(rest)], body[field][:-_UNSETTLED])
    return body, seen


def _offsets(raw: bytes, field: str) -> tuple[int, list[int]]:
    """Where the list in `field` starts, and where each of its items ends. `raw` is valid, and repeats no key."""
    fields, start, ends = _split_fields(raw), 0, []
    for name, value in fields.items():
        start = _after(_BEFORE_FIELD, raw, start)
        if name == field:
            break
        start += len(value)
    end = start
    for item in _split_items(fields[field]):
        ends.append(end := _after(_BEFORE_ITEM, raw, end) + len(item))
    return start, ends


def _after(gap: re.Pattern[bytes], raw: bytes, start: int) -> int:
    found = gap.match(raw, start)
    assert found
    return found.end()
