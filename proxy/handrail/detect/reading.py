"""Scans text as a reader would see it, and reports where the matches stand in it as written.

JSON is scanned in one pass, with its escapes decoded and the quotes around its strings read as line
breaks. Matches are then cut at those quotes, so that replacing one cannot break the JSON.
"""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from handrail.detect.folding import INVISIBLE, fold
from handrail.detect.scanner import CONTEXT, Span
from handrail.jsonio import escape

_HIGH_SURROGATE = r"\\u[dD][89abAB][0-9a-fA-F]{2}"
_ESCAPE = re.compile(rf'{_HIGH_SURROGATE}\\u[dD][c-fC-F][0-9a-fA-F]{{2}}|\\u[0-9a-fA-F]{{4}}|\\["\\/bfnrt]')
_STRAY_BACKSLASH = re.compile(r"\\(?![/bfnrt]|u[0-9a-fA-F]{4})")
_UNFINISHED_ESCAPE = re.compile(rf"(?:{_HIGH_SURROGATE})?(?:\\(?:u[0-9a-fA-F]{{0,3}})?)?\Z")
_JSON_START = re.compile(r'\s*(?:\{\s*"|\[\s*(?:["{]|\[\s*["{\[\d-]|-?\d[\d.]*\s*,|\d{7,}\s*\]))')
_MAYBE_JSON_START = re.compile(r"\s*(?:\{\s*|\[\s*(?:\[\s*|-?[\d.]*\s*))?")
_JSON_START_WITHIN = 128
_STRUCTURE = re.compile(r"(?:[\s,:\[\]{}]|true|false|null)*")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
_NUMBER_CHARACTERS = "0123456789.eE+-"
_BEFORE_VALUE = re.compile(r"(?:\n\s*:|[\[,])\s*\Z")

Edit = tuple[int, int, str]


class Hit(NamedTuple):
    start: int
    end: int
    entity: str
    value: str  # As a reader of the JSON would get it; otherwise as written.
    written: str
    in_json_string: bool = False
    json_number: tuple[int, int] | None = None
    after_quote: bool = False  # Quoted within the text itself, as in a file that a tool call writes.


def starts_like_json(text: str, *, final: bool = True) -> bool | None:
    """None while more text could change the answer."""
    if _JSON_START.match(text, 0, _JSON_START_WITHIN):
        return True
    undecided = not final and len(text) < _JSON_START_WITHIN and _MAYBE_JSON_START.fullmatch(text)
    return None if undecided else False


def edits_for(replacements: Sequence[tuple[Hit, str]]) -> list[Edit]:
    edits = set()
    for hit, new in replacements:
        edits.add((hit.start, hit.end, escape(new) if hit.in_json_string or hit.json_number else new))
        edits.update((edge, edge, '"') for edge in hit.json_number or ())
    return sorted(edits)


