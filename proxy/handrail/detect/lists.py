"""Finds an operator's own values, as whole words in any letter case, at a cost that does not grow with their number.

Values and text are both respelled with one word on each line. So the automaton itself tests where words end.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick, Implementation

from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.folding import fold
from handrail.detect.names import HAN
from handrail.detect.rules import Span
from handrail.jsonio import utf8

# What belongs to the character before it: accents, vowel signs, the tails of Korean syllables, half-width voicing.
_MARKS = "".join(each for each in map(chr, range(0x300, 0x3100)) if unicodedata.category(each)[0] == "M")
_MARKS += "\u1160-\u11ff\uff9e\uff9f"
# Chinese, Japanese, Korean, Thai, Lao, Burmese and Khmer put no space after a name. Each character counts as a word.
_UNSPACED = f"{HAN}\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u3005-\u31ff\uac00-\ud7ff\uff66-\uff9f"
_LETTER = rf"[^\W_{_UNSPACED}]"
_ACCENTS = f"[{_MARKS}]{{0,6}}+"  # Normalizing a longer run would take quadratic time.
_WORD = re.compile(rf"((?<=\\)[nrtNRT]|(?:{_LETTER}++{_ACCENTS})++|\S{_ACCENTS})")
_ASCII_WORD = re.compile(r"((?<=\\)[nrtNRT]|[A-Za-z0-9]+|\S)")  # The same, and quicker.
_ALIKE = {"i\u0307": "i", "ı": "i", "’": "'"}  # Turkish has its own pairs of i.
_URL_SPACE = "%20"
_CONTEXT = 8


class ValueList(NamedTuple):
    entity: str
    values: Sequence[str]
    condition: Callable[[str, int, int], bool] | None = None  # Whether a match counts. It sees what a rule sees.


class _Entry(NamedTuple):
    source: ValueList
    skipped: int  # Words at the start that are no part of the value.


class ListFinder:
    def __init__(self, lists: Sequence[ValueList]) -> None:
        """Of two lists with the same value, the first names it."""
        self._entries: dict[bytes, tuple[_Entry, ...]] = {}
        for each in lists:
            plain, escaped = (_Entry(each, 0),), (_Entry(each, 1),)
            for key in {_key_of(value) for value in each.values} - {_respelled([])}:
                self._entries[key] = self._entries.get(key, ()) + plain
                # In `a\nAnn` the n is a word by itself. So it is in `C:\users\nina`, which needs another spelling.
                if key[1] in b"nrt" and key[2] != ord("\n"):
                    key = b"\n\\" + key[:2] + b"\n" + key[2:]
                    self._entries[key] = self._entries.get(key, ()) + escaped
        self._keys = sorted(self._entries)
        self._most_words = max((key.count(b"\n") for key in self._keys), default=0)
        self._automaton = BytesAhoCorasick(self._keys, implementation=Implementation.ContiguousNFA)

    def always_finds(self, value: str) -> bool:
        """Whether this value is found wherever it stands as whole words."""
        return any(entry.source.condition is None for entry in self._entries.get(_key_of(value), ()))

    def find(self, text: str, start: int) -> list[Span]:
        spans: list[Span] = []
        for span in sorted(self._matches(text, start), key=lambda span: (span.start, -span.end)):
            if spans and span.start < spans[-1].end and span.entity == spans[-1].entity:
                spans[-1] = spans[-1]._replace(end=max(span.end, spans[-1].end))
            else:
                spans.append(span)
        return spans

    def settled(self, text: str, start: int) -> int:
        offset = max(0, start - _CONTEXT)
        pieces = _pieces(text[offset:].removesuffix("%").removesuffix("%2"))
        if not pieces[-1]:  # The last word may go on.
            del pieces[-2:]
        words = pieces[1::2]
        first = max(0, len(words) - self._most_words)
        held = next((at for at in range(first, len(words)) if self._starts_a_value(words[at:])), len(words))
        return max(start, offset + sum(map(len, pieces[: 2 * held + 1])))

    def _starts_a_value(self, words: Sequence[str]) -> bool:
        after = bisect_right(self._keys, head := _respelled(words))
        return after < len(self._keys) and self._keys[after].startswith(head)

    def _matches(self, text: str, start: int) -> Iterator[Span]:
        offset = max(0, start - _CONTEXT)
        pieces = _pieces(text[offset:])
        lines = _respelled(pieces[1::2])
        matches = self._automaton.find_matches_as_indexes(lines, overlapping=True)
        edges = list(accumulate(map(len, pieces), initial=offset)) if matches else []
        words = counted = 0
        for number, _, reached in matches:  # In the order of their ends.
            stop_if_cancelled()
            words, counted = words + lines.count(b"\n", counted, reached - 1), reached - 1
            first = words - (key := self._keys[number]).count(b"\n") + 1
            for (entity, _, condition), skipped in self._entries[key]:
                low, high = edges[2 * (first + skipped) + 1], edges[2 * words]
                if low >= start and (condition is None or condition(text, low, high)):
                    yield Span(low, high, entity)


def _pieces(text: str) -> list[str]:
    """The space before the first word, that word, and so on, to the space after the last."""
    return (_ASCII_WORD if text.isascii() else _WORD).split(text.replace(_URL_SPACE, " " * len(_URL_SPACE)))


def _respelled(words: Sequence[str]) -> bytes:
    lines = "\n".join(["", *words, ""])
    if lines.isascii():
        return lines.lower().encode()
    lines = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", lines).casefold())
    for one, other in _ALIKE.items():
        lines = lines.replace(one, other)
    return utf8(lines)


def _key_of(value: str) -> bytes:
    return _respelled(_pieces(fold(value))[1::2])
