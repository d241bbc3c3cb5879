"""Scans text as a reader would see it, and reports where the matches stand in it as written.

JSON is scanned in one pass, with its escapes decoded and the quotes around its strings read as line
breaks. Matches are then cut at those quotes, so that replacing one cannot break the JSON.
"""

import json
import re
import string
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from propcache import cached_property

from handrail.detect import colours
from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.folding import INVISIBLE, fold
from handrail.detect.rules import CONTEXT, Span
from handrail.frozen import Frozen
from handrail.jsonio import escape

_HIGH_SURROGATE = r"\\u[dD][89abAB][0-9a-fA-F]{2}"
_ESCAPE = re.compile(rf'{_HIGH_SURROGATE}\\u[dD][c-fC-F][0-9a-fA-F]{{2}}|\\u[0-9a-fA-F]{{4}}|\\["\\/bfnrt]')
_STRAY_BACKSLASH = re.compile(r"\\(?![/bfnrt]|u[0-9a-fA-F]{4})")
_UNFINISHED_ESCAPE = re.compile(rf"(?:{_HIGH_SURROGATE})?(?:\\(?:u[0-9a-fA-F]{{0,3}})?)?\Z")
_JSON_START = re.compile(r'\s*(?:\{\s*"|\[\s*(?:["{]|\[\s*["{\[\d-]|-?\d[\d.]*\s*,|\d{7,}\s*\]))')
_MAYBE_JSON_START = re.compile(r"\s*(?:\{\s*|\[\s*(?:\[\s*|-?[\d.]*\s*))?")
_JSON_START_WITHIN = 128
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
_BETWEEN_STRINGS = re.compile(rf"(?:[\s,:\[\]{{}}]|(?:{_NUMBER.pattern}|true|false|null)(?=\s*(?:[,\]}}]|\Z)))*+")
_TOKEN_CHARACTERS = string.ascii_letters + string.digits + ".+-"
_BEFORE_VALUE = re.compile(r"(?:\n\s*:|[\[,]|\A)\s*\Z")

_INVISIBLE_OR_COLOUR = re.compile(f"{INVISIBLE.pattern}|{colours.CODE.pattern}")

Edit = tuple[int, int, str]


class Hit(Frozen):
    start: int
    end: int
    entity: str
    value: str  # As a reader of the JSON would get it; otherwise as written.
    written: str
    in_json_string: bool = False
    json_number: tuple[int, int] | None = None
    before: str = ""  # The end of what stands before it on its line, or in its JSON string.


def starts_like_json(text: str, *, final: bool = True) -> bool | None:
    """Whether the text starts as JSON does; None while more text could change the answer."""
    if _JSON_START.match(text, 0, _JSON_START_WITHIN):
        return True
    undecided = not final and len(text) < _JSON_START_WITHIN and _MAYBE_JSON_START.fullmatch(text)
    return None if undecided else False


def edits_for(replacements: Sequence[tuple[Hit, str]]) -> list[Edit]:
    edits: list[Edit] = []
    numbers = set()
    for hit, new in replacements:
        edits.append((hit.start, hit.end, escape(new) if hit.in_json_string or hit.json_number else new))
        if hit.json_number:
            numbers.add(hit.json_number)
    return sorted([*edits, *((edge, edge, '"') for number in numbers for edge in number)]) if numbers else edits