def apply_edits(text: str, edits: Sequence[Edit]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end, new in edits:
        pieces += (text[position:start], new)
        position = end
    return "".join((*pieces, text[position:]))


class _Shrinkage:
    """Maps offsets back to a source in which each match of `pattern` has shrunk to `width` characters."""

    def __init__(self, source: str, pattern: re.Pattern[str], width: int) -> None:
        self._offsets = [0]
        self._lost = [0]
        for match in pattern.finditer(source):
            start, end = match.span()
            self._lost.append(self._lost[-1] + end - start - width)
            self._offsets.append(end - self._lost[-1])

    def start(self, offset: int) -> int:
        return offset + self._lost[bisect_right(self._offsets, offset) - 1]

    def end(self, offset: int) -> int:
        """Like `start`, but stops short of characters that vanished at this very offset."""
        return offset + self._lost[max(0, bisect_left(self._offsets, offset) - 1)]


class Reading:
    """`plain` is the text to scan, from `start`. Offsets given to the methods are offsets in it."""

    def __init__(self, written: str, context: str = "") -> None:
        self._written = self._decoded = written
        self._fold(context)

    def _fold(self, context: str) -> None:
        folded = fold(self._decoded)
        self._invisible = _Shrinkage(self._decoded, INVISIBLE, 0) if len(folded) < len(self._decoded) else None
        self.plain = context + folded
        self.start = len(context)

    def hits(self, spans: Sequence[Span]) -> Iterator[Hit]:
        for start, end, entity in spans:
            after_quote = self.plain[start - 1 : start] == '"'
            start, end = self._decoded_offset(start), end - self.start
            if self._invisible:
                end = self._invisible.end(end)
            value = self._decoded[start:end]
            yield Hit(start, end, entity, value, value, after_quote=after_quote)

    def written_offset(self, offset: int) -> int:
        return self._decoded_offset(offset)

    def _decoded_offset(self, offset: int) -> int:
        return self._invisible.start(offset - self.start) if self._invisible else offset - self.start


class JsonReading(Reading):
    """Lenient: text that only looks like JSON is still scanned whole."""

    def __init__(self, written: str, context: str = "", *, in_string: bool = False, final: bool = True) -> None:
        # With escaped backslashes and quotes blanked, every quote that is left is structure.
        self._skeleton = written.replace("\\\\", "__").replace('\\"', "__")
        if not final and (tail := _UNFINISHED_ESCAPE.search(self._skeleton, max(0, len(written) - 12))):
            written = written[: tail.start()]
        self._written = written
        self._decoded = _decode(written)
        self._in_string_at_start = in_string
        self._fold(context)

    @cached_property
    def _escapes(self) -> _Shrinkage:
        return _Shrinkage(self._written, _ESCAPE, 1)

    def written_offset(self, offset: int) -> int:
        return self._escapes.start(self._decoded_offset(offset))

    def in_string_at(self, written_offset: int) -> bool:
        return self._in_string_at_start ^ (self._skeleton.count('"', 0, written_offset) % 2 == 1)

    def hits(self, spans: Sequence[Span]) -> Iterator[Hit]:
        in_string, counted = self._in_string_at_start, 0
        for span, hit in zip(spans, super().hits(spans), strict=True):
            start, end = self._escapes.start(hit.start), self._escapes.start(hit.end)
            in_string ^= self._skeleton.count('"', counted, start) % 2 == 1
            counted = end
            for index, piece in enumerate(self._skeleton[start:end].split('"')):
                in_string ^= index > 0
                stop = start + len(piece)
                written = self._written[start:stop]
                if in_string and piece:
                    yield Hit(start, stop, hit.entity, _decode(written), written, True, None, hit.after_quote)
                elif not _STRUCTURE.fullmatch(piece):
                    yield self._outside_strings(Hit(start, stop, hit.entity, written, written), span, index > 0)
                start = stop + 1

    def _outside_strings(self, hit: Hit, span: Span, follows_string: bool) -> Hit:
        """A number needs quotes once it is replaced. Anything else here is not JSON after all."""
        lead = self._written[max(0, hit.start - CONTEXT) : hit.start]
        lead = lead[len(lead.rstrip(_NUMBER_CHARACTERS)) :]
        number = _NUMBER.match(self._written, hit.start - len(lead))
        if follows_string or not number or number.end() < hit.end:
            return hit
        number_start = span.start - len(lead)
        if _BEFORE_VALUE.search(self.plain, max(0, number_start - CONTEXT), number_start):
            return hit._replace(json_number=number.span())
        return hit


def _decode(written: str) -> str:
    if "\\" not in written:
        return written.replace('"', "\n")
    one_string = written.replace("\\\\", "\\u005c").replace('\\"', "\\u0022")
    one_string = _STRAY_BACKSLASH.sub(r"\\u005c", one_string).replace('"', "\\n")
    decoded: str = json.loads(f'"{one_string}"', strict=False)
    return decoded
