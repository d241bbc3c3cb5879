"""Finds and replaces the values that show only when a message's text parts are read together.

A provider joins the parts with nothing or with a line break, so both are read. Offsets count in the first of these.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from operator import attrgetter

from handrail.api import Slot
from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.entities import INERT
from handrail.detect.reading import Edit, Hit, apply_edits, starts_like_json
from handrail.jsonio import Path
from handrail.stages.privacy.placeholders import Value

# Fills a part that held only the rest of a value, as providers refuse a blank one. It is restored as nothing.
CONTINUED = Value.of("CONTINUED", "", "", "0" * 32)

Find = Callable[[str], Sequence[Hit]]

_REACH = 512
_LONG_LINE = 2048
_START, _END = attrgetter("start"), attrgetter("end")
# What stands beside a whole value without being more of it: signs, a sentence's first word, the next setting.
_NEXT_WORDS = re.compile(r"\W*+(?:(?:[A-Z][a-z]+|I|[^\x00-\x7f]++)\W*)?|[A-Za-z_]{3,}(?:=[^=].*|:)", re.DOTALL)
_LAST_WORDS = re.compile(r"\W*|(?:[A-Z][a-z]+|to|at|is|of|or|and|for|from|with|cc|e?-?mail|contact|address)\W*")
_MORE_DOMAIN = re.compile(r"[a-z0-9.-]+")


def runs_in(slots: Sequence[Slot]) -> list[list[int]]:
    """The indexes of the slots that are text parts of one list, for each list that has several."""
    runs: list[list[int]] = []
    latest: dict[Path, list[int]] = {}
    for index, slot in enumerate(slots):
        path = slot.path[:-1] if slot.path[-1:] in (("text",), ("refusal",)) else slot.path
        if not (path and isinstance(path[-1], int) and slot.form == "text" and slot.text) or slot.signed_block:
            continue
        if _is_whole_json(slot.text):
            latest.pop(path[:-1], None)
        elif path[:-1] in latest:
            latest[path[:-1]].append(index)
        else:
            runs.append(latest.setdefault(path[:-1], [index]))
    return [run for run in runs if len(run) > 1]


def _is_whole_json(text: str) -> bool:
    if not (starts_like_json(text) and text.rstrip().endswith(("}", "]"))):
        return False
    return text.count("{") + text.count("[") == text.count("}") + text.count("]")


class Run:
    """Text parts that follow one another."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        self._joined = "".join(texts)
        self._starts = [0, *accumulate(map(len, texts))]  # And the end of the last.

    def around_seams(self, separator: str = "") -> str:
        """The joined text without the middle of long parts."""
        last = len(self._texts) - 1
        return separator.join(_edges(text, at > 0, at < last) for at, text in enumerate(self._texts))

    def hits(self, own: Sequence[Sequence[Hit]], find: Find) -> list[Hit]:
        """The hits in the whole, in order. `own` has those of each part by itself."""
        hits = [_shifted(hit, start) for start, each in zip(self._starts, own, strict=False) for hit in each]
        has_breaks = all(left[-1] == "\n" or right[0] == "\n" for left, right in pairwise(self._texts))
        if not self._is_worth_reading(hits, find, ("",) if has_breaks else ("", "\n")):
            return hits
        within, across = ([], []) if has_breaks else self._by_lines(find)
        for more in (within, find(self._joined), across):
            hits = self._merged(hits, more)
        return hits

    def _is_worth_reading(self, own: Sequence[Hit], find: Find, separators: Sequence[str]) -> bool:
        """Whether anything is found near a seam. A table or a key can run on from there, so all must then be read."""
        if len(self._joined) <= 2 * _REACH * len(self._texts):
            return True
        if any(_overlapping(own, seam - _REACH, seam + _REACH) for seam in self._starts[1:-1]):
            return True
        return any(find(self.around_seams(separator)) for separator in separators)

    def _by_lines(self, find: Find) -> tuple[list[Hit], list[Hit]]:
        """The hits with a line break between parts: those within a part, and the pieces of the others."""
        within: list[Hit] = []
        across: list[Hit] = []
        starts = [start + at for at, start in enumerate(self._starts)]
        for hit in find("\n".join(self._texts)):
            first, last = bisect_right(starts, hit.start) - 1, bisect_right(starts, hit.end) - 1
            if first == last:
                within.append(_shifted(hit, -first))
                continue
            for at in range(first, last + 1):
                low, high = max(hit.start - at, self._starts[at]), min(hit.end - at, self._starts[at + 1])
                if self._joined[low:high].strip():
                    across.append(self._piece(hit._replace(json_number=None), low, high))
        return within, across

    def _merged(self, known: list[Hit], more: Sequence[Hit]) -> list[Hit]:
        """Both kinds of hit. A value that is whole without the next part stays as it is, and so does its placeholder.

        What joining adds to it may be the rest of a secret or just the next word, so it is masked by itself.
        """
        added: list[Hit] = []
        replaced: set[int] = set()
        for hit in more:
            stop_if_cancelled()
            inside = _overlapping(known, hit.start, hit.end)
            if hit.entity == INERT or (inside and inside[0].start <= hit.start and hit.end <= inside[0].end):
                continue
            if all(self._replaces(hit, each) for each in inside):
                added.append(hit)
                replaced.update(map(_START, inside))
            else:
                added += self._rests(hit, inside)
        return sorted([*(hit for hit in known if hit.start not in replaced), *added], key=_START) if added else known

    def _replaces(self, hit: Hit, part: Hit) -> bool:
        """Whether `part` is only a piece of `hit`, as digits are of an IBAN, or `ann@x.co` is of `ann@x.com`."""
        if part.entity == INERT or part.start < hit.start or hit.end < part.end:
            return False
        if part.entity != hit.entity:
            return True
        is_address = hit.entity == "EMAIL_ADDRESS" and hit.start == part.start
        return is_address and _MORE_DOMAIN.fullmatch(self._joined, part.end, hit.end) is not None

    def _rests(self, hit: Hit, inside: Sequence[Hit]) -> Iterator[Hit]:
        edges = [hit.start, *(edge for each in inside for edge in (each.start, each.end)), hit.end]
        for low, high in zip(edges[::2], edges[1::2], strict=True):
            words = _LAST_WORDS if low == hit.start and hit.entity != "SECRET" else _NEXT_WORDS
            if low < high and not words.fullmatch(self._joined, low, high):
                yield self._piece(hit, low, high)

    def _piece(self, hit: Hit, low: int, high: int) -> Hit:
        text = self._joined[low:high]
        return hit._replace(start=low, end=high, value=text, written=text)

    def _part_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def edited(self, edits: Sequence[Edit]) -> list[str]:
        """The parts after these edits. A new text goes whole to one part, by choice to one that would be blank."""
        own: list[list[Edit]] = [[] for _ in self._texts]
        for low, high, new in edits:
            last = self._part_at(high - 1)
            cuts = {
                at: (max(low - self._starts[at], 0), high - self._starts[at])
                for at in range(min(self._part_at(low), last), last + 1)
            }
            emptied = (at for at, cut in cuts.items() if not apply_edits(self._texts[at], [(*cut, "")]).strip())
            home = next(emptied, min(cuts)) if len(cuts) > 1 else last
            for at, cut in cuts.items():
                own[at].append((*cut, new if at == home else ""))
        texts = map(apply_edits, self._texts, own)
        return [new if new.strip() or not cut else CONTINUED.short + new for new, cut in zip(texts, own, strict=True)]


def _edges(text: str, has_previous: bool, has_next: bool) -> str:
    """The ends of a text that touch another part, in whole words, and in whole lines unless these are very long."""
    head, tail = 0, len(text)
    if has_previous and (head := text.find("\n", _REACH, _LONG_LINE)) < 0:
        head = text.find(" ", _LONG_LINE)
    if has_next and (tail := text.rfind("\n", -_LONG_LINE, -_REACH)) < 0:
        tail = text.rfind(" ", 0, -_LONG_LINE)
    return f"{text[:head]}\n{text[tail:]}" if 0 <= head < tail else text


def _overlapping(hits: Sequence[Hit], low: int, high: int) -> Sequence[Hit]:
    return hits[bisect_right(hits, low, key=_END) : bisect_left(hits, high, key=_START)]


def _shifted(hit: Hit, by: int) -> Hit:
    number = hit.json_number and (hit.json_number[0] + by, hit.json_number[1] + by)
    return hit._replace(start=hit.start + by, end=hit.end + by, json_number=number)