def apply_edits(text: str, edits: Sequence[Edit]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end, new in edits:
        pieces += (text[position:start], new)
        position = end
    return "".join((*pieces, text[position:]))


class _OffsetMap:
    """Maps offsets back to a source in which each match of `pattern` has shrunk to `width` characters."""

    def __init__(self, source: str, pattern: re.Pattern[str], width: int) -> None:
        self._offsets = [0]
        self._lost = [0]
        for match in pattern.finditer(source):
            stop_if_cancelled()
            start, end = match.span()
            self._lost.append(self._lost[-1] + end - start - width)
            self._offsets.append(end - self._lost[-1])

    def start(self, offset: int) -> int:
        return offset + self._lost[bisect_right(self._offsets, offset) - 1]

    def end(self, offset: int) -> int:
        """Like `start`, but stops short of characters that vanished at this very offset."""
        return offset + self._lost[max(0, bisect_left(self._offsets, offset) - 1)]


class Reading:
    """A text prepared for scanning. Scan `plain` from `start`; the methods take offsets in `plain`."""

    def __init__(self, written: str, context: str = "", *, final: bool = True, skips_colours: bool = True) -> None:
        self._decoded = shown = written
        self._has_colours = False
        if skips_colours and colours.may_have_codes(written):
            written = written if final else colours.without_unfinished_code(written)
            shown = colours.CODE.sub("", written)
            self._has_colours = len(shown) < len(written)
        folded = fold(shown)
        hidden = _INVISIBLE_OR_COLOUR if self._has_colours else INVISIBLE
        self._invisible = _OffsetMap(written, hidden, 0) if len(folded) < len(written) else None
        self.plain = context + folded
        self.start = len(context)

    def hits(self, spans: Sequence[Span]) -> list[Hit]:
        hits, plain, offset = [], self.plain, self.start
        for start, end, entity in spans:
            stop_if_cancelled()
            before = plain[max(0, start - CONTEXT) : start].rpartition("\n")[2]
            start, end = start - offset, end - offset
            if self._invisible:
                start, end = self._invisible.start(start), self._invisible.end(end)
            value = self._without_colours(self._decoded[start:end])
            hits.append(Hit(start, end, entity, value, value, before=before))
        return hits

    def _without_colours(self, text: str) -> str:
        return colours.CODE.sub("", text) if self._has_colours else text

    def written_offset(self, offset: int) -> int:
        return self._invisible.start(offset - self.start) if self._invisible else offset - self.start


class JsonReading(Reading):
    """A reading of JSON. It is lenient: text that only looks like JSON is still scanned whole."""

    def __init__(
        self,
        written: str,
        context: str = "",
        *,
        in_string: bool = False,
        final: bool = True,
        skips_colours: bool = True,
    ) -> None:
        # With escaped backslashes and quotes blanked, every quote that is left is structure.
        self._skeleton = written
        if "\\" in written:
            self._skeleton = written.replace("\\\\", "__").replace('\\"', "__")
            if not final and (tail := _UNFINISHED_ESCAPE.search(self._skeleton, max(0, len(written) - 12))):
                written = written[: tail.start()]
        self._written = written
        self._in_string_at_start = in_string
        super().__init__(_decode(written), context, final=final, skips_colours=skips_colours)

    def written_offset(self, offset: int) -> int:
        decoded = super().written_offset(offset)
        return decoded if len(self._decoded) == len(self._written) else self._escapes.start(decoded)

    @cached_property
    def _escapes(self) -> _OffsetMap:
        return _OffsetMap(self._written, _ESCAPE, 1)

    def in_string_at(self, written_offset: int) -> bool:
        return self._in_string_at_start ^ (self._skeleton.count('"', 0, written_offset) % 2 == 1)

    def hits(self, spans: Sequence[Span]) -> list[Hit]:
        hits: list[Hit] = []
        skeleton, in_string, counted = self._skeleton, self._in_string_at_start, 0
        has_escapes = len(self._decoded) != len(self._written)
        for span, hit in zip(spans, super().hits(spans), strict=True):
            stop_if_cancelled()
            start, end = hit.start, hit.end
            if has_escapes:
                start, end = self._escapes.start(start), self._escapes.start(end)
            in_string ^= skeleton.count('"', counted, start) % 2 == 1
            counted = end
            if in_string and skeleton.find('"', start, end) < 0:
                written = self._without_colours(self._written[start:end])
                hits.append(Hit(start, end, hit.entity, hit.value, written, True, None, hit.before))
                continue
            for index, piece in enumerate(skeleton[start:end].split('"')):
                in_string ^= index > 0
                stop = start + len(piece)
                written = self._written[start:stop]
                if in_string and piece:
                    hits.append(Hit(start, stop, hit.entity, _decode(written), written, True, None, hit.before))
                elif piece:
                    outside = Hit(start, stop, hit.entity, written, written)
                    hits += self._outside_strings(outside, None if index else span.start)
                start = stop + 1
        return hits

    def _outside_strings(self, hit: Hit, plain_start: int | None) -> Iterator[Hit]:
        """The hits for a match outside strings: numbers, which then need quotes, or all of it if it is not JSON."""
        before = self._written[max(0, hit.start - CONTEXT) : hit.start]
        after = self._written[hit.end : hit.end + CONTEXT]
        low = hit.start - len(before) + len(before.rstrip(_TOKEN_CHARACTERS))
        high = hit.end + len(after) - len(after.lstrip(_TOKEN_CHARACTERS))
        is_json = _BETWEEN_STRINGS.fullmatch(self._written, low, high)
        if is_json and plain_start is not None and _NUMBER.match(self._written, low, high):
            token_start = plain_start - (hit.start - low)
            is_json = _BEFORE_VALUE.search(self.plain, max(0, token_start - CONTEXT), token_start)
        if not is_json:
            yield hit
            return
        for number in _NUMBER.finditer(self._written, low, high):
            start, end = max(hit.start, number.start()), min(hit.end, number.end())
            if start < end:
                digits = self._written[start:end]
                yield Hit(start, end, hit.entity, digits, digits, json_number=number.span())


def reading_of(text: str, *, is_json: bool = False) -> Reading:
    """The reading of a complete text, as JSON if it looks like JSON."""
    is_json_string = text[:1] == '"' and text.endswith('"') and "\n" not in text
    return JsonReading(text) if is_json or is_json_string or starts_like_json(text) else Reading(text)


def _decode(written: str) -> str:
    if "\\" not in written:
        return written.replace('"', "\n")
    one_string = written.replace("\\\\", "\\u005c").replace('\\"', "\\u0022")
    one_string = _STRAY_BACKSLASH.sub(r"\\u005c", one_string).replace('"', "\\n")
    decoded: str = json.loads(f'"{one_string}"', strict=False)
    return decoded
